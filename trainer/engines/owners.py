"""Each weight has one owner among the ranks, which finishes its step and sends the result to the others.

Unlike processors round the same step differently, so ranks that each kept their own would drift apart.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from tivgan.models.flat import pieces
from tivgan.trainer.engines.orthogonal import Evener, Rule, is_matrix


class WeightOwners:
    def __init__(self, weights: Sequence[Tensor], rule: Rule, rank: int, ranks: int) -> None:
        self._weights, self._ranks = weights, ranks
        loads, self._own = [0] * ranks, []
        for number in sorted(range(len(weights)), key=lambda number: -_cost(weights[number])):
            owner = loads.index(min(loads))
            loads[owner] += _cost(weights[number])
            if owner == rank:
                self._own.append(number)
        self._evener = Evener([weights[number] for number in self._own], rule)

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """Surrounds the optimizer's step. Every rank must enter this together."""
        with self._evener.stepping():
            yield
        if self._ranks > 1:
            self._exchange()

    @torch.no_grad()
    def _exchange(self) -> None:
        """One sum, in which all but a weight's owner give zero. That is exact."""
        weights = list(self._weights)
        flat = weights[0].new_zeros(sum(weight.numel() for weight in weights))
        places = pieces(flat, weights)
        if self._own:
            torch._foreach_copy_([places[number] for number in self._own], [weights[number] for number in self._own])
        torch.distributed.all_reduce(flat)
        torch._foreach_copy_(weights, places)


def _cost(weight: Tensor) -> int:
    """Of evening out its step, in multiplications."""
    return weight.numel() * min(len(weight), weight.numel() // len(weight)) if is_matrix(weight) else 0
