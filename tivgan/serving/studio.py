"""What the page shows: a model's clips and, for a run, how its training goes. It follows the newest checkpoint."""

import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from tivgan.base.errors import ConfigError, TivganError
from tivgan.base.wording import clean_caption
from tivgan.formats.run_folder import RunFolder
from tivgan.formats.scores import main_history
from tivgan.inference.media import encode_videos
from tivgan.inference.pipeline import Pipeline
from tivgan.inference.provenance import provenance
from tivgan.inference.saved_model import SavedModel, load_model
from tivgan.trainer.storage.ownership import read_options
from tivgan.trainer.storage.status import read_status

CLIPS = 4
MAX_FRAMES = 128
_MAX_PROMPT = 500
_KEPT_PROMPTS = 1024
_HEADLINES = ("video_kernel_distance", "frame_kernel_distance", "caption_accuracy", "diversity")
_SCORES_SHOWN = 12

Prompt = Annotated[str, Field(max_length=_MAX_PROMPT)]
Seed = Annotated[int, Field(ge=0, le=10**9)]


class Order(BaseModel):
    """One request for clips. Its bounds are all that a visitor can make the server do."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    prompt: Prompt
    seed: Seed = 0
    truncation: float = 1
    frames: Annotated[int, Field(ge=1, le=MAX_FRAMES)] | None = None
    loop: bool = False
    blend_prompt: Prompt | None = None
    blend_seed: Seed | None = None
    blend: float | None = None
    format: Literal["webp", "mp4", "gif"] = "webp"


class Reading(NamedTuple):
    text: NDArray[np.float32]
    caption: str | None  # The training caption that it stands for, if it is one.


class Reader:
    """Prompts, each read once. Its networks are large, so it is kept for all the checkpoints of a run."""

    def __init__(self, model: SavedModel) -> None:
        self.text, self._pipeline = model.text, Pipeline(model)
        self._captions = {
            row.tobytes(): name for name, row in zip(self.text.captions, self.text.projected.numpy(), strict=True)
        }
        self._known = set(self.text.captions)
        self.read = lru_cache(_KEPT_PROMPTS)(self._read)

    def knows(self, prompt: str) -> bool:
        """Whether reading it takes no time."""
        return clean_caption(prompt) in self._known

    def _read(self, prompt: str) -> Reading:
        [text] = self._pipeline.encode(prompt)
        return Reading(text, clean_caption(prompt) if self.knows(prompt) else self._captions.get(text.tobytes()))


class Loaded(NamedTuple):
    model: SavedModel
    pipeline: Pipeline
    reader: Reader
    sha256: str

    def draw(self, order: Order, text: NDArray[np.float32], other: NDArray[np.float32] | None) -> bytes:
        direction = order.model_dump(include={"loop", "blend_prompt", "blend_seed", "blend"}, exclude_defaults=True)
        keywords: dict[str, Any] = direction | {"blend_prompt": other}
        videos = self.pipeline([text] * CLIPS, order.seed, order.frames, order.truncation, **keywords)
        comment = provenance(self.sha256, [order.prompt] * CLIPS, order.seed, order.truncation, direction)
        return encode_videos(videos, f".{order.format}", self.pipeline.fps, comment)


class Studio:
    def __init__(self, location: str, revision: str | None = None) -> None:
        self._location, self._run, self._updating = location, RunFolder(Path(location)), threading.Lock()
        self._is_run = bool(self._run.checkpoints() or (Path(location).is_dir() and read_options(self._run)))
        self._newest = self._newest_checkpoint()
        self._loaded: Loaded | None = None
        if self._newest or not self._is_run:
            self._take(load_model(location, revision=revision))

    @property
    def loaded(self) -> Loaded:
        if self._loaded is None:
            raise ConfigError("The run has not saved a checkpoint yet. Clips will play as soon as it has.")
        return self._loaded

    def state(self) -> dict[str, Any]:
        """Loads a newer checkpoint first, if there is one."""
        with self._updating, suppress(TivganError, OSError):  # The last sound model goes on serving.
            if (newest := self._newest_checkpoint()) not in (None, self._newest):
                self._newest = newest
                self._take(load_model(self._location))
        loaded, sample = self._loaded, self.newest_sample()
        status = read_status(self._run) if self._is_run else None
        return {
            "name": Path(self._location).resolve().name,
            "model": loaded and loaded.sha256,
            "iteration": loaded and loaded.model.header.iteration,
            "frames": loaded and loaded.pipeline.frames,
            "status": status and status.model_dump(include={"state", "iteration", "seconds_left"}),
            "sample": sample and sample.stem,
            "scores": self._scores() if self._is_run else [],
        }

    def newest_sample(self) -> Path | None:
        files = self._run.samples.glob("[0-9]*-step[0-9].gif") if self._is_run else ()
        return max((path for path in files if not path.is_symlink()), default=None)

    def _scores(self) -> list[dict[str, Any]]:
        return [
            {"iteration": scored.iteration, "frames": scored.frames, "protocol": scored.protocol}
            | {name: scored.facts["scores"].get(name) for name in _HEADLINES}
            for scored in main_history(self._run)[-_SCORES_SHOWN:]
        ]

    def _newest_checkpoint(self) -> tuple[Path, int] | None:
        paths = list(self._run.checkpoints().values())
        return (paths[-1], paths[-1].stat().st_mtime_ns) if paths else None

    def _take(self, model: SavedModel) -> None:
        reader = self._loaded and self._loaded.reader
        if not (
            reader
            and reader.text.captions == model.text.captions
            and torch.equal(reader.text.projected, model.text.projected)
        ):
            reader = Reader(model)
        self._loaded = Loaded(model, Pipeline(model), reader, model.sha256())
