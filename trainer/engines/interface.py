"""What the trainer asks of a backend."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tivgan.trainer.engines.orthogonal import Rule

Module = TypeVar("Module", bound=nn.Module)

ADAM_BETAS = (0.5, 0.99)
ADAM_MOMENTS = ("exp_avg", "exp_avg_sq")

# Whole tensors under `step` and `PARAMETER.MOMENT`, the same from every backend. Empty before the first update.
AdamState = Mapping[str, Tensor]


class Learner(ABC, Generic[Module]):
    """One network with its optimizer."""

    module: Module  # The plain network, for calls that do not train it.
    network: nn.Module  # What to call for a pass that trains it.

    def __init__(self, ranks: int) -> None:
        self._ranks = ranks

    @abstractmethod
    def accumulating(self, last: bool) -> AbstractContextManager[object]:
        """Surrounds the forward and backward pass of one micro-batch."""

    def backward(self, loss: Tensor) -> None:
        """Add the gradient of `loss`, summed over the ranks."""
        # Backends average over ranks, hence the factor. It is NaN if the loss is not finite, and then so is
        # every gradient on every rank: all skip together without a message of their own.
        self._backward(loss * (loss.detach() * 0 + self._ranks))

    @abstractmethod
    def _backward(self, loss: Tensor) -> None: ...

    @abstractmethod
    def step(self) -> Tensor:
        """Update and clear the gradients. Returns 1 if they were not finite and the update was skipped, else 0."""

    @abstractmethod
    def adam_state(self) -> AdamState:
        """Every rank must call this together."""

    @abstractmethod
    def release(self) -> None:
        """Let go of everything that would keep the network alive."""


class Trackers(ABC):
    @abstractmethod
    def scalars(self, values: Mapping[str, float], iteration: int) -> None: ...

    @abstractmethod
    def clips(self, gif: bytes, frames: NDArray[np.uint8], iteration: int) -> None:
        """The same clips as an animation, and as one picture for trackers that cannot play it."""

    @abstractmethod
    def close(self) -> None: ...


class Engine(ABC):
    """This process's place among the ranks."""

    name: str
    device: torch.device
    rank: int
    ranks: int

    @abstractmethod
    def attach(self, module: Module, rule: Rule, state: AdamState) -> Learner[Module]:
        """Start to train `module`, which already has its weights."""

    @abstractmethod
    def sum(self, values: Tensor) -> Tensor: ...

    def total(self, value: int = 0) -> int:
        """Wait for every rank, and sum their values."""
        return int(self.sum(torch.tensor([int(value)], device=self.device)).item())

    @abstractmethod
    def trackers(self, resumed_at: int) -> Trackers: ...

    @abstractmethod
    def from_first_rank(self, values: Tensor) -> Tensor: ...

    @abstractmethod
    def close(self) -> None: ...


def adam(module: nn.Module, learning_rate: float) -> torch.optim.Adam:
    return torch.optim.Adam(module.parameters(), learning_rate, ADAM_BETAS, fused=True)
