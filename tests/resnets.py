"""A made-up feature network."""

import torch
from safetensors.torch import save_file


def write_resnet(folder, seed):
    generator, weights = torch.Generator().manual_seed(seed), {}

    def layer(convolution, norm, inputs, outputs, side):
        weights[f"{convolution}.weight"] = torch.randn(outputs, inputs, side, side, generator=generator) / side / 2
        for part in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{norm}.{part}"] = 0.5 + torch.rand(outputs, generator=generator)

    layer("conv1", "bn1", 3, 4, 7)
    for stage, (inputs, outputs) in enumerate([(4, 4), (4, 6), (6, 8), (8, 8)], 1):
        layer(f"layer{stage}.0.conv1", f"layer{stage}.0.bn1", inputs, outputs, 3)
        layer(f"layer{stage}.0.conv2", f"layer{stage}.0.bn2", outputs, outputs, 3)
        if stage > 1:
            layer(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", inputs, outputs, 1)
    folder.mkdir(exist_ok=True)
    save_file({name: tensor.to(torch.float32) for name, tensor in weights.items()}, folder / "model.safetensors")
    return folder


def varied(resnet):
    """The flags that switch on every part for varied footage, at a tiny size."""
    sizes = ["--feature-size", 32, "--discriminator-narrowing", 2, "--late-start", 3]
    return ["--footage", "varied", "--features", resnet, "--mirror", *sizes]
