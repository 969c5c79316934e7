"""The clips that a run trains on: those of one or more datasets, less what is set aside for testing."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tivgan.base.errors import DataError
from tivgan.base.frame_size import FrameSize
from tivgan.shards.format.manifest import Manifest, caption_owners
from tivgan.shards.reading.dataset import Dataset, Window

_FOR_TESTING = {"val", "test", "held-out"}


class ClipSet:
    """Clips and captions are numbered anew. A caption that only clips set aside have is not among them."""

    def __init__(self, datasets: Iterable[Dataset], all_splits: bool = True, held_out: bool = False) -> None:
        """With `held_out`, these are the clips that would otherwise be set aside."""
        # In a fixed order, so that `--data A B` and `--data B A` are one run.
        self.datasets = datasets = sorted(datasets, key=lambda dataset: dataset.manifest.fingerprint)
        self.location = " and ".join(dataset.store.location for dataset in datasets)
        self.remote = any(dataset.store.remote for dataset in datasets)
        self.encoder = datasets[0].manifest.encoder
        _require_compatible(datasets)

        left_out = [set() for _ in datasets] if all_splits else _splits_to_leave_out(datasets, self.location)
        self.splits, self.set_aside = Counter[str](), Counter[str]()
        for dataset, names in zip(datasets, left_out, strict=True):
            for name, count in dataset.manifest.splits.items():
                (self.set_aside if (name in names) != held_out else self.splits)[name] += count
        self._held_out = held_out
        kept = [_clips_outside(dataset, names) != held_out for dataset, names in zip(datasets, left_out, strict=True)]
        self._clip_homes = _homes([np.flatnonzero(mask) for mask in kept])
        clips = np.concatenate([dataset.clips[mask] for dataset, mask in zip(datasets, kept, strict=True)])
        self.lengths = clips["frames"].astype(np.int64)
        self.first_frame = np.cumsum(self.lengths) - self.lengths
        self.caption_owners = caption_owners(clips)
        self._caption_bounds = np.concatenate([[0], np.cumsum(clips["captions"], dtype=np.int64)])
        self._number_captions(kept)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def fingerprint(self) -> str:
        parts = [dataset.manifest.fingerprint for dataset in self.datasets] + sorted(self.set_aside)
        if self._held_out:
            parts.append("held out")
        return parts[0] if len(parts) == 1 else hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    @property
    def fps(self) -> float:
        """Of the dataset that has the most clips."""
        return max((dataset.manifest for dataset in self.datasets), key=lambda manifest: manifest.clips).fps

    @property
    def sizes(self) -> list[FrameSize]:
        """At which every dataset can be read, largest first."""
        first, *others = (dataset.manifest.size.reductions() for dataset in self.datasets)
        return [size for size in first if all(size in sizes for sizes in others)]

    @cached_property
    def captions(self) -> list[str]:
        return [self.datasets[home].captions[row] for home, row in self._caption_homes.tolist()]

    def held_out(self) -> "ClipSet | None":
        """The clips that are set aside, if there are any."""
        return ClipSet(self.datasets, all_splits=False, held_out=True) if self.set_aside else None

    def source(self, clip: int) -> tuple[str, str]:
        """The clip's source, and the recording that it was cut from."""
        home, row = self._clip_homes[clip].tolist()
        source, recording, *_ = self.datasets[home].sources[row]
        return source, recording

    def captions_of(self, clip: int) -> list[int]:
        return self.clip_captions[self._caption_bounds[clip] : self._caption_bounds[clip + 1]].tolist()

    def vectors(self, captions: Sequence[int]) -> NDArray[np.float32]:
        """The encoder's, as (len(captions), width)."""
        homes, rows = self._caption_homes[list(captions)].T
        parts = [self.datasets[home].vectors(_runs(rows[homes == home])) for home in np.unique(homes)]
        return _in_asked_order(parts, homes)

    def read(self, windows: Sequence[Window], size: FrameSize) -> NDArray[np.uint8]:
        """The windows' frames end to end, as (frames, height, width, 3)."""
        homes, rows = self._clip_homes[[window.clip for window in windows]].T
        parts = []
        for home in np.unique(homes):
            own = [Window(int(rows[n]), windows[n].frames) for n in np.flatnonzero(homes == home).tolist()]
            parts.append(self.datasets[home].read(own, size))
        return _in_asked_order(parts, np.repeat(homes, [len(window.frames) for window in windows]))

    def _number_captions(self, kept: list[NDArray[np.bool_]]) -> None:
        """They keep a dataset's order, by hash. The same text in two datasets is one caption."""
        datasets = self.datasets
        links = [d.clip_captions[mask[caption_owners(d.clips)]] for d, mask in zip(datasets, kept, strict=True)]
        used = _homes([np.unique(rows) for rows in links])
        keys = used[:, 1]
        if len(datasets) > 1:
            texts = (datasets[home].captions[row] for home, row in used.tolist())
            keys = np.array([hashlib.sha256(text.encode()).digest() for text in texts])
        _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        self._caption_homes, self.caption_count = used[firsts], len(firsts)

        self.nearest_caption = np.full(self.caption_count, -1)  # -1 where it has none, or that one is set aside.
        renumbered = []
        for home, dataset in enumerate(datasets):
            own = used[:, 0] == home
            number_of = np.full(len(dataset.neighbours) + 1, -1)  # The last entry answers for -1.
            number_of[used[own, 1]] = numbers[own]
            self.nearest_caption[numbers[own]] = number_of[dataset.neighbours["caption"][used[own, 1]]]
            renumbered.append(number_of[links[home]])
        self.clip_captions = np.concatenate(renumbered)  # Each clip's captions, end to end.


