"""All that an update changes, kept so that one update can be tried in two ways."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tivgan.trainer.engines.interface import Learner


class Snapshot:
    def __init__(self, learners: Sequence[Learner[Any]]) -> None:
        self._learners = learners
        self.tensors = [tensor.clone() for tensor in self._live()]

    def restore(self) -> None:
        torch._foreach_copy_(self._live(), self.tensors)
        for learner in self._learners:
            learner.module.zero_grad()

    def _live(self) -> list[Tensor]:
        return [tensor.detach() for learner in self._learners for tensor in learner.state()]
