"""Distances between two sets of clips. Features are (clips, rows, width): one row a video, or several frames of it.

Each gives a function of how often a bootstrap has drawn each clip, so the costly part is done once for all draws.
"""

from collections.abc import Callable

import torch
from einops import reduce
from torch import Tensor

Weighted = Callable[[Tensor, Tensor], float]  # The weights of the real clips and of the others -> a score.

_NEAREST = 5
_CLIPS_AT_ONCE = 256


def kernel_distance(real: Tensor, other: Tensor) -> Weighted:
    """The unbiased squared MMD under the cubic kernel of KID (Bińkowski et al. 2018). No clip is paired with itself."""

    def kernel(one: Tensor, two: Tensor) -> Tensor:
        columns = two.flatten(0, 1).double().T / two.shape[2]
        parts = ((part.flatten(0, 1).double() @ columns + 1) ** 3 for part in one.split(_CLIPS_AT_ONCE))
        return torch.cat([reduce(part, "(a i) (b j) -> a b", "mean", i=one.shape[1], j=two.shape[1]) for part in parts])

    def mean_within(kernels: Tensor, weights: Tensor) -> Tensor:
        return weights @ kernels @ weights / (weights.sum() ** 2 - weights @ weights)

    among_real, among_other = (kernel(clips, clips).fill_diagonal_(0) for clips in (real, other))
    across = kernel(real, other)

    def distance(real_weights: Tensor, weights: Tensor) -> float:
        between = real_weights @ across @ weights / (real_weights.sum() * weights.sum())
        return float(mean_within(among_real, real_weights) + mean_within(among_other, weights) - 2 * between)

    return distance


def frechet_distance(real: Tensor, other: Tensor) -> Weighted:
    """Between the two Gaussians with the sets' means and covariances."""

    def gaussian(features: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The mean, and a root of the covariance with as few rows as it needs."""
        counts = weights[weights > 0].repeat_interleave(features.shape[1])
        rows = features[weights > 0].flatten(0, 1).double()
        mean = counts @ rows / counts.sum()
        root = (rows - mean) * (counts / (counts.sum() - 1)).sqrt()[:, None]
        return mean, root if len(root) <= root.shape[1] else torch.linalg.qr(root, mode="r").R

    def distance(real_weights: Tensor, weights: Tensor) -> float:
        (mean, root), (other_mean, other_root) = gaussian(real, real_weights), gaussian(other, weights)
        shared = torch.linalg.svdvals(root @ other_root.T).sum()  # The trace of the covariances' product's root.
        return float((mean - other_mean).square().sum() + root.square().sum() + other_root.square().sum() - 2 * shared)

    return distance


def covered(real: Tensor, others: Tensor, sound: Tensor, strangers: Tensor) -> Tensor:
    """1 for each `real` point that has one of `others` as near as its fifth neighbour, else 0 (Naeem et al. 2020).

    The nearest of them must also be `sound`, since one blob in the middle lies near very many. Only `strangers`, a
    (real, real) mask, count as neighbours: windows of one recording would leave no radius. With too few, it is NaN.
    """
    radii = torch.cdist(real, real).masked_fill_(~strangers, torch.inf).kthvalue(_NEAREST, dim=1).values
    distance, nearest = torch.cdist(real, others).min(1)
    return ((distance <= radii) & sound[nearest]).double().masked_fill_(radii.isinf(), torch.nan)
