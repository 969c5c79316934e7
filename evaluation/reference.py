"""The real windows that a model is compared with, and those that the judges learn from."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tivgan.base.errors import DataError
from tivgan.base.frame_size import FrameSize
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.sampler import Sample, Sampler, frames_of, window_span
from tivgan.trainer.data import require_size
from tivgan.trainer.settings.config import MAX_EVALUATED

log = logging.getLogger(__name__)

_FEWEST_HELD_OUT = 2
_CHOICE = 8  # Windows that are drawn for each that a wide draw keeps.


class Shape(NamedTuple):
    """Of the windows that are scored, and how training drew its own."""

    size: FrameSize
    frames: int
    stride: int = 1
    balance: bool = False


class Data(NamedTuple):
    reference: ClipSet
    training: ClipSet | None  # None where it cannot be found.

    @classmethod
    def of_training(cls, clips: ClipSet, frames: int, stride: int) -> Self:
        """The reference is the part that was set aside, if that is enough to score against."""
        held_out, span = clips.held_out(), window_span(frames, stride)
        if held_out and (held_out.lengths >= span).sum() < _FEWEST_HELD_OUT:
            log.warning(
                "Under %d of the clips that are set aside have %d frames, so scores are against the training clips.",
                *(_FEWEST_HELD_OUT, span),
            )
            held_out = None
        return cls(held_out or clips, clips)

    @property
    def trained_on(self) -> bool:
        return self.training is self.reference


@dataclass(frozen=True)
class Draw:
    """Windows that are drawn as training draws them, each independently of the others."""

    clips: ClipSet
    shape: Shape
    samples: list[Sample]
    key: list[Any]  # All that decides them.

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def recordings(self) -> list[str]:
        return [self.clips.source(sample.window.clip)[1] for sample in self.samples]

    def read(self, rows: range) -> tuple[Tensor, Tensor]:
        """The windows, and their partners' frames."""
        samples = self.samples[rows.start : rows.stop]
        videos, partners = frames_of(samples, partial(self.clips.read, size=self.shape.size))
        return torch.from_numpy(videos), torch.from_numpy(partners)


def draw(clips: ClipSet, shape: Shape, seed: int, places: range) -> Draw:
    """Draws at other `places` are independent of this one."""
    require_size(clips, shape.size)
    if clips.lengths.max() < (span := window_span(shape.frames, shape.stride)):
        raise DataError(f"No clip of {clips.location} has the {span} frames that one window needs.")
    sampler = Sampler(clips, shape.frames, seed=seed, batch_size=1, stride=shape.stride, balance=shape.balance)
    key = [clips.fingerprint, str(shape.size), *shape[1:], seed, places.start, places.stop]
    return Draw(clips, shape, sampler.independent(places), key)


def draw_widely(clips: ClipSet, shape: Shape, seed: int, count: int) -> Draw:
    """For a judge to learn from: no recording has a second window with one caption until the others have a first."""
    start = 2 * MAX_EVALUATED  # Beyond any that are scored.
    many, seen = draw(clips, shape, seed, range(start, start + _CHOICE * count)), Counter[tuple[str, int]]()
    repeats = []
    for kind in zip(many.recordings, (sample.caption for sample in many.samples), strict=True):
        repeats.append(seen[kind])
        seen[kind] += 1
    chosen = np.argsort(repeats, kind="stable")[:count].tolist()
    return Draw(clips, shape, [many.samples[row] for row in chosen], [*many.key, count])


def described(clips: ClipSet) -> dict[str, Any]:
    """For the protocol."""
    return {
        "fingerprint": clips.fingerprint,
        "splits": dict(clips.splits),
        "clips": len(clips),
        "fit": ", ".join(sorted({part.manifest.fit for part in clips.datasets})),
        "fps": clips.fps,
    }


def numbered(names: Sequence[str]) -> Tensor:
    """Equal names get equal numbers, from 0."""
    return torch.from_numpy(np.unique(names, return_inverse=True)[1])
