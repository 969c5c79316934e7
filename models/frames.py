"""The paper's G: one network draws each frame from its latent."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from tivgan.models.architecture import SLOPE, Architecture
from tivgan.models.convolutions import channels_last, kernel, upsample_then_conv, upsample_then_conv_to_pixels
from tivgan.models.flat import autocast_dtype, autocast_parameters
from tivgan.models.motion import Motion

# Adam moves every weight by about its rate. In the last layer that much would repaint the whole frame.
RGB_GAIN = 0.25
# Of a steady scene's mapping layers. At full strength they soon fold many codes onto a few pictures.
MAPPING_GAIN = 0.15
MAPPING_WIDTH = 256


class UpBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, style_size: int, residual: bool) -> None:
        super().__init__()
        self.up = kernel(inputs, outputs, (3, 3), fan_in=9 * inputs, gain=2**0.5)
        self.up_bias = nn.Parameter(torch.zeros(outputs))
        self.refine = kernel(outputs, outputs, (3, 3), fan_in=9 * outputs, gain=0.5) if residual else None
        self.refine_bias = nn.Parameter(torch.zeros(outputs)) if residual else None
        self.style = nn.Linear(style_size, 2 * inputs) if style_size else None
        if self.style is not None:
            nn.init.normal_(self.style.weight, std=0.3 * style_size**-0.5)
            nn.init.zeros_(self.style.bias)

    def forward(self, x: Tensor, code: Tensor) -> Tensor:
        # Each pixel over its channels. In this memory order, group norm takes longer than the convolution on a CPU.
        x, own = F.layer_norm(x.movedim(1, -1), x.shape[1:2]), autocast_parameters(self)
        if self.style is not None:
            scale, shift = F.linear(code, own["style.weight"], own["style.bias"])[:, None, None].chunk(2, dim=3)
            x = torch.addcmul(shift, x, 1 + scale)
        x = F.leaky_relu(
            upsample_then_conv(channels_last(x), channels_last(own["up"]), own["up_bias"]), SLOPE, inplace=True
        )
        if self.refine is not None:
            x = x + F.leaky_relu(F.conv2d(x, channels_last(own["refine"]), own["refine_bias"], padding=1), SLOPE, True)
        return x


class FrameGenerator(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths, steady = architecture.widths[::-1], architecture.steady_scene
        self.state_size = architecture.hidden_size if steady else 0  # What the code leaves out of the latent.
        self.mapping_gain = MAPPING_GAIN if steady else 1
        code, inner = architecture.latent_size - self.state_size, 4 * architecture.hidden_size
        if steady:
            inner = MAPPING_WIDTH
        self.mapping = nn.ModuleList(
            nn.Sequential(nn.Linear(code, inner), nn.LeakyReLU(SLOPE), nn.Linear(inner, code))
            for _ in range(architecture.mapping_layers)
        )
        self.bottom_shape = architecture.bottom
        cells = math.prod(self.bottom_shape)
        self.bottom = nn.Linear(code, cells * widths[0])
        style_size = code if architecture.content_size else 0
        self.blocks = nn.ModuleList(
            UpBlock(inputs, outputs, style_size, architecture.residual or number < architecture.coarse_residuals)
            for number, (inputs, outputs) in enumerate(pairwise(widths))
        )
        self.rgb = kernel(widths[-1], 3, (3, 3), fan_in=9 * widths[-1], gain=0.5)
        self.rgb_bias = nn.Parameter(torch.zeros(3))
        self.linear_output = architecture.linear_output
        self.motion = Motion(self.state_size, code, cells, *widths[:2]) if steady else None

    def forward(self, latents: Tensor) -> Tensor:
        """(n, latent_size) -> (n, height, width, 3) in [-1, 1], or a little beyond with a linear output."""
        code = latents if self.motion is None else latents[:, self.state_size :]
        for layer in self.mapping:
            code = code.add(layer(code), alpha=self.mapping_gain)
        code = code.to(autocast_dtype(code))  # Once, for all the layers that read it.
        cells = self.bottom(code).unflatten(1, (math.prod(self.bottom_shape), -1))
        if self.motion is not None:
            cells, drive = self.motion.posed(cells, latents[:, : self.state_size], code)
        x = rearrange(F.leaky_relu(cells, SLOPE), "n (h w) c -> n c h w", h=self.bottom_shape[0])
        first, *others = self.blocks
        x = second = first(x, code)
        for block in others:
            x = block(x, code)
        frames = upsample_then_conv_to_pixels(x, channels_last(self.rgb * RGB_GAIN), self.rgb_bias, self.linear_output)
        return frames if self.motion is None else self.motion.bent(frames, second, drive)
