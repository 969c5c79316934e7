"""Where in its rollout a generated window lies, and which of a window's frames the step discriminator sees."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tivgan.base.randomness import Purpose, uniform
from tivgan.models.spec import ModelSpec
from tivgan.trainer.settings.config import Experiment

_DRAWS = 3


class Timing(NamedTuple):
    start: Tensor  # (batch,): how many frames of the rollout come before the window
    seen: Tensor  # (batch, frames seen): evenly spaced frames of the window


def latest_start(experiment: Experiment, frames: int) -> int:
    return experiment.late_start if frames > 1 else 0


def timing_from(draws: NDArray[np.float64], frames: int, spec: ModelSpec, experiment: Experiment) -> Timing:
    """`draws` are rows of `timing_draws`."""
    start = np.ceil((2 * draws[:, 0] - 1).clip(0) * latest_start(experiment, frames)).astype(np.int64)
    return Timing(torch.from_numpy(start), torch.from_numpy(_seen(draws, frames, spec)))


def timing_draws(seed: int, iteration: int, places: range) -> NDArray[np.float64]:
    return uniform(seed, Purpose.TIMING, iteration, places, _DRAWS)


def frames_to_load(
    spec: ModelSpec, experiment: Experiment, places: range, iteration: int, frames: int
) -> NDArray[np.int64] | None:
    """Those that the step discriminator will see, or None for all. A loss of the user's own may read any."""
    if experiment.losses or spec.frames_seen(frames) == frames:
        return None
    return _seen(timing_draws(experiment.seed, iteration, places), frames, spec)


def _seen(draws: NDArray[np.float64], frames: int, spec: ModelSpec) -> NDArray[np.int64]:
    _, wide, place = draws.T
    count = spec.frames_seen(frames)
    widest = (frames - 1) // max(count - 1, 1)
    gap = 1 + (wide * widest).astype(np.int64)
    first = (place * (frames - gap * (count - 1))).astype(np.int64)
    return first[:, None] + gap[:, None] * np.arange(count)
