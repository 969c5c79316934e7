"""Resampling and a 3x3 convolution, at a quarter of the work.

Average pooling and nearest upsampling are each a 2x2 box filter and a stride. Filters commute, so the box, which is
cheap, can run at the large size while the convolution takes the stride.
"""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor


def conv_then_pool(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`avg_pool2d(conv2d(x, weight, bias, padding=1), 2)`."""
    return F.conv2d(_Box.apply(x, None, 1 / 4, 1), weight, bias, stride=2)


def upsample_then_conv(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`conv_transpose2d(interpolate(x, scale_factor=2), weight, bias, padding=1)`; weight is (in, out, 3, 3)."""
    x = F.conv_transpose2d(x, weight, stride=2)
    return _Box.apply(x, bias.to(x.dtype), 1, 0)


class _Box(torch.autograd.Function):
    """`scale` times the sum of each 2x2 window. Its gradient is a box filter too, so it need not keep its input."""

    @staticmethod
    def forward(context: Any, x: Tensor, bias: Tensor | None, scale: float, padding: int) -> Tensor:
        context.mirror = scale, 1 - padding
        return _box(x, bias, scale, padding)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        to_bias = gradient.sum((0, 2, 3)) if context.needs_input_grad[1] else None
        return _box(gradient, None, *context.mirror), to_bias, None, None


def _box(x: Tensor, bias: Tensor | None, scale: float, padding: int) -> Tensor:
    if _is_compiling():  # Sums can be fused with their neighbours.
        x = F.pad(x, (padding,) * 4)
        sums = scale * (x[..., 1:, 1:] + x[..., :-1, 1:] + x[..., 1:, :-1] + x[..., :-1, :-1])
        return sums if bias is None else sums + bias[:, None, None]
    # An exporter traces with stand-ins for tensors, which must not be kept.
    make = _box_kernel.__wrapped__ if torch.compiler.is_exporting() else _box_kernel
    return F.conv2d(x, make(x.shape[1], scale, x.dtype, x.device), bias, padding=padding, groups=x.shape[1])


@cache
def _box_kernel(channels: int, scale: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.full((channels, 1, 2, 2), scale, dtype=dtype, device=device)


def upsample_then_conv_to_pixels(x: Tensor, weight: Tensor, bias: Tensor, linear: bool = False) -> Tensor:
    """`tanh(upsample_then_conv(...))` as (n, height, width, out), for so few outputs that the matrix units would idle.

    Here the box goes into the kernel and makes it 4x4. Each of the four pixels of an output cell is then a 2x2
    convolution of its own, so they run side by side as channels.

    A `linear` one has no tanh, and repeats its input's edge: zeros there draw a grey line around the frame.
    """
    # Not avg_pool2d's own padding: through torch 2.13, its CUDA gradient is then wrong for channels-last input.
    # Nor its divisor_override, which the ONNX exporter ignores.
    folded = 4 * F.avg_pool2d(F.pad(weight, (1, 1, 1, 1)), 2, stride=1)
    phases = rearrange(folded, "i o (h dy) (w dx) -> (dy dx o) i h w", dy=2, dx=2)
    if linear:
        cells = F.conv2d(edge_padded(x), phases.flip(2, 3), bias.repeat(4)).movedim(1, -1)
    else:
        cells = F.conv2d(x, phases.flip(2, 3), bias.repeat(4), padding=1).movedim(1, -1).tanh()
    return rearrange(cells, "n h w (dy dx o) -> n (h dy) (w dx) o", dy=2, dx=2)[:, 1:-1, 1:-1]


def edge_padded(x: Tensor) -> Tensor:
    """By one pixel all round."""
    if not _is_compiling():
        return F.pad(x, (1, 1, 1, 1), mode="replicate")
    # The compiler expects that padding's gradient in the wrong memory order, and fails.
    x = torch.cat([x[..., :1, :], x, x[..., -1:, :]], dim=2)
    return torch.cat([x[..., :1], x, x[..., -1:]], dim=3)


def _is_compiling() -> bool:
    return torch.compiler.is_compiling() and not torch.compiler.is_exporting()


def kernel(rows: int, columns: int, shape: tuple[int, int], fan_in: int, gain: float = 1.0) -> torch.nn.Parameter:
    """A random kernel, stored as (rows, height, width, columns).

    That is the channels-last order, yet contiguous, which safetensors and ZeRO's flat buffers need.
    """
    return torch.nn.Parameter(torch.randn(rows, *shape, columns) * gain * fan_in**-0.5)


def channels_last(stored: Tensor) -> Tensor:
    """View (n, height, width, channels) as torch's (n, channels, height, width), without a copy."""
    return stored.permute(0, 3, 1, 2)
