"""Differentiable augmentation (Zhao et al., 2020) of what the frozen network sees: a zoom, a shift and a tint.

Resampling is a matrix product along each axis. That is quick on a CPU and, unlike torch's own, deterministic on a GPU.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from tivgan.base.precision import DTYPES
from tivgan.models.spec import ModelSpec
from tivgan.trainer.settings.config import Experiment

WARP_DRAWS = 6


class Warp(NamedTuple):
    """One for each sample, the same for its real and its fake frames."""

    rows: Tensor  # (batch, new height, height): of which rows each new one is a blend
    columns: Tensor  # (batch, new width, width)
    colours: Tensor  # (batch, 3, 3)
    light: Tensor  # (batch,): added to every colour


def warp_from(draws: Tensor, spec: ModelSpec, experiment: Experiment) -> Warp:
    """draws: (batch, WARP_DRAWS), uniform. They are on the device, since the host would take as long as an update."""
    strength, scale = experiment.distortion, spec.feature_size / min(spec.size.shape)
    zoom, down, right, saturation, contrast, light = 2 * draws.T - 1
    covered = torch.exp(-strength * (zoom + 0.5))  # More often in than out, which leaves a grey rim.
    colourful = (1 + 2 * strength * saturation)[:, None, None]
    parts = (
        _resampling(spec.size.height, scale, covered, experiment.jitter * down),
        _resampling(spec.size.width, scale, covered, experiment.jitter * right),
        (colourful * torch.eye(3, device=draws.device) + (1 - colourful) / 3)
        * (1 + strength * contrast)[:, None, None],
        strength * light,
    )
    return Warp(*(part.to(DTYPES[experiment.precision]) for part in parts))


def warped(frames: Tensor, warp: Warp) -> Tensor:
    """(batch, time, 3, height, width), to the frozen network's size. Where nothing moves in, it is grey."""
    tinted = warp.colours[:, None] @ frames.flatten(3) + warp.light[:, None, None, None]
    across = tinted.view(len(frames), -1, frames.shape[-1]) @ warp.columns.mT
    return warp.rows[:, None, None] @ across.view(*frames.shape[:-1], -1)


def _resampling(side: int, scale: float, covered: Tensor, shift: Tensor) -> Tensor:
    """Bilinear, to an even side. In shrinking, the filter widens so that no pixel is skipped."""
    new_side = 2 * round(side * scale / 2)
    pixels, new_pixels = (torch.arange((1 - count) / 2, count / 2, device=shift.device) for count in (side, new_side))
    spacing = (covered * side / new_side)[:, None, None]
    sources, reach = new_pixels[:, None] * spacing + shift[:, None, None], spacing.clip(1)
    weights = (1 - (sources - pixels).abs() / reach).clip(0)
    return weights / torch.where(sources.abs() < side / 2, weights.sum(2, keepdim=True), reach)
