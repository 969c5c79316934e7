"""From projected text and a seed to pixels."""

import copy
from collections.abc import Iterator
from itertools import chain, islice, repeat

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tivgan.base.precision import DTYPES, native_precision, true_fp32
from tivgan.base.randomness import Purpose, uniform_stream
from tivgan.inference.directing import Take, blended, handed_over, looped
from tivgan.inference.saved_model import SavedModel
from tivgan.models.generator import Noise

_MOST_AT_ONCE = 16  # Frames.


class Renderer:
    """A generator as it is now. Without a `dtype`, it draws in bf16 where the hardware has it.

    Kernels round differently with the size of their batch. So each video is computed alone, in whole chunks of one
    length, and no frame depends on what else is asked for.
    """

    def __init__(self, model: SavedModel, dtype: torch.dtype | None = None) -> None:
        self._spec, self._generator, self._device = model.spec, model.generator, model.device
        self._dtype = dtype or DTYPES[native_precision(self._device)]
        self._frame_generator = copy.deepcopy(model.generator.frame_generator).to(self._dtype).eval()
        self._trained_frames, self._chunk = model.header.frames, min(model.header.frames, _MOST_AT_ONCE)

    def __call__(self, texts: Tensor, seed: int, frames: int) -> NDArray[np.uint8]:
        """Plain videos, of which number i is drawn from `seed + i`."""
        return np.stack([self.video(Take({0: text}, seed + number), frames) for number, text in enumerate(texts)])

    def video(self, take: Take, frames: int, loop: bool = False) -> NDArray[np.uint8]:
        """(frames, height, width, 3)."""
        latents = self._latents(take)
        if loop:
            closed = looped(torch.stack(list(islice(latents, frames + 1))))
            latents = chain(closed, repeat(closed[0]))
        return np.concatenate(list(islice(self._chunks(latents), -(-frames // self._chunk))))[:frames]

    def stream(self, take: Take) -> Iterator[NDArray[np.uint8]]:
        """Frames without end."""
        return chain.from_iterable(self._chunks(self._latents(take)))

    def _chunks(self, latents: Iterator[Tensor]) -> Iterator[NDArray[np.uint8]]:
        while True:
            with torch.no_grad(), true_fp32():
                drawn = self._frame_generator(torch.stack(list(islice(latents, self._chunk))).to(self._dtype))
            yield as_bytes(drawn).cpu().numpy()

    def _latents(self, take: Take) -> Iterator[Tensor]:
        """One a frame, without end."""
        starts, last = sorted(take.texts), None
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            latents = self._rollout(take.texts[start].to(self._device), take)
            if last is not None:
                latents = handed_over(last, latents, self._trained_frames)
            for last in islice(latents, stop and stop - start):
                yield last

    def _rollout(self, text: Tensor, take: Take) -> Iterator[Tensor]:
        state = None
        for noise in self._directed_noise(take):
            with torch.no_grad(), true_fp32():
                latents, state = self._generator.rollout(text[None], noise, state)
            yield from latents[0]

    def _directed_noise(self, take: Take) -> Iterator[Noise]:
        others = None if take.blend_seed is None else self._noise(take.blend_seed)
        motions = None if take.motion_seed is None else self._noise(take.motion_seed)
        for noise in self._noise(take.seed):
            if others:
                noise = Noise(*(blended(*parts, take.blend) for parts in zip(noise, next(others), strict=True)))
            if motions:
                moved, scene = next(motions), self._spec.content_size if self._spec.steady_scene else None
                initial = moved.initial.clone()  # Beside a steady scene's code, it has the phases of the motion.
                initial[:, :scene] = noise.initial[:, :scene]
                noise = Noise(initial, moved.frames)
            yield Noise(*(part * take.truncation for part in noise))

    def _noise(self, seed: int) -> Iterator[Noise]:
        """A chunk at a time. Each has the same first state, and the frames' noise goes on."""
        spec, draw = self._spec, uniform_stream(seed, Purpose.SAMPLING)
        first = draw(spec.noise_draws(0))
        while True:
            following = draw(spec.noise_draws(self._chunk) - len(first))
            yield spec.noise(np.concatenate([first, following])[None], self._device)


def as_bytes(frames: Tensor) -> Tensor:
    """[-1, 1] -> uint8, rounded."""
    return (frames.float() * 127.5 + 128).clamp(0, 255).to(torch.uint8)
