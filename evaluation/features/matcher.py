"""X-CLIP, which puts videos and sentences in one space. It is the eye of the caption judge."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tivgan.evaluation.features.extractor import PixelInput
from tivgan.models.pretrained import Pretrained, explained

_FRAMES_AT_ONCE = 16
_CAPTIONS_AT_ONCE = 128


class Matcher:
    def __init__(self, source: Pretrained, device: torch.device, dtype: torch.dtype, frames: int) -> None:
        self.source, self._device, self._dtype, self._frames = source, device, dtype, frames
        self._pixels = PixelInput(source, device)

    @torch.no_grad()
    def videos(self, videos: Tensor) -> Tensor:
        """uint8 (n, time, height, width, 3) -> (n, width).

        The frames that it sees are spread evenly over the clip, and each then stands for several of the model's own.
        """
        model, seen, vectors = self._model, self._frames, []
        with explained(self.source.name, self.source.role):
            expected, side = model.config.vision_config.num_frames, model.config.vision_config.image_size
            moments = ((2 * torch.arange(seen) + 1) * videos.shape[1] - 1) // (2 * seen)
            for part in videos[:, moments].split(_FRAMES_AT_ONCE // seen):
                pixels = self._pixels(part.flatten(0, 1), (side, side)).to(self._dtype)
                frames = model.visual_projection(model.vision_model(pixels).pooler_output).unflatten(0, (-1, seen))
                vectors.append(model.mit(frames[:, torch.arange(expected) * seen // expected]).pooler_output)
        return F.normalize(torch.cat(vectors).float()).cpu()

    @torch.no_grad()
    def captions(self, captions: Sequence[str]) -> Tensor:
        tokenizer, limit = self.source.tokenizer(), self._model.config.text_config.max_position_embeddings
        vectors = []
        for start in range(0, len(captions), _CAPTIONS_AT_ONCE):
            batch = list(captions[start : start + _CAPTIONS_AT_ONCE])
            tokens = tokenizer(batch, padding=True, truncation=True, max_length=limit, return_tensors="pt")
            vectors.append(self._model.get_text_features(**tokens.to(self._device)).pooler_output)
        return F.normalize(torch.cat(vectors).float()).cpu()

    @cached_property
    def _model(self) -> Any:
        model = self.source.model(dtype=self._dtype)
        with explained(self.source.name, self.source.role):
            for layer in model.vision_model.encoder.layers:
                layer.num_frames = self._frames  # How many frames in a row exchange messages.
        return model.to(self._device)
