"""A pretrained image network, DINOv2 by default, as the eye that the distances look through."""

import hashlib
import inspect
import json
import math
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from einops import einsum, rearrange
from torch import Tensor

from tivgan.models.pretrained import Pretrained, explained

_FULL_SIDE, _PATCH = 224, 14
_PIXELS_AT_ONCE, _PIXELS_AT_ONCE_ON_A_CPU = 16 * _FULL_SIDE**2, 4 * _FULL_SIDE**2  # The second fits its cache.


def input_shape(height: int, width: int) -> tuple[int, int]:
    """One of DINOv2's patches for each 8 px of the frame. Enlarging further adds cost and no detail."""
    patches_a_pixel = min(1 / 8, _FULL_SIDE / _PATCH / min(height, width))
    return _PATCH * round(height * patches_a_pixel), _PATCH * round(width * patches_a_pixel)


class PixelInput:
    """uint8 (n, height, width, 3) -> the (n, 3, *shape) that a pretrained network expects."""

    def __init__(self, source: Pretrained, device: torch.device) -> None:
        path = source.file("preprocessor_config.json")
        with explained(source.name, source.role):
            settings = json.loads(path.read_bytes())
            self._mean, self._std = (torch.tensor(settings[f"image_{key}"], device=device) for key in ("mean", "std"))

    def __call__(self, frames: Tensor, shape: tuple[int, int]) -> Tensor:
        scaled = (frames.to(self._mean.device) / 255 - self._mean) / self._std
        return F.interpolate(
            scaled.movedim(-1, 1),
            shape,
            mode="bicubic",
            antialias=frames.shape[1] > shape[0] or frames.shape[2] > shape[1],
        )


class Extractor:
    """The network loads at first use, so cached features and wrong settings never wait for it."""

    def __init__(self, source: Pretrained, device: torch.device, dtype: torch.dtype) -> None:
        self.source, self._device, self._dtype = source, device, dtype
        self._pixels = PixelInput(source, device)
        self._seen: dict[bytes, Tensor] = {}

    def __call__(self, videos: Tensor) -> Tensor:
        """uint8 (n, time, height, width, 3) -> (n, time, 3, width): what a frame shows, and where along x and y.

        Windows of a small dataset overlap, so each distinct frame passes through the network once until `forget`.
        """
        frames, shape = videos.flatten(0, 1), input_shape(*videos.shape[2:4])
        keys = [hashlib.sha256(frame.contiguous().numpy()).digest() for frame in frames]
        new = {key: row for row, key in enumerate(keys) if key not in self._seen}
        if new:
            at_once = _PIXELS_AT_ONCE_ON_A_CPU if self._device.type == "cpu" else _PIXELS_AT_ONCE
            parts = frames[list(new.values())].split(max(at_once // math.prod(shape), 1))
            self._seen.update(zip(new, torch.cat([self._features(part, shape) for part in parts]), strict=True))
        return torch.stack([self._seen[key] for key in keys]).unflatten(0, videos.shape[:2])

    def forget(self) -> None:
        self._seen.clear()

    @torch.no_grad()
    def _features(self, frames: Tensor, shape: tuple[int, int]) -> Tensor:
        model, resizable = self._model, "interpolate_pos_encoding"
        options = {resizable: True} if resizable in inspect.signature(model.forward).parameters else {}
        with explained(self.source.name, self.source.role):
            states = model(self._pixels(frames, shape).to(self._dtype), **options).last_hidden_state.float()
        if states.ndim == 4:  # A convolutional network.
            whole, grid = states.mean((2, 3)), states.movedim(1, -1)
        else:  # A transformer: its class token, perhaps registers, then the patches.
            rows, columns = (side // model.config.patch_size for side in shape)
            whole, grid = states[:, 0], rearrange(states[:, -rows * columns :], "n (y x) c -> n y x c", y=rows)
        down, across = (
            torch.linspace(-1, 1, n, device=grid.device) / math.prod(grid.shape[1:3]) for n in grid.shape[1:3]
        )
        along_x, along_y = einsum(grid, across, "n y x c, x -> n c"), einsum(grid, down, "n y x c, y -> n c")
        return torch.stack([whole, along_x, along_y], dim=1).cpu()

    @cached_property
    def _model(self) -> Any:
        model = self.source.model()
        return getattr(model, "vision_model", model).to(self._device, self._dtype)
