"""From a sentence to a video."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from tivgan.errors import ConfigError, EncoderError
from tivgan.models.generator import VideoGenerator
from tivgan.models.noise import Noise
from tivgan.models.text_encoder import TextEncoder
from tivgan.randomness import Purpose, uniform
from tivgan.shards.source import clean_caption
from tivgan.trainer.checkpoint import TEXT, read_checkpoint, within
from tivgan.trainer.checkpoint_header import Header
from tivgan.trainer.config import MAX_SEED
from tivgan.trainer.networks import AVERAGE, architecture_of, load_weights
from tivgan.trainer.run_folder import read_from
from tivgan.trainer.text import Text
from tivgan.trainer.update import GENERATOR

MAX_FRAMES = 4096
_FRAMES_AT_ONCE = 64


class Pipeline:
    """A trained model. Call it with captions to get videos."""

    def __init__(self, generator: VideoGenerator, text: Text, header: Header) -> None:
        self._generator, self._text, self._data = generator, text, header.data
        self._known = {caption: row for row, caption in enumerate(text.captions)}
        self.captions = sorted(text.captions)  # Training captions. These need no text encoder.
        self.frames = header.progress.frames  # The length that it has been trained to.
        self.fps = header.data.fps / header.config.stride

    @classmethod
    def from_pretrained(cls, path: str | os.PathLike[str], device: str | torch.device | None = None) -> Self:
        """Load a run's newest checkpoint, or one checkpoint file. The default device is CUDA where there is one."""
        header, tensors = read_from(Path(path), read_checkpoint)
        with torch.random.fork_rng(devices=[]):  # Building draws weights; the caller's random state is not ours.
            generator = VideoGenerator(architecture_of(header.config))
        load_weights(generator, within(tensors, AVERAGE) or within(tensors, GENERATOR))
        generator.to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        return cls(generator, Text.from_tensors(within(tensors, TEXT), header.captions), header)

    def __call__(self, captions: str | Sequence[str], seed: int = 0, frames: int | None = None) -> NDArray[np.uint8]:
        """uint8 (batch, time, height, width, 3). Video i is drawn from `seed + i`, whatever else is in the batch."""
        cleaned = [clean_caption(caption) for caption in ([captions] if isinstance(captions, str) else captions)]
        if not cleaned or not all(cleaned):
            raise ConfigError(f"A caption is empty. Describe the video, as in {self.captions[0]!r}.")
        texts = {caption: self._project(caption) for caption in set(cleaned)}
        return self._generate(torch.stack([texts[caption] for caption in cleaned]), seed, frames)

    def from_vectors(self, vectors: ArrayLike, seed: int = 0, frames: int | None = None) -> NDArray[np.uint8]:
        """The same, from (batch, width) vectors of the encoder that the data was prepared with."""
        given, width = torch.tensor(np.asarray(vectors, np.float32)), len(self._text.projection.mean)
        if given.ndim != 2 or given.shape[1] != width or not given.isfinite().all():
            raise ConfigError(f"Vectors must be finite and of shape (batch, {width}); these are {tuple(given.shape)}.")
        return self._generate(self._text.projection(given), seed, frames)

    def _generate(self, texts: torch.Tensor, seed: int, frames: int | None) -> NDArray[np.uint8]:
        frames = self.frames if frames is None else frames
        if not 1 <= frames <= MAX_FRAMES:
            raise ConfigError(f"A video can have 1 to {MAX_FRAMES} frames, not {frames}.")
        if not 0 <= seed <= MAX_SEED:
            raise ConfigError(f"The seed must be between 0 and {MAX_SEED}, not {seed}.")
        return generate(self._generator, texts, seed, frames)

    def _project(self, caption: str) -> torch.Tensor:
        if caption in self._known:
            return self._text.projected[self._known[caption]]
        # One at a time, since padding to a batch would change the last bits.
        return self._text.projection(torch.from_numpy(self._encoder([caption])))[0]

    @cached_property
    def _encoder(self) -> TextEncoder:
        if self._data.encoder is None:
            raise EncoderError(
                "This model was trained on precomputed vectors, so it knows only its training captions, "
                f"such as {self.captions[0]!r}. For other text, pass vectors to Pipeline.from_vectors."
            )
        return TextEncoder(self._data.encoder, self._data.encoder_revision)


@torch.no_grad()
def generate(generator: VideoGenerator, texts: torch.Tensor, seed: int, frames: int) -> NDArray[np.uint8]:
    """Each video is computed alone: kernels round differently with the size of their batch."""
    architecture, device = generator.architecture, next(generator.parameters()).device
    videos = torch.empty(len(texts), frames, architecture.size, architecture.size, 3, dtype=torch.uint8)
    for number, (video, text) in enumerate(zip(videos, texts.to(device), strict=True)):
        draws = uniform(seed + number, Purpose.SAMPLING, 0, range(1), Noise.draws(architecture, frames))
        [latents] = generator.latents(text[None], Noise.from_uniform(draws, architecture, device))
        for part, chunk in zip(video.split(_FRAMES_AT_ONCE), latents.split(_FRAMES_AT_ONCE), strict=True):
            part.copy_(generator.frame_generator(chunk).add_(1).mul_(127.5).round_().byte().movedim(1, -1))
    return videos.numpy()
