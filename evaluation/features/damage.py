"""Ways to ruin real frames. They mark the bad end of the scales that a model is placed on."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from tivgan.base.randomness import Purpose, permutation, uniform

_COARSER = 4  # A mosaic's cell, in pixels. A blur loses as much.
_TILE = 8  # Pixels.
_BENDS = 8  # Along each side of a melted frame.
_MELT = 0.2  # The furthest that a bend moves, where the frame's side is 2.
_PATCHES, _EDGE = 6, 7  # How many along each side, and how sharply they end.


def blurred(frames: Tensor) -> Tensor:
    return F.interpolate(F.avg_pool2d(frames, _COARSER), frames.shape[2:], mode="bilinear")


def mosaic(frames: Tensor) -> Tensor:
    return F.interpolate(F.avg_pool2d(frames, _COARSER), frames.shape[2:], mode="nearest")


def scrambled(frames: Tensor) -> Tensor:
    tiles = rearrange(frames, "n rgb (y h) (x w) -> (y x) n rgb h w", h=_TILE, w=_TILE)
    order = torch.from_numpy(permutation(0, Purpose.AUGMENTATION, 0, len(tiles)))
    return rearrange(tiles[order], "(y x) n rgb h w -> n rgb (y h) (x w)", y=frames.shape[2] // _TILE)


def melted(frames: Tensor) -> Tensor:
    bends = _MELT * _smooth_noise(frames, 2, _BENDS)
    grid = F.affine_grid(torch.eye(2, 3).expand(len(frames), 2, 3), list(frames.shape), align_corners=False)
    return F.grid_sample(frames, grid + bends.movedim(1, -1), padding_mode="reflection", align_corners=False)


def patched(frames: Tensor) -> Tensor:
    """With patches of another frame, upside down. As in a weak GAN, only the parts make sense."""
    return frames.lerp(frames.roll(1, 0).flip(2), (_EDGE * _smooth_noise(frames, 1, _PATCHES)).sigmoid())


RUINS = (blurred, mosaic, scrambled, melted, patched)  # Each takes and gives float (n, 3, height, width).


def ruined(pictures: Tensor, rows: range) -> Tensor:
    """uint8 (n, height, width, 3). Row i of a set suffers ruin number i, counted round and round."""
    frames = pictures.movedim(-1, 1).float()
    every_way = torch.stack([ruin(frames) for ruin in RUINS])
    return every_way[torch.tensor(rows) % len(RUINS), torch.arange(len(rows))].movedim(1, -1).round().byte()


def _smooth_noise(frames: Tensor, channels: int, knots: int) -> Tensor:
    """(n, channels, height, width), about within [-1, 1]."""
    draws = torch.from_numpy(uniform(0, Purpose.AUGMENTATION, 1, range(len(frames)), channels * knots**2)).float()
    return F.interpolate((2 * draws - 1).view(-1, channels, knots, knots), frames.shape[2:], mode="bicubic")
