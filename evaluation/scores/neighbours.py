"""The search for the training frame that a picture is most like."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tivgan.base.frame_size import FrameSize
from tivgan.evaluation.cache import cached
from tivgan.evaluation.features.describer import VERSION, Features
from tivgan.evaluation.features.scenes import disguised_layouts, layouts
from tivgan.evaluation.team import Team
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Window

# Evenly spaced frames are searched: the usual number, or more where that would be under two a clip.
_USUAL_FRAMES, _MOST_FRAMES, _FRAMES_A_CLIP = 10_000, 50_000, 2
_FRAMES_AT_ONCE = 1024


class Neighbours:
    def __init__(self, clips: ClipSet, size: FrameSize, team: Team, device: torch.device, dtype: torch.dtype) -> None:
        """Every rank calls this, and `search` too."""
        self.clips, self.size, self._team = clips, size, team
        total, ends = int(clips.lengths.sum()), np.cumsum(clips.lengths)
        searched = min(total, _MOST_FRAMES, max(_USUAL_FRAMES, _FRAMES_A_CLIP * len(clips)))
        places = np.arange(searched) * total // searched
        owners = ends.searchsorted(places, side="right")
        frames = places - clips.first_frame[owners]
        self.windows = [Window(clip, range(n, n + 1)) for clip, n in zip(owners.tolist(), frames.tolist(), strict=True)]
        self._numbers: dict[str, int] = {}
        names = (clips.source(window.clip)[1] for window in self.windows)
        self._recordings = torch.tensor([self._numbers.setdefault(name, len(self._numbers)) for name in names])

        def describe(rows: range) -> Features:
            return {"layouts": layouts(torch.from_numpy(clips.read(self.windows[rows.start : rows.stop], size)))}

        key = ["layouts", VERSION, clips.fingerprint, str(size), searched]
        kept = cached(key, team, lambda: team.gather(searched, describe, "training frames", _FRAMES_AT_ONCE))
        self._layouts, self.key = kept["layouts"].to(device, dtype), [*key, str(dtype)]

    def search(self, pictures: Tensor, recordings: Sequence[str] | None = None) -> Features:
        """For each picture, its `likeness` of at most 1 to the `nearest` of `windows`.

        With each picture's own recording, `stranger` is its likeness to the nearest frame of any other, or else -1.
        """

        def describe(rows: range) -> Features:
            likeness = torch.stack(list(map(self._likeness, disguised_layouts(pictures[rows.start : rows.stop]))))
            found = dict(zip(("likeness", "nearest"), likeness.max(1), strict=True))
            if recordings is not None:
                own = torch.tensor([self._numbers.get(recordings[row], -1) for row in rows])
                found["stranger"] = likeness.masked_fill(own[:, None] == self._recordings, -1).amax(1)
            return found

        return self._team.gather(len(pictures), describe, "nearest training frames")

    def _likeness(self, disguises: Tensor) -> Tensor:
        """To each searched frame, under the disguise that suits it best."""
        columns = disguises.to(self._layouts).T
        return torch.cat([(part @ columns).amax(1) for part in self._layouts.split(_FRAMES_AT_ONCE)]).float().cpu()
