"""What one clip is to show, and the ways of joining latents that directing needs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Take:
    texts: Mapping[int, Tensor]  # By the frame from which each holds. The first is at 0.
    seed: int
    truncation: float = 1
    motion_seed: int | None = None  # Draws each frame's noise, while `seed` still draws the scene.
    blend_seed: int | None = None
    blend: float = 0  # How far the noise lies towards that of `blend_seed`.


def blended(one: Tensor, other: Tensor, share: float) -> Tensor:
    """Of two draws of normal noise. Along a quarter circle, since a straight line would lose variance halfway."""
    if share == 1:
        return other
    return math.cos(share * math.pi / 2) * one + math.sin(share * math.pi / 2) * other


def handed_over(last: Tensor, latents: Iterator[Tensor], hold: int) -> Iterator[Tensor]:
    """A new rollout, moved so that it goes on from `last`: its motion, in the scene as that stands.

    Giving the generator the new text at once would make the picture jump, since text also decides where things start.
    After `hold` frames the shift fades over as many, and the new prompt's own look takes over.
    """
    shift = last - next(latents)
    for number, latent in enumerate(latents):
        yield latent + (1 - _eased(number / hold - 1)) * shift


def looped(latents: Tensor) -> Tensor:
    """(frames + 1, clips, size), less a frame. The second half bends back, so that the first is the next step."""
    frames = len(latents) - 1
    shares = latents.new_tensor([_eased(2 * number / frames - 1) for number in range(frames)])
    return torch.addcmul(latents[:-1], shares[:, None, None], latents[0] - latents[-1])


def _eased(share: float) -> float:
    """From 0 to 1, starting and ending at rest."""
    share = min(max(share, 0), 1)
    return share * share * (3 - 2 * share)
