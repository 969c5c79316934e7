"""From projected text and a seed to pixels."""

import copy
from collections.abc import Iterable, Iterator, Sequence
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

_MOST_AT_ONCE = 16  # Frames of one clip.
ROWS = {"cuda": 8}  # Clips that are drawn together, by the kind of device. A CPU gains nothing from more than one.


class Renderer:
    """A generator as it is now. Without a `dtype`, it draws in bf16 where the hardware has it.

    Kernels round differently with the size of their batch, and may with the place in it. So every batch has the same
    number of rows and of frames, a clip's seed decides its row, and no frame depends on what else is asked for.
    """

    def __init__(self, model: SavedModel, dtype: torch.dtype | None = None) -> None:
        self._spec, self._generator, self._device = model.spec, model.generator, model.device
        self._dtype = dtype or DTYPES[native_precision(self._device)]
        self._frame_generator = copy.deepcopy(model.generator.frame_generator).to(self._dtype).eval()
        self._trained_frames, self._chunk = model.header.frames, min(model.header.frames, _MOST_AT_ONCE)
        self._rows = ROWS.get(self._device.type, 1)

    def __call__(self, texts: Tensor, seed: int, frames: int) -> NDArray[np.uint8]:
        """Plain videos, of which number i is drawn from `seed + i`."""
        takes = (Take({0: text}, seed + number) for number, text in enumerate(texts))
        return np.stack(list(self.videos(takes, frames)))

    def videos(self, takes: Iterable[Take], frames: int, loop: bool = False) -> Iterator[NDArray[np.uint8]]:
        """(frames, height, width, 3) for each. The takes may differ only in their seeds and their texts' values."""
        for by_row in self._groups(takes):
            latents = self._latents(by_row)
            if loop:
                closed = looped(torch.stack(list(islice(latents, frames + 1))))
                latents = chain(closed, repeat(closed[0]))
            first, *later = islice(self._chunks(latents, list(by_row)), -(-frames // self._chunk))
            yield from (np.concatenate([first, *later], axis=1) if later else first)[:, :frames]

    def stream(self, take: Take) -> Iterator[NDArray[np.uint8]]:
        """Frames without end."""
        [by_row] = self._groups([take])
        return chain.from_iterable(chunk[0] for chunk in self._chunks(self._latents(by_row), list(by_row)))

    def _groups(self, takes: Iterable[Take]) -> Iterator[dict[int, Take]]:
        """By row, in their order. A group ends where the next take's row is taken."""
        group: dict[int, Take] = {}
        for take in takes:
            if (row := take.seed % self._rows) in group:
                yield group
                group = {}
            group[row] = take
        if group:
            yield group

    def _chunks(self, latents: Iterator[Tensor], rows: list[int]) -> Iterator[NDArray[np.uint8]]:
        """Each is (len(rows), frames, height, width, 3)."""
        while True:
            with torch.no_grad(), true_fp32():
                batch = torch.stack(list(islice(latents, self._chunk)), dim=1).to(self._dtype)
                drawn = as_bytes(self._frame_generator(batch.flatten(0, 1))).unflatten(0, batch.shape[:2])
            yield (drawn if rows == list(range(self._rows)) else drawn[rows]).cpu().numpy()

    def _latents(self, by_row: dict[int, Take]) -> Iterator[Tensor]:
        """(rows, latent_size) for each frame, without end. A spare row repeats another."""
        spare, *_ = by_row.values()
        takes = [by_row.get(row, spare) for row in range(self._rows)]
        starts, last = sorted(spare.texts), None
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            latents = self._rollout(torch.stack([take.texts[start] for take in takes]).to(self._device), takes)
            if last is not None:
                latents = handed_over(last, latents, self._trained_frames)
            for last in islice(latents, stop and stop - start):
                yield last

    def _rollout(self, texts: Tensor, takes: Sequence[Take]) -> Iterator[Tensor]:
        state = None
        for noise in self._directed_noise(takes):
            with torch.no_grad(), true_fp32():
                latents, state = self._generator.rollout(texts, noise, state)
            yield from latents.unbind(1)

    def _directed_noise(self, takes: Sequence[Take]) -> Iterator[Noise]:
        blend, truncation = takes[0].blend, takes[0].truncation
        blend_seeds = [take.blend_seed for take in takes if take.blend_seed is not None]
        motion_seeds = [take.motion_seed for take in takes if take.motion_seed is not None]
        others, motions = self._noise(blend_seeds), self._noise(motion_seeds)
        for noise in self._noise([take.seed for take in takes]):
            if blend_seeds:
                noise = Noise(*(blended(*parts, blend) for parts in zip(noise, next(others), strict=True)))
            if motion_seeds:
                moved, scene = next(motions), self._spec.content_size if self._spec.steady_scene else None
                initial = moved.initial.clone()  # Beside a steady scene's code, it has the phases of the motion.
                initial[:, :scene] = noise.initial[:, :scene]
                noise = Noise(initial, moved.frames)
            yield Noise(*(part * truncation for part in noise))

    def _noise(self, seeds: Sequence[int]) -> Iterator[Noise]:
        """A chunk at a time. Each has the same first state, and the frames' noise goes on."""
        spec, streams = self._spec, [uniform_stream(seed, Purpose.SAMPLING) for seed in seeds]
        first = np.stack([draw(spec.noise_draws(0)) for draw in streams])
        while True:
            following = np.stack([draw(spec.noise_draws(self._chunk) - first.shape[1]) for draw in streams])
            yield spec.noise(np.concatenate([first, following], axis=1), self._device)


def as_bytes(frames: Tensor) -> Tensor:
    """[-1, 1] -> uint8, rounded."""
    return frames.to(torch.float32, copy=True).mul_(127.5).add_(128).clamp_(0, 255).to(torch.uint8)
