"""The classifier behind the judges of captions and of fidelity: kernel ridge regression, which has no seed to vary."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

_RIDGE = 0.1


def fitted(points: Tensor, classes: Tensor) -> Callable[[Tensor], Tensor]:
    """From (n, width) points to their classes."""
    points = points.double()
    width = 2 * points.var(0, correction=0).sum().clamp(min=1e-12)

    def kernel(rows: Tensor) -> Tensor:
        return torch.exp(-torch.cdist(rows.double(), points).square() / width)

    weights = torch.linalg.solve(kernel(points) + _RIDGE * torch.eye(len(points)), F.one_hot(classes).double())
    return lambda queries: (kernel(queries) @ weights).argmax(1)
