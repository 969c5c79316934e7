"""Resampling and a 3x3 convolution, computed as one 4x4 convolution at 4/9 of the work.

Both rest on one fact: summing a 3x3 kernel over its four shifts by one pixel gives the 4x4 kernel of the pair.
"""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor


def fold(weight: Tensor, divisor: int = 1) -> Tensor:
    """3x3 -> 4x4. With `divisor` 4 it stands for average pooling after the convolution, else for upsampling before."""
    return F.avg_pool2d(weight, 2, stride=1, padding=1, divisor_override=divisor)


def conv_then_pool(x: Tensor, folded: Tensor, bias: Tensor) -> Tensor:
    """`avg_pool2d(conv2d(x, weight, bias, padding=1), 2)`."""
    return F.conv2d(x, folded, bias, stride=2, padding=1)


def upsample_then_conv(x: Tensor, folded: Tensor, bias: Tensor) -> Tensor:
    """`conv_transpose2d(interpolate(x, scale_factor=2), weight, bias, padding=1)`; weight is (in, out, 3, 3)."""
    x = F.conv_transpose2d(x, folded, stride=2, padding=1)
    # Added apart: inside a transposed convolution on a CPU, the bias's gradient takes longer than all the rest.
    return x.add_(bias.to(x.dtype)[:, None, None])


def upsample_then_conv_to_pixels(x: Tensor, folded: Tensor, bias: Tensor) -> Tensor:
    """`tanh(upsample_then_conv(...))` as (n, height, width, out), for so few outputs that the matrix units would idle.

    Each of the four pixels of an output cell is a 2x2 convolution of its own, so they run side by side as channels.
    """
    phases = rearrange(folded, "i o (h dy) (w dx) -> (dy dx o) i h w", dy=2, dx=2)
    cells = F.conv2d(x, phases.flip(2, 3), bias.repeat(4), padding=1).movedim(1, -1).tanh()
    return rearrange(cells, "n h w (dy dx o) -> n (h dy) (w dx) o", dy=2, dx=2)[:, 1:-1, 1:-1]


def kernel(rows: int, columns: int, side: int, fan_in: int, gain: float = 1.0) -> torch.nn.Parameter:
    """A random kernel, stored as (rows, height, width, columns).

    That is the channels-last order, yet contiguous, which safetensors and ZeRO's flat buffers need.
    """
    return torch.nn.Parameter(torch.randn(rows, side, side, columns) * gain * fan_in**-0.5)


def channels_last(stored: Tensor) -> Tensor:
    """View (n, height, width, channels) as torch's (n, channels, height, width), without a copy."""
    return stored.permute(0, 3, 1, 2)
