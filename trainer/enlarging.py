"""`--init-from` a run of half the frame size: each network gains one block at the frame's end, and keeps the rest."""

import re
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from einops import repeat
from torch import Tensor

from tivgan.base.randomness import Purpose, uniform
from tivgan.formats.checkpoint import ADAM, AVERAGE, GENERATOR
from tivgan.formats.tensors import under, within
from tivgan.models.spec import ModelSpec
from tivgan.models.weights import load_weights, weights_of
from tivgan.trainer.engines.interface import Engine
from tivgan.trainer.iteration.seeding import seeded

_FITS, _BATCH, _RATE = 200, 4, 4e-3


def enlarged(
    tensors: Mapping[str, Tensor], small: ModelSpec, large: ModelSpec, texts: Tensor, engine: Engine
) -> dict[str, Tensor]:
    """A checkpoint's tensors, for `large`. Those that are left out start anew. Every rank must call this together."""
    generator = _generator(within(tensors, AVERAGE) or within(tensors, GENERATOR), small, large, texts, engine.device)
    generator = {name: engine.from_first_rank(tensor) for name, tensor in generator.items()}
    found = under(GENERATOR, generator) | under(AVERAGE, generator)
    for name, tensor in tensors.items():
        network = name.removeprefix(f"{ADAM}.").partition(".")[0]
        if network not in (GENERATOR, AVERAGE) and ".stem." not in name:
            found[re.sub(r"(?<=\.blocks\.)\d+", lambda number: str(int(number[0]) + 1), name)] = tensor
    return found


def _generator(
    weights: Mapping[str, Tensor], small: ModelSpec, large: ModelSpec, texts: Tensor, device: torch.device
) -> dict[str, Tensor]:
    """Its new layers are fitted to the small one's frames, so that training starts from those and not from noise."""
    with seeded(0, Purpose.WEIGHTS, 0):
        teacher, pupil = small.generator(), large.generator()
    load_weights(teacher, weights)
    kept = {name: tensor for name, tensor in weights.items() if not name.startswith("frame_generator.rgb")}
    load_weights(pupil, weights_of(pupil) | kept)
    teacher.to(device).requires_grad_(False)
    pupil.to(device)
    for name, parameter in pupil.named_parameters():
        parameter.requires_grad_(name not in kept)
    adam = torch.optim.Adam([parameter for parameter in pupil.parameters() if parameter.requires_grad], _RATE)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(adam, _FITS)
    for number in range(_FITS):
        noise = small.noise(uniform(0, Purpose.NOISE, number, range(_BATCH), small.noise_draws(1)), device)
        latents = teacher.latents(texts[(number * _BATCH + torch.arange(_BATCH)) % len(texts)].to(device), noise)[:, 0]
        wanted = repeat(teacher.frame_generator(latents), "n h w rgb -> n (h 2) (w 2) rgb")
        F.mse_loss(pupil.frame_generator(latents), wanted).backward()
        adam.step()
        adam.zero_grad()
        decay.step()
    return weights_of(pupil.requires_grad_(True).cpu())
