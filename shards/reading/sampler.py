"""Which clips, windows and captions an iteration trains on: a pure function of the seed and the counters."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tivgan.base.randomness import Purpose, below, permutation, uniform
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Window


class Sample(NamedTuple):
    window: Window
    caption: int
    wrong_caption: int | None  # None where the clip has every caption there is.
    frame: int  # The paper's k: which frame of the window, real or fake, the image discriminator sees.
    partner: Window  # One frame of another clip with this caption, for independent samples pairing.


class _Groups:
    """For each key, the values that it was listed with, in order."""

    def __init__(self, keys: NDArray[np.int64], values: NDArray[np.int64], count: int) -> None:
        self._values = values[np.argsort(keys, kind="stable")]
        self.sizes = np.bincount(keys, minlength=count)
        self._ends = np.cumsum(self.sizes)

    def __getitem__(self, key: int) -> NDArray[np.int64]:
        return self._values[self._ends[key] - self.sizes[key] : self._ends[key]]


class Sampler:
    """Samples for one length of window. Clips that are too short for it are left out."""

    def __init__(
        self, dataset: ClipSet, frames: int, *, seed: int, batch_size: int, stride: int, balance: bool
    ) -> None:
        self._dataset, self._seed, self._batch_size = dataset, seed, batch_size
        self.frames, self._stride, self._span = frames, stride, window_span(frames, stride)
        captions, self._caption_count = dataset.clip_captions, dataset.caption_count
        clips = dataset.caption_owners
        self._clips_by_caption = _Groups(captions, clips, self._caption_count)
        fits = dataset.lengths >= self._span
        self._balanced = _Groups(captions[fits[clips]], clips[fits[clips]], self._caption_count) if balance else None
        # An epoch passes once over the clips or, when balancing, once over the captions.
        self._items = np.flatnonzero(self._balanced.sizes if self._balanced else fits)
        self._epoch, self._order = -1, self._items

    def __call__(self, iteration: int, places: range) -> list[Sample]:
        draws = uniform(self._seed, Purpose.CLIP, iteration, places, 6)
        first = iteration * self._batch_size
        return [
            self._sample(self._item(first + place), *row) for place, row in zip(places, draws.tolist(), strict=True)
        ]

    def independent(self, places: range) -> list[Sample]:
        """From the same distribution, but with no epochs: statistics assume that one draw says nothing of the next."""
        draws = uniform(self._seed, Purpose.REFERENCE, 0, places, 7)
        return [self._sample(int(self._items[below(item, len(self._items))]), *row) for item, *row in draws.tolist()]

    def _item(self, position: int) -> int:
        epoch, place = divmod(position, len(self._items))
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = self._items[permutation(self._seed, Purpose.ORDER, epoch, len(self._items))]
        return int(self._order[place])

    def _sample(self, item: int, pick: float, start: float, frame: float, wrong: float, *partner: float) -> Sample:
        if self._balanced:
            clips = self._balanced[item]
            clip, caption = int(clips[below(pick, len(clips))]), item
        else:
            own = self._dataset.captions_of(item)
            clip, caption = item, own[below(pick, len(own))]
        first = below(start, self._dataset.lengths[clip] - self._span + 1)
        return Sample(
            Window(clip, range(first, first + self._span, self._stride)),
            caption,
            _draw_excluding(wrong, self._caption_count, sorted(self._dataset.captions_of(clip))),
            below(frame, self.frames),
            self._partner(clip, caption, *partner),
        )

    def _partner(self, clip: int, caption: int, pick: float, frame: float) -> Window:
        """Never the clip itself, unless it is the only one: two frames of one clip would reward collapse."""
        partner = self._other_clip(clip, caption, pick)
        if partner is None and (nearby := int(self._dataset.nearest_caption[caption])) >= 0:
            partner = self._other_clip(clip, nearby, pick)
        if partner is None:
            partner = _draw_excluding(pick, len(self._dataset), [clip]) or 0
        first = below(frame, self._dataset.lengths[partner])
        return Window(partner, range(first, first + 1))

    def _other_clip(self, clip: int, caption: int, pick: float) -> int | None:
        clips = self._clips_by_caption[caption]
        at = int(clips.searchsorted(clip))
        choice = _draw_excluding(pick, len(clips), [at] if at < len(clips) and clips[at] == clip else [])
        return None if choice is None else int(clips[choice])


def frames_of(
    samples: Sequence[Sample], read: Callable[[Sequence[Window]], NDArray[np.uint8]]
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The samples' windows as (samples, time, height, width, 3), and their partners' frames, from one read."""
    frames = read([sample.window for sample in samples] + [sample.partner for sample in samples])
    return frames[: -len(samples)].reshape(len(samples), -1, *frames.shape[1:]), frames[-len(samples) :]


def some_frames_of(
    samples: Sequence[Sample], only: NDArray[np.int64], read: Callable[[Sequence[Window]], NDArray[np.uint8]]
) -> tuple[NDArray[np.uint8], NDArray[np.uint8], NDArray[np.uint8]]:
    """Of each window, the two or more evenly spaced frames in its row of `only`; its frame k; and its partner."""
    spaced, pictures = [], []
    for sample, row in zip(samples, only.tolist(), strict=True):
        clip, numbers = sample.window
        spaced.append(Window(clip, numbers[row[0] : row[-1] + 1 : row[1] - row[0]]))
        pictures.append(Window(clip, numbers[sample.frame : sample.frame + 1]))
    frames = read(spaced + pictures + [sample.partner for sample in samples])
    seen, picture, partner = np.split(frames, [only.size, only.size + len(samples)])
    return seen.reshape(*only.shape, *frames.shape[1:]), picture, partner


def window_span(frames: int, stride: int) -> int:
    """How many frames of a clip a window reaches across."""
    return (frames - 1) * stride + 1


def _draw_excluding(draw: float, count: int, excluded: list[int]) -> int | None:
    """A uniform choice from range(count) that is not in `excluded`, which is sorted."""
    if count == len(excluded):
        return None
    choice = below(draw, count - len(excluded))
    for number in excluded:
        choice += choice >= number
    return choice
