"""An image discriminator that also judges a frozen network's features, as Projected GAN does (Sauer et al., 2021)."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tivgan.models.architecture import SLOPE, Architecture
from tivgan.models.discriminator import Scores
from tivgan.models.resnet import ResNet
from tivgan.models.spectral import SpectralKernel, set_spectral_norms

WIDTH = 64
TEXT_GAIN = 1 / 8
MIX_GAIN = 0.7  # Keeps the size of a sum of two.
_NORM = 1.4  # At the usual 2 the heads win outright, and G collapses.


class Head(nn.Module):
    """Judges each patch of one stage's features, given the text."""

    def __init__(self, inputs: int, halvings: int, text_size: int) -> None:
        super().__init__()
        self.mix = SpectralKernel(inputs, WIDTH, 1)
        self.layers = nn.ModuleList(SpectralKernel(WIDTH, WIDTH, 3) for _ in range(max(halvings, 1)))
        self.stride = 2 if halvings else 1
        self.patch = SpectralKernel(WIDTH, 1, 1, precise=True)
        self.text = nn.Linear(text_size, WIDTH, bias=False)
        nn.init.zeros_(self.text.weight)

    def mixed(self, features: Tensor, deeper: Tensor | None) -> Tensor:
        """With the next stage's mix added, so that a fine patch is judged by what it is part of."""
        x = F.conv2d(F.layer_norm(features.movedim(1, -1), features.shape[1:2]).movedim(-1, 1), *self.mix.parts())
        return x if deeper is None else MIX_GAIN * (x + F.interpolate(deeper, x.shape[2:]))

    def forward(self, mixed: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (n, patches), and what they were read from, (n, patches, WIDTH). Both are fp32."""
        x = F.leaky_relu(mixed, SLOPE)
        for layer in self.layers:
            x = F.leaky_relu(
                F.conv2d(x, *cast(SpectralKernel, layer).parts(), self.stride, padding=1), SLOPE, inplace=True
            )
        patches = x.movedim(1, -1).flatten(1, 2).float()
        with torch.autocast(x.device.type, enabled=False):
            weight, bias = self.patch.parts()
            readers = torch.addmm(weight.flatten(), text, self.text.weight.T, alpha=TEXT_GAIN)
            return torch.baddbmm(bias, patches, readers[:, :, None])[..., 0], patches


class WithFeatures(nn.Module):
    def __init__(self, architecture: Architecture, pixels: nn.Module) -> None:
        super().__init__()
        assert architecture.features
        self.pixels = pixels
        self.resnet = ResNet(architecture.features)
        halvings = reversed(range(len(self.resnet.widths)))  # So that every head ends on patches of one size.
        self.heads = nn.ModuleList(
            Head(width, count, architecture.text_size)
            for width, count in zip(self.resnet.widths, halvings, strict=True)
        )
        set_spectral_norms(self.heads, _NORM)
        self.guess = nn.Linear(WIDTH, architecture.text_size, bias=False) if architecture.caption_head else None

    def forward(self, video: Tensor, text: Tensor, wrong_text: Tensor | None, *features: Tensor) -> Scores:
        """`features` are `self.resnet`'s, of the frames of `video`, clip by clip. They serve both phases."""
        texts = text.repeat_interleave(len(features[0]) // len(text), dim=0)
        mixed, verdicts = None, []
        for head, x in reversed(list(zip(self.heads, features, strict=True))):
            mixed = cast(Head, head).mixed(x, mixed)
            verdicts.append(head(mixed, texts))
        logits, patches = zip(*verdicts, strict=True)
        guess = None if self.guess is None else self.guess(patches[0].mean(1)).float().unflatten(0, (len(text), -1))
        own: Scores = self.pixels(video, text, wrong_text)
        return Scores(own.patch, own.text, own.wrong, guess, torch.cat(logits, dim=1).view(len(text), -1))
