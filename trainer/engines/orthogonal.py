"""Evens out Adam's step of each weight matrix, so that every direction moves about as far as the strongest.

A few directions, such as the mean of a layer's input, make up most of a raw step, and the rest are learnt late. This is
Muon's remedy (Jordan et al., 2024) applied to the finished step, so it keeps no state and works with any backend.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from tivgan.models.flat import flattened, pieces

Shape = tuple[int, int]

POLYNOMIAL = (3.4445, -4.775, 2.0315)  # Muon's Newton-Schulz coefficients, of s, s^3 and s^5.
ROUNDS = 3  # They lift a direction by up to 41 times. Five learnt no faster.


class Rule(NamedTuple):
    """How a network's weights move."""

    rate: float  # Adam's.
    orthogonal_gain: float  # The root mean square of an evened-out step, in rates. 0 leaves Adam's step as it is.
    dtype: torch.dtype  # Of the matrix products.


def is_matrix(weight: Tensor) -> bool:
    """Whether it has more than one direction, with one row a channel."""
    return weight.ndim > 1 and 1 < len(weight) < weight.numel()


class Evener:
    """For a fixed set of weights. They are laid out so that matrices of one shape take each product together."""

    def __init__(self, weights: Iterable[Tensor], rule: Rule) -> None:
        matrices = (weight.detach() for weight in weights if rule.orthogonal_gain and is_matrix(weight))
        self._weights, self._rule = sorted(matrices, key=lambda weight: (min(_shape(weight)), _shape(weight))), rule
        self._counts = Counter(map(_shape, self._weights))

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """Surrounds the optimizer's step. Weights that it leaves as they were stay so."""
        if not self._weights:
            yield
            return
        before = flattened(self._weights)
        yield
        originals = pieces(before, self._weights)
        torch._foreach_sub_(self._weights, originals)
        steps = flattened(self._weights, self._rule.dtype)
        lengths = [self._rule.rate * self._rule.orthogonal_gain * max(shape) ** 0.5 for shape in self._counts]
        torch._foreach_copy_(self._weights, pieces(orthogonalised(steps, self._counts, lengths), self._weights))
        torch._foreach_add_(self._weights, originals)


def orthogonalised(flat: Tensor, counts: Mapping[Shape, int], lengths: Sequence[float]) -> Tensor:
    """`flat` holds so many matrices of each shape, ordered by their short side. Singular values go to about `lengths`.

    `flat` is spent. Each round multiplies by a polynomial of the Gram matrix. Those factors are gathered first, since
    they are square on the short side, and so the long side is not read twice a round.
    """
    matrices = flat.split([math.prod(shape) for shape, count in counts.items() for _ in range(count)])
    norms = torch._foreach_norm(matrices)
    torch._foreach_clamp_min_(norms, 1e-15)
    torch._foreach_div_(matrices, norms)
    result = torch.empty_like(flat)
    sizes = [count * math.prod(shape) for shape, count in counts.items()]
    stacks = [
        _Stack(given.view(-1, *shape), out.view(-1, *shape), length)
        for shape, given, out, length in zip(counts, flat.split(sizes), result.split(sizes), lengths, strict=True)
    ]
    for side, grouped in groupby(stacks, key=lambda stack: min(stack.given.shape[1:])):
        group = list(grouped)
        numbers = [len(stack.given) for stack in group]
        grams = flat.new_empty(sum(numbers), side, side)
        for stack, gram in zip(group, grams.split(numbers), strict=True):
            wide = stack.given.mT if stack.tall else stack.given
            torch.bmm(wide, wide.mT, out=gram)
        for stack, factor in zip(group, _gathered_factors(grams).split(numbers), strict=True):
            pair = (stack.given, factor) if stack.tall else (factor, stack.given)
            stack.out.baddbmm_(*pair, beta=0, alpha=stack.length)
    return result


class _Stack(NamedTuple):
    given: Tensor  # (matrices, rows, columns)
    out: Tensor
    length: float

    @property
    def tall(self) -> bool:
        return self.given.shape[1] > self.given.shape[2]


def _gathered_factors(grams: Tensor) -> Tensor:
    """A round's factor is `linear * I + rest`. Each product adds the first part itself."""
    linear, cubic, quintic = POLYNOMIAL
    rest = grams.baddbmm(grams, grams, beta=cubic, alpha=quintic)
    gathered = rest.clone()
    gathered.diagonal(dim1=1, dim2=2).add_(linear)
    for _ in range(ROUNDS - 1):
        half = grams.baddbmm(rest, grams, beta=linear)
        grams = half.baddbmm(half, rest, beta=linear)
        rest = grams.baddbmm(grams, grams, beta=cubic, alpha=quintic)
        gathered = gathered.baddbmm(rest, gathered, beta=linear)
    return gathered


def _shape(weight: Tensor) -> Shape:
    return len(weight), weight.numel() // len(weight)
