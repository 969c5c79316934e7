"""The networks' passes for the literal iteration: stock torch operations on their raw weights."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.fusion import fuse_conv_bn_weights

from tivgan.models import feature_heads, motion, resnet
from tivgan.models.frames import RGB_GAIN
from tivgan.models.generator import TEXT_GAIN
from tivgan.models.gru.swinging import SWING

Convolutions = dict[str, tuple[Tensor, Tensor]]


def activation(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2, inplace=True)


def latents(generator: Any, text: Tensor, initial: Tensor, noise: Tensor) -> Tensor:
    gain, kept = generator.architecture.noise_gain, generator.architecture.content_size
    content, state = initial[:, :kept], torch.cat([initial[:, :kept], gain * initial[:, kept:]], 1)
    if generator.architecture.steady_scene:
        text, state = TEXT_GAIN * text, SWING * initial[:, kept:]
    texts = text[:, None].expand(-1, noise.shape[1], -1)
    with torch.autocast(text.device.type, enabled=False):
        states, _ = generator.recurrence.gru(torch.cat([texts, gain * noise], 2), state[None].contiguous())
    return torch.cat([states, content[:, None].expand(-1, noise.shape[1], -1), texts], 2) if kept else states


def draw(g: Any, latent: Tensor) -> Tensor:
    def up(x: Tensor, stored: Tensor, bias: Tensor) -> Tensor:
        return F.conv2d(F.interpolate(x, scale_factor=2), stored.permute(3, 0, 1, 2).flip(2, 3), bias, padding=1)

    state, latent = latent[:, : g.state_size], latent[:, g.state_size :]
    for first, _, second in g.mapping:
        latent = latent + g.mapping_gain * second(activation(first(latent)))
    x = g.bottom(latent).view(len(latent), *g.bottom_shape, -1)
    if g.motion is not None:
        scene = F.layer_norm(latent, latent.shape[1:])
        drive = g.motion.state(state) * (1 + g.motion.scene(scene).tanh() / 2)
        offsets = g.motion.offset(drive).view(x.shape)
        shares = (motion.GATE_GAIN * g.motion.gate(scene)).softmax(1).view(*x.shape[:3], 1) * x[0, :, :, 0].numel()
        x = x + offsets * shares * x.detach().square().mean((1, 2, 3), keepdim=True).sqrt()
    x, maps = F.leaky_relu(x, 0.2).permute(0, 3, 1, 2), []
    for block in g.blocks:
        x = F.layer_norm(x.permute(0, 2, 3, 1), x.shape[1:2])
        if block.style is not None:
            scale, shift = block.style(latent)[:, None, None].chunk(2, 3)
            x = torch.addcmul(shift, x, 1 + scale)
        x = activation(up(x.permute(0, 3, 1, 2), block.up, block.up_bias))
        if block.refine is not None:
            x = x + activation(F.conv2d(x, block.refine.permute(0, 3, 1, 2), block.refine_bias, padding=1))
        if g.motion is not None:
            maps.append(x)
    if g.linear_output:
        x = up(F.pad(x, (1, 1, 1, 1), mode="replicate"), g.rgb * RGB_GAIN, g.rgb_bias)[:, :, 2:-2, 2:-2]
    else:
        x = up(x, g.rgb * RGB_GAIN, g.rgb_bias).tanh()
    return x if g.motion is None else bent(g.motion, x, maps[0].detach().permute(0, 2, 3, 1), drive)


def bent(m: Any, frames: Tensor, features: Tensor, drive: Tensor) -> Tensor:
    read = m.flows(F.layer_norm(features, features.shape[3:])).float()
    amounts, camera = m.amounts(drive).float(), m.camera(drive).float()
    with torch.autocast(frames.device.type, enabled=False):
        flow = torch.einsum("nhwxk,nk->nxhw", read[..., :-1].unflatten(3, (2, -1)), amounts)
        flow = (motion.FLOW_GAIN * flow).tanh() * read[:, None, :, :, -1].sigmoid()
        flow = F.pad(flow + motion.CAMERA_GAIN * camera[:, :, None, None], (1, 1, 1, 1), mode="replicate")
        (height, width), (rows, columns) = frames.shape[2:], features.shape[1:3]
        flow = 2 * F.interpolate(F.avg_pool2d(flow, 2, 1), (height, width), mode="bilinear", align_corners=True)
        still = F.affine_grid(torch.eye(2, 3, device=flow.device)[None], [1, 3, height, width], align_corners=False)
        grid = still + torch.stack([flow[:, 0] / columns, flow[:, 1] / rows], 3)
        return F.grid_sample(frames.float(), grid, "bicubic", "border", align_corners=False)


def normalised(k: Any) -> Tensor:
    with torch.autocast(k.weight.device.type, enabled=False):
        norm = k.left @ (k.weight.flatten(1) @ k.right.flatten())
    return (k.weight * (k.gain / norm)).permute(0, 3, 1, 2)


def conv(x: Tensor, k: Any, **options: int) -> Tensor:
    return F.conv2d(x, normalised(k), k.bias, **options)


def score(d: Any, frames: Tensor, text: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The patch head, the text head, and the guess at the caption."""

    stem = normalised(d.stem).unflatten(1, (-1, 3))
    stem = stem + (d.architecture.motion_gain - 1) * (stem - stem.mean(1, keepdim=True))
    stem = stem + (d.architecture.detail_gain - 1) * (stem - stem.mean((3, 4), keepdim=True))
    x = activation(F.conv2d(frames, stem.flatten(1, 2), d.stem.bias, stride=2, padding=1))
    for block in d.blocks:
        if block.refine is not None:
            x = x + activation(conv(x, block.refine, padding=1))
        x = activation(F.avg_pool2d(conv(x, block.down, padding=1), 2))
    both = torch.cat([x, text[:, :, None, None].expand(-1, -1, *x.shape[2:]).to(x.dtype)], 1)
    weight = torch.cat([normalised(d.joint_features), d.joint_text.weight[:, :, None, None]], 1)
    match = conv(activation(F.conv2d(both, weight, d.joint_features.bias)), d.match)
    guess = text if d.guess is None else conv(x[0, 0].numel() ** 0.5 * x.mean((2, 3), keepdim=True), d.guess).flatten(1)
    return conv(x, d.patch, padding=1), match, guess


