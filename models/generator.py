"""The paper's R and G together: a GRU turns text and noise into one latent a frame, and G draws each."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tivgan.models.architecture import Architecture
from tivgan.models.gru.recurrence import Recurrence
from tivgan.models.gru.swinging import SWING, start_swinging

# Of a steady scene's text. At full strength it drowns the content code, and each caption gets one picture.
TEXT_GAIN = 0.4


class Noise(NamedTuple):
    initial: Tensor  # (batch, initial_size): the paper's z_0
    frames: Tensor  # (batch, time, noise_size): z_1 onwards


class Wanted(NamedTuple):
    """Which frames of the rollouts an iteration needs, by their numbers."""

    clip: Tensor  # (batch, time)
    frame: Tensor  # (batch,): the one that the image discriminator sees


class Fakes(NamedTuple):
    """Frames are (height, width, 3), in [-1, 1]."""

    video: Tensor  # (batch, time, ...)
    picture: Tensor | None  # (batch, ...): the image discriminator's frame, where it is drawn apart from the video
    partner: Tensor | None  # (batch, ...): that frame of a second, independent rollout


class VideoGenerator(nn.Module):
    def __init__(self, architecture: Architecture, frame_generator: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.architecture = architecture
        self.recurrence = Recurrence(architecture.text_size + architecture.noise_size, architecture.hidden_size)
        if architecture.steady_scene:
            start_swinging(self.recurrence.gru)
        self.frame_generator = frame_generator()

    def latents(self, text: Tensor, noise: Noise) -> Tensor:
        return self.rollout(text, noise)[0]

    def rollout(self, text: Tensor, noise: Noise, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """v_k = R(v_k-1, (text, z_k)) with v_0 = z_0, as (batch, time, latent_size); and the `state` to go on from.

        With a content code, every frame also gets the text and the start of z_0 as they are, so neither can fade.
        """
        time, gain, kept = noise.frames.shape[1], self.architecture.noise_gain, self.architecture.content_size
        content, rest = noise.initial[:, :kept], noise.initial[:, kept:]
        if self.architecture.steady_scene:
            text, state = TEXT_GAIN * text, SWING * rest if state is None else state
        elif state is None:
            state = torch.cat([content, gain * rest], dim=1)
        texts = text[:, None].expand(-1, time, -1)
        states = self.recurrence(torch.cat([texts, gain * noise.frames], dim=2), state)
        latents = torch.cat([states, content[:, None].expand(-1, time, -1), texts], dim=2) if kept else states
        return latents, states[:, -1]

    def forward(self, text: Tensor, noise: Noise, wanted: Wanted | None = None) -> Fakes:
        """One video a row of `text`: whole, or the `wanted` frames.

        For pairing, `noise` holds a second rollout for each caption after the first ones.
        """
        batch = len(text)
        latents = self.latents(text.repeat(len(noise.initial) // batch, 1), noise)
        if wanted is None:
            return Fakes(self.frame_generator(latents.flatten(0, 1)).unflatten(0, latents.shape[:2]), None, None)
        clip = pick_frames(latents[:batch], wanted.clip).flatten(0, 1)
        singles = pick_frames(latents, wanted.frame.repeat(len(latents) // batch)[:, None])[:, 0]
        if self.architecture.step_frames and wanted.clip.shape[1] > 1:
            video = self._moved(clip)
            picture, partner = self.frame_generator(singles).tensor_split([batch])
        else:
            both = torch.cat([clip, singles[batch:]])
            if self.architecture.steady_scene and latents.shape[1] == 1:  # One frame can teach nothing of motion.
                size = self.architecture.hidden_size
                both = F.pad(both[:, size:].detach(), (size, 0))
            picture, (video, partner) = None, self.frame_generator(both).tensor_split([len(clip)])
        return Fakes(video.unflatten(0, wanted.clip.shape), picture, partner if len(partner) else None)

    def _moved(self, latents: Tensor) -> Tensor:
        """Frames whose gradient teaches only motion. Let into the rest of G, a step discriminator's draws outlines."""
        parameters = self.frame_generator.named_parameters()
        fixed = {name: parameter.detach() for name, parameter in parameters if not name.startswith("motion.")}
        return torch.func.functional_call(self.frame_generator, fixed, latents)


def pick_frames(sequences: Tensor, frames: Tensor) -> Tensor:
    """Frames `frames[i]` of `sequences[i]`."""
    return sequences[torch.arange(len(frames), device=frames.device)[:, None], frames]
