"""A frame's layout of light and dark, by which a scene is known again after a shift, zoom, mirror, tint or blur.

It is pixels and not a network's features, in which a blurred copy lies as far from its source as another scene does.
"""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from tivgan.evaluation.features.pixels import reduced

_SIDE = 32  # Frames are first reduced to this. The three widths below are in its pixels.
_FINEST, _COARSEST, _SURROUNDINGS = 0.7, 2.0, 4.0
_FLAT = 0.1  # Of a frame's mean contrast. Less than that is not magnified.
_NOISE = 0.05  # In squared grey levels.
_CELLS, _CENTRE = 16, 0.8  # A layout is a grid of this many cells a side, over this share of the frame.
_ZOOMS = (0.8, 0.9, 1.0, 1.11, 1.23, 1.36)
_SHIFTS = tuple(step / 16 for step in range(-4, 5))  # Where the frame's side is 2, so up to an eighth of it.


def layouts(pictures: Tensor) -> Tensor:
    """uint8 (n, height, width, 3) -> (n, cells). The product of two layouts is their correlation."""
    return _seen_through(pictures, torch.eye(2, 3)[None])[:, 0]


def disguised_layouts(pictures: Tensor) -> Tensor:
    """(n, disguises, cells): with every mirror, zoom and shift undone in turn."""
    ways = product((1, -1), _ZOOMS, _SHIFTS, _SHIFTS)
    return _seen_through(pictures, torch.tensor([[[flip * zoom, 0, x], [0, zoom, y]] for flip, zoom, x, y in ways]))


def _seen_through(pictures: Tensor, transforms: Tensor) -> Tensor:
    grey = _smoothed(reduced(pictures, _SIDE, _SIDE).mean(1), _FINEST)
    detail = grey - _smoothed(grey, _COARSEST)
    # Evened out, so that the whole scene counts and not its one bright window.
    contrast = _smoothed(detail.square(), _SURROUNDINGS)
    detail = detail / (contrast + _FLAT * contrast.mean((1, 2), keepdim=True) + _NOISE).sqrt()
    across = torch.linspace(-_CENTRE, _CENTRE, _CELLS)
    points = F.pad(torch.cartesian_prod(across, across).flip(1), (0, 1), value=1)
    cells = F.grid_sample(detail[None], (points @ transforms.mT)[None], align_corners=False)[0]
    cells = cells.unflatten(2, (_CELLS, _CELLS))
    for axis in (2, 3):  # Black bars and horizons are whole rows or columns, and many scenes share them.
        cells = cells - cells.mean(axis, keepdim=True)
    return F.normalize(cells.flatten(2), dim=2, eps=_NOISE)


def _smoothed(grey: Tensor, width: float) -> Tensor:
    """(n, side, side), by a Gaussian."""
    places = torch.arange(_SIDE)
    weights = (-((places[:, None] - places) / width).square() / 2).softmax(1)
    return weights @ grey @ weights.T
