"""The first three stages of a pretrained ResNet, frozen. Its weights are read as timm and torchvision name them."""

from collections.abc import Mapping
from functools import cache
from itertools import count, takewhile

import torch
import torch.nn.functional as F
from einops import rearrange
from safetensors.torch import load_file
from torch import Tensor, nn

from tivgan.models.convolutions import channels_last
from tivgan.models.pretrained import explained, find_pretrained

ROLE = "feature network for training (--features; `none` trains without one)"
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # Of ImageNet's colours, which these networks expect.
_STAGES = (1, 2, 3)  # The fourth made the generator repeat itself.
_EPSILON = 1e-5  # Of their batch norms.

Weights = Mapping[str, Tensor]


class FrozenConv(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, stride: int = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.movedim(1, -1).contiguous(), requires_grad=False)
        self.bias = nn.Parameter(bias, requires_grad=False)
        self.stride, self.padding = stride, (weight.shape[-1] - 1) // 2
        self._cast: tuple[Tensor, Tensor] | None = None

    def forward(self, x: Tensor) -> Tensor:
        # Autocast keeps no copy of a weight that needs no gradient, and would cast it at every call.
        if self._cast is None or (self._cast[0].dtype, self._cast[0].device) != (x.dtype, x.device):
            self._cast = channels_last(self.weight.to(x.dtype)), self.bias.to(x.dtype)
        return F.conv2d(x, *self._cast, self.stride, self.padding)


class Block(nn.Module):
    def __init__(self, weights: Weights, name: str, stride: int) -> None:
        super().__init__()
        depth = 3 if f"{name}.conv3.weight" in weights else 2
        self.layers = nn.ModuleList(
            FrozenConv(*_folded(weights, f"{name}.conv{n}", f"{name}.bn{n}"), stride if n == depth - 1 else 1)
            for n in range(1, depth + 1)
        )
        self.shortcut: nn.Module = nn.Identity()
        if f"{name}.downsample.0.weight" in weights:
            self.shortcut = FrozenConv(*_folded(weights, f"{name}.downsample.0", f"{name}.downsample.1"), stride)

    def forward(self, x: Tensor) -> Tensor:
        *first, last = self.layers
        y = x
        for layer in first:
            y = layer(y).relu_()
        return last(y).add_(self.shortcut(x)).relu_()


class ResNet(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        weights = pretrained_weights(name)
        with explained(name, ROLE):
            if "layer3.0.conv1.weight" not in weights or weights["conv1.weight"].shape[1:] != (3, 7, 7):
                raise ValueError("It is not a plain ResNet in timm's layout, such as timm/resnet18.a1_in1k.")
            self.stem = _stem(*_folded(weights, "conv1", "bn1"))
            self.stages = nn.ModuleList(_stage(weights, number) for number in _STAGES)
        self.widths = [len(weights[f"layer{number + 1}.0.conv1.weight"][0]) for number in _STAGES]

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        """(n, height, width, 3) in [-1, 1], with even sides -> each stage's output, in the frames' dtype."""
        cells = rearrange(frames, "n (h dy) (w dx) rgb -> n h w (rgb dy dx)", dy=2, dx=2)
        x = F.max_pool2d(self.stem(channels_last(F.pad(cells, (0, 0, 1, 0, 1, 0)))), 3, 2, 1).relu()
        outputs = []
        for stage in self.stages:
            x = stage(x)
            outputs.append(x)
        return tuple(outputs)


@cache
def pretrained_weights(name: str) -> Weights:
    path = find_pretrained(name, ROLE).file("model.safetensors")
    with explained(name, ROLE):
        return load_file(path)


def _folded(weights: Weights, convolution: str, norm: str) -> tuple[Tensor, Tensor]:
    """A convolution's weight and bias with the batch norm after it folded in. In fp64, so that all machines agree."""
    gain, shift, mean, variance = (
        weights[f"{norm}.{part}"].double() for part in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gain / (variance + _EPSILON).sqrt()
    return (weights[f"{convolution}.weight"] * scale[:, None, None, None]).float(), (shift - mean * scale).float()


def _stem(weight: Tensor, bias: Tensor) -> FrozenConv:
    """The 7x7 layer of stride 2, as a 4x4 one over cells of 2x2 pixels: three channels leave the matrix units idle.

    It also takes over the scaling from [-1, 1] to ImageNet's colours.
    """
    mean, deviation = (torch.tensor(values, dtype=torch.float64)[:, None, None] for values in (MEAN, DEVIATION))
    bias = bias + (weight * (0.5 - mean) / deviation).sum((1, 2, 3))
    return FrozenConv(F.pixel_unshuffle(F.pad(weight * 0.5 / deviation, (1, 0, 1, 0)), 2).float(), bias.float())


def _stage(weights: Weights, number: int) -> nn.Sequential:
    names = takewhile(lambda name: f"{name}.conv1.weight" in weights, (f"layer{number}.{n}" for n in count()))
    return nn.Sequential(*(Block(weights, name, 2 if number > 1 and n == 0 else 1) for n, name in enumerate(names)))