def _require_compatible(datasets: Sequence[Dataset]) -> None:
    first, seen = datasets[0], set()
    for dataset in datasets:
        one, other = first.manifest.encoder, dataset.manifest.encoder
        if dataset.manifest.fingerprint in seen:
            raise DataError(f"The clips of {dataset.store.location} are named twice in --data.")
        seen.add(dataset.manifest.fingerprint)
        precomputed = one.name is None and other.name is None
        if dataset is first or one.identity == other.identity:
            continue
        if not precomputed or first.vectors([range(1)]).shape != dataset.vectors([range(1)]).shape:
            raise DataError(
                f"{first.store.location} and {dataset.store.location} were prepared with different text encoders, "
                "so their captions cannot be compared. Prepare both with the same --encoder."
            )


def _splits_to_leave_out(datasets: Sequence[Dataset], location: str) -> list[set[str]]:
    manifests = [dataset.manifest for dataset in datasets]
    left_out = [_set_aside(manifest) for manifest in manifests]
    if any(m.clips > sum(m.splits[name] for name in names) for m, names in zip(manifests, left_out, strict=True)):
        return left_out
    names = sorted(set().union(*left_out))
    if len(names) > 1:
        raise DataError(
            f"Every clip of {location} is set aside for testing ({', '.join(names)}). "
            "Pass --splits all to train on them, or prepare one split with --split."
        )
    return [set() for _ in datasets]  # Whoever prepares one split alone and trains on it has chosen it.


def _set_aside(manifest: Manifest) -> set[str]:
    names = set(manifest.splits)
    if manifest.layout == "kth":  # Its split by person is for recognising actions, and would leave a third to train on.
        return names & {"held-out"}
    if "train" in names:
        return {name for name in names if not name.startswith("train")}
    return names & _FOR_TESTING


def _clips_outside(dataset: Dataset, splits: set[str]) -> NDArray[np.bool_]:
    if not splits:
        return np.ones(len(dataset), bool)
    return np.array([source[2] not in splits for source in dataset.sources])


def _homes(rows_by_dataset: Sequence[NDArray[np.int64]]) -> NDArray[np.int64]:
    """(n, 2): a dataset's number, and a row of it."""
    return np.concatenate([np.stack([np.full_like(rows, n), rows], 1) for n, rows in enumerate(rows_by_dataset)])


def _runs(rows: NDArray[np.int64]) -> Iterator[range]:
    """Consecutive rows together, since each range of a large table is one request."""
    return (range(run[0], run[-1] + 1) for run in np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1))


def _in_asked_order(parts: list[NDArray], homes: NDArray[np.int64]) -> NDArray:
    """`parts` hold the rows of one dataset after another."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts)[np.argsort(np.argsort(homes, kind="stable"))]
