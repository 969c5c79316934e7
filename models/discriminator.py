"""One architecture for the image discriminator and every step discriminator; only the frames read differ."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from tivgan.models.architecture import SLOPE, Architecture
from tivgan.models.convolutions import channels_last, conv_then_pool
from tivgan.models.spectral import SpectralKernel


class Scores(NamedTuple):
    """Logits, in fp32."""

    patch: Tensor  # (batch, patches): does it look real?
    text: Tensor  # (batch,): is it real, and does it fit its caption?
    wrong: Tensor  # (len(wrong_text),): the text head again, on the first videos with captions that are not theirs
    guess: Tensor | None  # (batch, [guesses,] text_size): its product with a caption's vector says how well that fits
    features: Tensor | None = None  # (batch, patches): do a frozen network's features look real, given the caption?


class DownBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, residual: bool) -> None:
        super().__init__()
        self.refine = SpectralKernel(inputs, inputs, 3) if residual else None
        self.down = SpectralKernel(inputs, outputs, 3)

    def forward(self, x: Tensor) -> Tensor:
        if self.refine is not None:
            x = x + F.leaky_relu(F.conv2d(x, *self.refine.parts(), padding=1), SLOPE, inplace=True)
        return F.leaky_relu(conv_then_pool(x, *self.down.parts()), SLOPE, inplace=True)


class Discriminator(nn.Module):
    def __init__(self, architecture: Architecture, frames: int) -> None:
        super().__init__()
        widths = architecture.widths
        self.architecture = architecture
        # The only layer that reads the frames. A free 4x4 kernel, since pooling would hide checkerboards from it.
        self.stem = SpectralKernel(3 * frames, widths[0], 4, precise=True)
        self.blocks = nn.Sequential(*(DownBlock(a, b, architecture.residual) for a, b in pairwise(widths)))
        self.patch = SpectralKernel(widths[-1], 1, 3)
        # A 1x1 convolution over [features, text], in two halves, so that the wrong pair reuses the first.
        self.joint_features = SpectralKernel(widths[-1], widths[-1], 1)
        self.joint_text = nn.Linear(architecture.text_size, widths[-1], bias=False)
        self.match = SpectralKernel(widths[-1], 1, *architecture.bottom)
        self.guess = SpectralKernel(widths[-1], architecture.text_size, 1) if architecture.caption_head else None

    def forward(self, video: Tensor, text: Tensor, wrong_text: Tensor | None = None) -> Scores:
        """video: (batch, 3 * frames, height, width) in [-1, 1], from `stack_frames`. text: (batch, text_size)."""
        x = F.leaky_relu(F.conv2d(video, *self._stem_parts(), stride=2, padding=1), SLOPE, inplace=True)
        features = self.blocks(x)
        patch = F.conv2d(features, *self.patch.parts(), padding=1)
        joint = F.conv2d(features, *self.joint_features.parts())
        if wrong_text is not None:
            joint, text = torch.cat([joint, joint[: len(wrong_text)]]), torch.cat([text, wrong_text])
        joint = F.leaky_relu(joint + self.joint_text(text)[:, :, None, None], SLOPE, inplace=True)
        match = F.conv2d(joint, *self.match.parts()).flatten().float()
        guess = None
        if self.guess is not None:
            pooled = features.sum((2, 3), True) / math.prod(features.shape[2:]) ** 0.5
            guess = F.conv2d(pooled, *self.guess.parts()).flatten(1).float()
        return Scores(patch.flatten(1).float(), match[: len(video)], match[len(video) :], guess)

    def _stem_parts(self) -> tuple[Tensor, Tensor]:
        """Magnifies what differs from a patch's mean over time, and then from its mean over space.

        In footage both are faint beside the mean, so under spectral norm flicker and grain would go unseen. The map is
        linear, so it is applied to the weight and not the clip.
        """
        weight, bias = self.stem.parts()
        weight = rearrange(weight, "out (frame rgb) h w -> out h w frame rgb", rgb=3)
        for axes, gain in ((3, self.architecture.motion_gain), ((1, 2), self.architecture.detail_gain)):
            if gain != 1:
                weight = torch.lerp(weight.mean(axes, keepdim=True), weight, gain)
        return rearrange(weight, "out h w frame rgb -> out (frame rgb) h w"), bias


def stack_frames(video: Tensor) -> Tensor:
    """(batch, time, height, width, 3) -> frames side by side as channels, channels-last in memory."""
    return channels_last(rearrange(video, "b t h w rgb -> b h w (t rgb)").contiguous())