@cache
def resnet_convolutions(name: str, device: torch.device, dtype: torch.dtype) -> Convolutions:
    """Each with its batch norm folded in, by torch's own helper."""
    weights = {key: value.double() for key, value in resnet.pretrained_weights(name).items()}
    found = {}
    for layer in (key.removesuffix(".weight") for key, value in weights.items() if value.ndim == 4):
        norm = layer.replace("conv", "bn").replace("downsample.0", "downsample.1")
        mean, variance, gain, shift = (
            weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
        )
        weight, bias = fuse_conv_bn_weights(weights[f"{layer}.weight"], None, mean, variance, 1e-5, gain, shift)
        found[layer] = weight.data.to(device, dtype, memory_format=torch.channels_last), bias.data.to(device, dtype)
    return found


def resnet_features(layers: Convolutions, frames: Tensor) -> list[Tensor]:
    """Of ResNet-18 or 34, for frames (n, 3, height, width) in [-1, 1] with a grey rim."""
    mean, deviation = (frames.new_tensor(values)[:, None, None] for values in (resnet.MEAN, resnet.DEVIATION))
    x = (F.pad(frames, (3, 3, 3, 3)) / 2 + 0.5 - mean) / deviation
    x = F.max_pool2d(F.conv2d(x.contiguous(memory_format=torch.channels_last), *layers["conv1"], 2).relu_(), 3, 2, 1)
    stages = {}
    for block in sorted({name[:8] for name in layers if "layer1" < name < "layer4"}):
        stride = 2 if f"{block}.downsample.0" in layers else 1
        y = F.conv2d(F.conv2d(x, *layers[f"{block}.conv1"], stride, 1).relu_(), *layers[f"{block}.conv2"], 1, 1)
        x = (y + (F.conv2d(x, *layers[f"{block}.downsample.0"], 2) if stride == 2 else x)).relu_()
        stages[block[:6]] = x
    return list(stages.values())


def score_features(d: Any, layers: Convolutions, frames: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
    """The heads' logits, and the guess at the caption."""
    logits, mixes = [], []
    for head, x in zip(d.heads, resnet_features(layers, frames), strict=True):
        mixes.append(conv(F.layer_norm(x.permute(0, 2, 3, 1), x.shape[1:2]).permute(0, 3, 1, 2), head.mix))
    for stage in (1, 0):
        mixes[stage] = feature_heads.MIX_GAIN * (mixes[stage] + F.interpolate(mixes[stage + 1], mixes[stage].shape[2:]))
    for head, x in zip(d.heads, mixes, strict=True):
        x = F.leaky_relu(x, 0.2)
        for layer in head.layers:
            x = activation(conv(x, layer, stride=head.stride, padding=1))
        fit = (x * head.text(text)[:, :, None, None]).sum(1, keepdim=True)
        logits.append(conv(x, head.patch) + feature_heads.TEXT_GAIN * fit)
    return torch.cat(logits, 1), text if d.guess is None else d.guess(x.mean((2, 3)))
