"""Many tensors as one, so that an operation on them all is one launch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn


def pieces(flat: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    """Views of `flat`, one in the shape of each tensor."""
    parts = flat.split([tensor.numel() for tensor in like])
    return [part.view(tensor.shape) for part, tensor in zip(parts, like, strict=True)]


def flattened(tensors: Sequence[Tensor], dtype: torch.dtype | None = None) -> Tensor:
    """A copy of them all, end to end. No gradient passes."""
    flat = tensors[0].new_empty(sum(tensor.numel() for tensor in tensors), dtype=dtype)
    torch._foreach_copy_(pieces(flat, tensors), [tensor.detach() for tensor in tensors])
    return flat


def cast(tensors: Sequence[Tensor], dtype: torch.dtype) -> Sequence[Tensor]:
    """No gradient passes."""
    if all(tensor.dtype == dtype for tensor in tensors):
        return tensors
    return pieces(flattened(tensors, dtype), tensors)


def autocast_parameters(module: nn.Module) -> dict[str, Tensor]:
    """By name, as autocast would hand them to a convolution one by one."""
    parameters: dict[str, Tensor] = dict(module.named_parameters())
    tensors = list(parameters.values())
    if torch.compiler.is_compiling() or not tensors or (dtype := autocast_dtype(tensors[0])) == tensors[0].dtype:
        return parameters
    return dict(zip(parameters, _Cast.apply(dtype, *tensors), strict=True))


def autocast_dtype(tensor: Tensor) -> torch.dtype:
    """What a convolution would now read it as."""
    device = tensor.device.type
    casting = device != "meta" and torch.is_autocast_enabled(device)
    return torch.get_autocast_dtype(device) if casting else tensor.dtype


class _Cast(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dtype: torch.dtype, *tensors: Tensor) -> tuple[Tensor, ...]:
        context.dtype = tensors[0].dtype
        return tuple(cast(tensors, dtype))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, *cast(gradients, context.dtype)
