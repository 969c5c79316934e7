"""What the trainer asks of a backend."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tivgan.models.spectral import SpectralNorms
from tivgan.models.weights import trained
from tivgan.trainer.engines.orthogonal import Rule
from tivgan.trainer.engines.owners import WeightOwners

ADAM_BETAS = (0.5, 0.99)
ADAM_MOMENTS = ("exp_avg", "exp_avg_sq")

# Whole tensors under `step` and `PARAMETER.MOMENT`, the same from every backend. One that is missing is zero.
AdamState = Mapping[str, Tensor]


class Learner[Module: nn.Module](ABC):
    """One network with its optimizer. Frozen parameters are no part of it."""

    def __init__(self, module: Module, rule: Rule, rank: int, ranks: int) -> None:
        self.module, self.parameters, self.spectral = module, trained(module), SpectralNorms(module)
        self._owners = WeightOwners(list(self.parameters.values()), rule, rank, ranks)

    @abstractmethod
    def accumulating(self, last: bool) -> AbstractContextManager[object]:
        """Surrounds the forward and backward pass of one micro-batch."""

    def backward(self, loss: Tensor) -> None:
        """Add the gradient of `loss`, summed over the ranks."""
        # The factor is NaN if the loss is not finite, and then so is every gradient on every rank: all skip together
        # without a message of their own.
        self._backward(loss * (loss.detach() * 0 + 1))

    @abstractmethod
    def _backward(self, loss: Tensor) -> None: ...

    @abstractmethod
    def step(self) -> Tensor:
        """Update and clear the gradients. Returns 1 if they were not finite and the update was skipped, else 0."""

    @abstractmethod
    def adam_state(self) -> AdamState:
        """Every rank must call this together."""

    def state(self) -> list[Tensor]:
        """The tensors that an update changes in place."""
        norms = [self.spectral.norms] if self.spectral.kernels else []
        return [*self.parameters.values(), *self.module.buffers(), *self.adam_state().values(), *norms]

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
    def attach[Module: nn.Module](self, module: Module, rule: Rule, state: AdamState) -> Learner[Module]:
        """Start to train `module`, which already has its weights."""

    @abstractmethod
    def sum(self, values: Tensor) -> Tensor: ...

    def anyone(self, flag: bool) -> bool:
        return bool(self.sum(torch.tensor([int(flag)], device=self.device)).item())

    def barrier(self) -> None:
        self.anyone(False)

    def agree(self, values: Tensor) -> bool:
        """Whether every rank has the same."""
        return not self.anyone(not torch.equal(self.from_first_rank(values), values))

    @abstractmethod
    def trackers(self, resumed_at: int) -> Trackers: ...

    @abstractmethod
    def from_first_rank(self, values: Tensor) -> Tensor: ...


def adam(module: nn.Module, learning_rate: float) -> torch.optim.Adam:
    parameters = list(trained(module).values())
    return torch.optim.Adam(parameters, learning_rate, ADAM_BETAS, fused=True, capturable=parameters[0].is_cuda)
