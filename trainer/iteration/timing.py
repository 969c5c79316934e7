"""Where in its rollout a generated window lies, and which of a window's frames the step discriminator sees."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tivgan.models.spec import ModelSpec
from tivgan.trainer.settings.config import Experiment

TIMING_DRAWS = 3


class Timing(NamedTuple):
    start: Tensor  # (batch,): how many frames of the rollout come before the window
    seen: Tensor  # (batch, frames seen): evenly spaced frames of the window


def latest_start(experiment: Experiment, frames: int) -> int:
    return experiment.late_start if frames > 1 else 0


def timing_from(
    draws: NDArray[np.float64], frames: int, spec: ModelSpec, experiment: Experiment, device: torch.device
) -> Timing:
    """draws: (batch, TIMING_DRAWS), uniform."""
    late, wide, place = draws.T
    start = np.ceil((2 * late - 1).clip(0) * latest_start(experiment, frames)).astype(np.int64)
    count = spec.frames_seen(frames)
    widest = (frames - 1) // max(count - 1, 1)
    gap = 1 + (wide * widest).astype(np.int64)
    first = (place * (frames - gap * (count - 1))).astype(np.int64)
    seen = first[:, None] + gap[:, None] * np.arange(count)
    return Timing(*(torch.from_numpy(numbers).to(device, non_blocking=True) for numbers in (start, seen)))
