"""The noise of one rollout."""

from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tivgan.models.architecture import Architecture


class Noise(NamedTuple):
    initial: Tensor  # (batch, hidden_size): the paper's z_0
    frames: Tensor  # (batch, time, noise_size): z_1 onwards

    @staticmethod
    def draws(architecture: Architecture, frames: int) -> int:
        """How many draws one rollout takes."""
        return architecture.hidden_size + frames * architecture.noise_size

    @classmethod
    def from_uniform(cls, draws: NDArray[np.float64], architecture: Architecture, device: torch.device) -> Self:
        """Standard normal noise from (batch, count) uniform draws. A longer rollout starts like a shorter one."""
        normal = torch.special.ndtri(torch.from_numpy(draws)).float().to(device, non_blocking=True)
        initial, frames = normal.tensor_split([architecture.hidden_size], dim=1)
        return cls(initial.contiguous(), frames.unflatten(1, (-1, architecture.noise_size)))
