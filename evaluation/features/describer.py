"""From videos to everything that the scores need of them. Real and generated clips take this one path."""

from typing import Any

import torch
from einops import einsum
from torch import Tensor

from tivgan.base.frame_size import FrameSize
from tivgan.base.precision import DTYPES, native_precision
from tivgan.evaluation.features import pixels
from tivgan.evaluation.features.extractor import Extractor, input_shape
from tivgan.evaluation.features.matcher import Matcher
from tivgan.evaluation.features.scripted import FVD_FRAMES, Scripted
from tivgan.evaluation.options import Options
from tivgan.models.pretrained import find_pretrained

Features = dict[str, Tensor]  # Each has one row a clip.

VERSION = 2  # Of the features' definitions. Raise it with any change, so that cached ones are not reused.
_FRAMES_A_CLIP = 4  # That the frame distances read.


class Describer:
    """Videos are uint8 (n, time, height, width, 3)."""

    def __init__(self, options: Options, device: torch.device) -> None:
        self._precision = native_precision(device) if options.precision == "auto" else options.precision
        self.device, self.dtype, self._matcher_frames = device, DTYPES[self._precision], options.matcher_frames
        self.extractor = Extractor(find_pretrained(options.extractor, "feature extractor"), device, self.dtype)
        matcher = find_pretrained(options.matcher, "caption matcher")
        self.matcher = Matcher(matcher, device, self.dtype, options.matcher_frames)
        self._inception, self._i3d = (path and Scripted(path, device) for path in (options.inception, options.i3d))

    def looks_protocol(self, size: FrameSize) -> dict[str, Any]:
        """All that `looks` depends on."""
        scripts = {"inception": self._inception, "i3d": self._i3d}
        return {
            "features_version": VERSION,
            "extractor": self.extractor.source.identity(),
            **{name: script.identity for name, script in scripts.items() if script},
            "resize": f"{size} px to {FrameSize(*input_shape(*size.shape)[::-1])} px, bicubic",
            "precision": self._precision,
        }

    def traits_protocol(self) -> dict[str, Any]:
        """All that `traits` depends on."""
        matcher = self.matcher.source.identity() | {"frames": self._matcher_frames}
        return {"features_version": VERSION, "matcher": matcher, "precision": self._precision}

    def looks(self, videos: Tensor) -> Features:
        """What the distances between two sets of clips compare."""
        time, seen = videos.shape[1], self.extractor(videos)
        shown = seen[:, :, 0]
        features = {"frames": shown[:, :: max(time // _FRAMES_A_CLIP, 1)], "video": shown.mean(1, keepdim=True)}
        if time > 1:
            # The trend's sign tells a clip from its reverse, and the size of the steps a smooth one from a shuffled.
            trend = einsum(seen, torch.linspace(-1, 1, time), "n t part c, t -> n part c")
            features["video"] = torch.cat([features["video"], trend, shown.diff(dim=1).abs().mean(1, True)], dim=1)
        if self._inception:
            features["fid"] = self._inception.inception(videos)
        if self._i3d and time == FVD_FRAMES:
            features["fvd"] = self._i3d.i3d(videos)
        return features

    def traits(self, videos: Tensor, partners: Tensor) -> Features:
        """What each clip is judged by on its own. A partner is a frame of another clip with the same caption."""
        picture = videos[:, videos.shape[1] // 2]
        features = {
            "picture": picture,
            "diversity": pixels.difference(picture, partners),
            "match": self.matcher.videos(videos),
        }
        if videos.shape[1] > 1:
            measures = (pixels.motion, pixels.shuffled_motion, pixels.flicker, pixels.displacements)
            features |= {measure.__name__: measure(videos) for measure in measures}
        return features


def standardised(features: Tensor, reference: Tensor) -> Tensor:
    """(clips, part, width), with each part centred and of unit mean variance over the `reference` clips."""
    mean = reference.mean(0)
    return (features - mean) / (reference - mean).square().mean((0, 2)).sqrt().clamp(min=1e-6)[:, None]


def rows_of(features: Features, rows: slice | Tensor) -> Features:
    return {name: values[rows] for name, values in features.items()}
