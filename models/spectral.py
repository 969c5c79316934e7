"""Spectral normalisation whose power iteration advances on request, not on every call.

torch's own advances in each forward pass, so the weights would depend on the number of micro-batches.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tivgan.models.convolutions import channels_last
from tivgan.models.convolutions import kernel as random_kernel
from tivgan.models.flat import cast

# Of every layer. At 1, leaky ReLUs and pooling leave so little signal that the generator gets away with blobs.
_NORM = 2.0
_FIRST_ROUNDS = 15


class SpectralKernel(nn.Module):
    """A convolution's weight and bias. Calling it gives the weight, scaled to a spectral norm of `gain`."""

    left: Tensor
    right: Tensor
    gain: Tensor

    def __init__(self, inputs: int, outputs: int, height: int, width: int | None = None, precise: bool = False) -> None:
        """A `precise` one is computed with before a convolution reads it, so it is never cast to a lower precision."""
        super().__init__()
        width = width or height
        self.weight = random_kernel(outputs, inputs, (height, width), fan_in=inputs * height * width)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("left", F.normalize(torch.randn(outputs), dim=0))
        self.register_buffer("right", torch.zeros(height, width, inputs))
        self.register_buffer("gain", torch.tensor(_NORM))  # No gradient changes it.
        self.precise = precise
        self.ready: tuple[Tensor, Tensor] | None = None  # Set by `SpectralNorms.applied`.
        for _ in range(_FIRST_ROUNDS):
            _advance([self])

    def forward(self) -> Tensor:
        return self.parts()[0]

    def parts(self) -> tuple[Tensor, Tensor]:
        """The scaled weight and the bias."""
        if self.ready:
            return self.ready
        with torch.autocast(self.weight.device.type, enabled=False):
            norm = self.left @ (self.weight.flatten(1) @ self.right.flatten())
        return channels_last(self.weight * (self.gain / norm)), self.bias


class SpectralNorms:
    """All the spectral kernels of a network, handled together. After their weights change, call `advance`."""

    @torch.no_grad()
    def __init__(self, network: nn.Module) -> None:
        self.kernels = sorted(_kernels(network), key=lambda kernel: kernel.precise)
        if self.kernels:
            self.gains = torch.stack([kernel.gain for kernel in self.kernels])
            images = [kernel.weight.flatten(1).mv(kernel.right.flatten()) for kernel in self.kernels]
            self.norms = torch.stack(torch._foreach_norm(images))  # The very bits that `advance` would have left.

    def advance(self) -> None:
        """One round of the power iteration."""
        if self.kernels:
            torch.stack(list(_advance(self.kernels)), out=self.norms)

    @contextmanager
    def applied(self, dtype: torch.dtype) -> Iterator[None]:
        """Within it, every kernel has its parts ready, in `dtype`. They serve one backward pass."""
        if self.kernels:
            tensors = [tensor for kernel in self.kernels for tensor in (kernel.weight, kernel.bias)]
            parts = _Normalised.apply(self, dtype, *tensors)
            for kernel, weight, bias in zip(self.kernels, parts[::2], parts[1::2], strict=True):
                kernel.ready = channels_last(weight), bias
        try:
            yield
        finally:
            for kernel in self.kernels:
                kernel.ready = None


class _Normalised(torch.autograd.Function):
    """Weights and biases, alternating. Each weight W becomes W * gain / norm, where norm = left @ W @ right."""

    @staticmethod
    def forward(context: Any, norms: SpectralNorms, dtype: torch.dtype, *tensors: Tensor) -> tuple[Tensor, ...]:
        context.norms, context.scales = norms, norms.gains / norms.norms
        parts = list(tensors)
        parts[::2] = torch._foreach_mul(tensors[::2], context.scales.unbind())
        lowered = 2 * sum(not kernel.precise for kernel in norms.kernels)
        return *cast(parts[:lowered], dtype), *parts[lowered:]

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        kernels, norms = context.norms.kernels, context.norms.norms
        lowered = 2 * sum(not kernel.precise for kernel in kernels)
        gradients = [*cast(upstream[:lowered], norms.dtype), *upstream[lowered:]]
        scaled = [gradient.contiguous() for gradient in torch._foreach_mul(gradients[::2], context.scales.unbind())]
        gradients[::2] = scaled
        pairs = list(zip(scaled, kernels, strict=True))
        along = torch.stack([gradient.flatten().dot(kernel.weight.flatten()) for gradient, kernel in pairs]).div_(norms)
        lefts = torch._foreach_mul([kernel.left for kernel in kernels], along.unbind())
        for (gradient, kernel), left in zip(pairs, lefts, strict=True):
            gradient.flatten(1).addmm_(left[:, None], kernel.right.view(1, -1), alpha=-1)
        return None, None, *gradients


def set_spectral_norms(network: nn.Module, norm: float) -> None:
    for kernel in _kernels(network):
        kernel.gain.fill_(norm)


def _kernels(network: nn.Module) -> list[SpectralKernel]:
    return [module for module in network.modules() if isinstance(module, SpectralKernel)]


@torch.no_grad()
def _advance(kernels: Sequence[SpectralKernel]) -> Sequence[Tensor]:
    """Returns the norms."""
    matrices = [kernel.weight.flatten(1) for kernel in kernels]
    lefts, rights = [kernel.left for kernel in kernels], [kernel.right.view(-1) for kernel in kernels]
    for maps, given, found in (([matrix.T for matrix in matrices], lefts, rights), (matrices, rights, lefts)):
        for matrix, vector, out in zip(maps, given, found, strict=True):
            torch.mv(matrix, vector, out=out)
        norms = torch._foreach_norm(found)
        torch._foreach_div_(found, norms)
    return norms
