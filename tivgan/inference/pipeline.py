"""From a sentence to a video. See docs/sampling.md."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from tivgan.base.errors import ConfigError
from tivgan.base.limits import MAX_SEED
from tivgan.base.precision import DTYPES
from tivgan.base.wording import clean_caption
from tivgan.inference import checks
from tivgan.inference.checks import Seeds
from tivgan.inference.clips import Clips
from tivgan.inference.directing import Take
from tivgan.inference.export import export_model
from tivgan.inference.prompts import PromptReader
from tivgan.inference.renderer import Renderer
from tivgan.inference.saved_model import SavedModel, load_model
from tivgan.models.spec import ModelSpec

Prompt = str | NDArray[np.float32]  # Text, or a row of what `encode` gives.
Prompts = Prompt | Sequence[Prompt]


class Direction(TypedDict, total=False):
    """Keywords that direct a clip. None is the same as leaving one out."""

    then: Mapping[int, Prompt] | None  # By frame, the prompt that holds from there on.
    motion_seed: Seeds | None  # Keeps the scene of `seed`, and draws its motion anew.
    blend_prompt: Prompt | None
    blend_seed: Seeds | None
    blend: float | None  # How far towards those two, from 0 to 1. Left out, halfway.


class Pipeline:
    """A trained model. Call it with captions to get videos."""

    def __init__(self, model: SavedModel) -> None:
        self._model, self._render = model, Renderer(model)
        self._dtype: torch.dtype | None = None
        self._read = PromptReader(model.text, model.header.data.encoder)
        self.captions = sorted(model.text.captions)  # Training captions. These need no text encoder.
        self.frames = model.header.frames  # The length that it has been trained to.
        self.fps = model.header.fps

    @classmethod
    def from_pretrained(
        cls,
        path: str | os.PathLike[str],
        device: str | torch.device | None = None,
        *,
        revision: str | None = None,
        model: type[ModelSpec] | ModelSpec = ModelSpec,
    ) -> Self:
        """Load a run, one checkpoint, or an export here or on the hub. The default device is CUDA if there is one.

        `revision` is a branch, tag or commit on the hub. `model` is the class of your own that it was trained with.
        """
        return cls(load_model(path, device, type(model) if isinstance(model, ModelSpec) else model, revision))

    def save_pretrained(self, folder: str | os.PathLike[str], onnx: bool = False) -> None:
        """Write an export into a new folder."""
        export_model(self._model, None, Path(folder), onnx)

    def to(self, device: str | torch.device | torch.dtype | None = None, dtype: torch.dtype | None = None) -> Self:
        """Draw on another device, or in `torch.float32` or `torch.bfloat16`."""
        if isinstance(device, torch.dtype):
            device, dtype = None, device
        if dtype and dtype not in DTYPES.values():
            raise ConfigError(f"A model draws in torch.float32 or torch.bfloat16, not {dtype}.")
        if device is not None:
            self._model.move_to(device)
        self._dtype = dtype or self._dtype
        self._render = Renderer(self._model, self._dtype)
        return self

    @property
    def device(self) -> torch.device:
        return self._model.device

    def encode(self, prompts: Prompts, nearest: bool = False) -> NDArray[np.float32]:
        """(batch, text_size): what the generator reads. These rows, and mixtures of them, serve as prompts too.

        A prompt that the model cannot draw is refused, unless `nearest` asks for its nearest caption.
        """
        is_one_row = isinstance(prompts, np.ndarray) and prompts.ndim == 1 and prompts.dtype.kind == "f"
        is_several = isinstance(prompts, Iterable) and not isinstance(prompts, str) and not is_one_row
        given: list[Any] = list(prompts) if is_several else [prompts]
        if not given:
            raise ConfigError(f"There is no caption. Describe a video, as in {self.captions[0]!r}.")
        read = {text: self._text_of(text, nearest) for text in dict.fromkeys(p for p in given if isinstance(p, str))}
        return np.stack([read[prompt] if isinstance(prompt, str) else self._checked(prompt) for prompt in given])

    def __call__(
        self,
        captions: Prompts,
        seed: Seeds = 0,
        frames: int | None = None,
        truncation: float = 1,
        nearest: bool = False,
        *,
        loop: bool = False,
        **direction: Unpack[Direction],
    ) -> Clips:
        """uint8 (batch, time, height, width, 3). Video i depends only on its caption and `seed + i`, or `seed[i]`.

        `truncation` scales the noise: below 1, videos are more typical and less varied.
        """
        videos = self.videos(captions, seed, frames, truncation, nearest, loop=loop, **direction)
        return Clips.of(np.stack(list(videos)), self.fps)

    def videos(
        self,
        captions: Prompts,
        seed: Seeds = 0,
        frames: int | None = None,
        truncation: float = 1,
        nearest: bool = False,
        *,
        loop: bool = False,
        **direction: Unpack[Direction],
    ) -> Iterator[NDArray[np.uint8]]:
        """The same videos one at a time, for more than memory would hold. Bad input is refused before the first."""
        frames = checks.length(self.frames if frames is None else frames)
        takes = self._takes(captions, seed, truncation, nearest, direction)
        if max(takes[0].texts) >= frames:
            raise ConfigError(f"A prompt is to change at frame {max(takes[0].texts)}, and the video has only {frames}.")
        return self._render.videos(takes, frames, loop)

    def stream(
        self,
        caption: Prompt,
        seed: int = 0,
        truncation: float = 1,
        nearest: bool = False,
        **direction: Unpack[Direction],
    ) -> Iterator[NDArray[np.uint8]]:
        """uint8 (height, width, 3) without end, in constant memory. It starts with the ordinary video's frames."""
        [take] = self._takes([caption], seed, truncation, nearest, direction)
        return self._render.stream(take)

    def from_vectors(
        self, vectors: ArrayLike, seed: Seeds = 0, frames: int | None = None, truncation: float = 1
    ) -> Clips:
        """Videos from (batch, width) vectors of the encoder that the data was prepared with."""
        projection = self._model.text.projection
        given, width = torch.tensor(np.asarray(vectors, np.float32)), len(projection.mean)
        if given.ndim != 2 or given.shape[1] != width or not given.isfinite().all():
            raise ConfigError(f"Vectors must be finite and of shape (batch, {width}); these are {tuple(given.shape)}.")
        return self(projection(given).numpy(), seed, frames, truncation)

    def _takes(
        self, captions: Prompts, seed: Seeds, truncation: float, nearest: bool, direction: Direction
    ) -> list[Take]:
        given: dict[str, Any] = {name: value for name, value in direction.items() if value is not None}
        if unknown := given.keys() - Direction.__optional_keys__:
            raise ConfigError(
                f"There is no keyword {min(unknown)!r}. A clip is directed by {', '.join(Direction.__annotations__)}."
            )
        if "blend" in given and not given.keys() & {"blend_prompt", "blend_seed"}:
            raise ConfigError("A blend needs a second prompt or a second seed to blend with.")
        if not isinstance(given.get("then", {}), Mapping):
            raise ConfigError("`then` takes a dictionary from frames to prompts, such as {8: 'a person waves'}.")
        truncation, blend = (
            checks.share(truncation, "The truncation"),
            checks.share(given.get("blend", 0.5), "The blend"),
        )

        def read(prompts: Prompts) -> torch.Tensor:
            return torch.from_numpy(self.encode(prompts, nearest))

        texts = read(captions)
        if "blend_prompt" in given:
            texts = torch.lerp(texts, read([given["blend_prompt"]]), blend)
        later = {
            checks.whole(frame, 1, MAX_SEED, "The frame of a change"): read([prompt])[0]
            for frame, prompt in given.get("then", {}).items()
        }
        seeds = checks.seed_of_each(seed, len(texts))
        motions, others = (
            checks.seed_of_each(given[name], len(texts)) if name in given else [None] * len(texts)
            for name in ("motion_seed", "blend_seed")
        )
        return [
            Take({0: text, **later}, own, truncation, motion, other, blend)
            for text, own, motion, other in zip(texts, seeds, motions, others, strict=True)
        ]

    def _text_of(self, prompt: str, nearest: bool) -> NDArray[np.float32]:
        if not (cleaned := clean_caption(prompt)):
            raise ConfigError(f"A caption is empty. Describe the video, as in {self.captions[0]!r}.")
        return self._read(cleaned, nearest).numpy()

    def _checked(self, row: object) -> NDArray[np.float32]:
        size = self._model.spec.text_size
        if (
            not isinstance(row, np.ndarray)
            or row.shape != (size,)
            or row.dtype.kind != "f"
            or not np.isfinite(row).all()
        ):
            raise ConfigError(f"Captions must be text, as in {self.captions[0]!r}, or rows of what `encode` gives.")
        return row.astype(np.float32)
