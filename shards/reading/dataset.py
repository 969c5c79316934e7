"""A prepared dataset, read through its index."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tivgan.base.errors import DataError
from tivgan.base.frame_size import FrameSize
from tivgan.shards.format.jpeg import decode_frame
from tivgan.shards.format.manifest import MANIFEST, parse_manifest
from tivgan.shards.format.origins import Findings, Origins
from tivgan.shards.format.source import Skipped
from tivgan.shards.reading.remote_store import RemoteStore
from tivgan.shards.reading.store import FolderStore, Span, Store
from tivgan.shards.reading.tables import Table, changed, read_array, read_whole

_VERIFY_BYTES = 32 * 2**20


class Window(NamedTuple):
    clip: int
    frames: range


@dataclass(frozen=True)
class Clip:
    frames: NDArray[np.uint8]  # (time, height, width, 3)
    captions: tuple[str, ...]
    source: str
    fps: float
    split: str | None

    @property
    def caption(self) -> str:
        return self.captions[0]


class Dataset:
    """Opening one checks that every file is there at its full size. Every frame read is checked against its CRC."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        store: Store = RemoteStore(str(location)) if "://" in str(location) else FolderStore(Path(location))
        self.store = store
        [size] = store.sizes([MANIFEST])
        if size is None:
            raise DataError(
                f"{store.location} has no {MANIFEST}, so it is not a prepared dataset. "
                "Make one with `tivgan prepare SOURCE --out DATA`; if that was interrupted, run it again."
            )
        self.manifest = parse_manifest(store.read([Span(MANIFEST, 0, size)])[0], store.location)
        self._files = {file.name: file for file in (*self.manifest.shards, *self.manifest.tables)}
        for file, found in zip(self._files.values(), store.sizes(list(self._files)), strict=True):
            if found != file.bytes:
                state = "is missing" if found is None else f"has {found:,} bytes instead of {file.bytes:,}"
                raise DataError(f"{store.location}/{file.name} {state}. Copy or prepare it again.")

        self.clips = self._array("clips")
        self.neighbours = self._array("neighbours")
        self.clip_captions = self._array("clip_captions").astype(np.int64)  # Each clip's captions, end to end.
        self.lengths = self.clips["frames"].astype(np.int64)
        self.first_frame = np.cumsum(self.lengths) - self.lengths
        self._caption_bounds = np.concatenate([[0], np.cumsum(self.clips["captions"], dtype=np.int64)])
        self._frames = Table(store, self._files["index/frames.npy"])
        self._vectors = Table(store, self._files["index/vectors.npy"])

    def __len__(self) -> int:
        return len(self.clips)

    def __iter__(self) -> Iterator[Clip]:
        return (self[number] for number in range(len(self)))

    def __getitem__(self, number: int) -> Clip:
        number = range(len(self))[number]
        frames = self.read([Window(number, range(self.lengths[number]))], self.manifest.size)
        captions = tuple(self.captions[caption] for caption in self.captions_of(number))
        source, _, split = self.sources[number]
        return Clip(frames, captions, source, float(self.clips["fps"][number]), split)

    @cached_property
    def captions(self) -> list[str]:
        return self._json("captions")

    @cached_property
    def sources(self) -> list[tuple[str, str, str | None]]:
        """Each clip's source, the recording that it was cut from, and its split."""
        return self._json("sources")

    @property
    def skipped(self) -> list[Skipped]:
        return [Skipped(*entry) for entry in self._json("skipped")]

    @cached_property
    def origins(self) -> Origins | None:
        """None for format version 1."""
        return self._record("origins", Origins)

    @property
    def findings(self) -> Findings | None:
        """None for format version 1."""
        return self._record("findings", Findings)

    @cached_property
    def signatures(self) -> NDArray[np.uint8]:
        """A few colours of each clip, for finding duplicates. Format version 1 has none."""
        return self._array("signatures")

    def frame_rows(self, clip: int) -> NDArray[np.void]:
        first = int(self.first_frame[clip])
        return self._frames.rows([range(first, first + int(self.lengths[clip]))])[0]

    def caption_counts(self) -> dict[str, int]:
        """Clips by caption, the most common first."""
        counts = zip(self.captions, np.bincount(self.clip_captions).tolist(), strict=True)
        return dict(sorted(counts, key=lambda item: (-item[1], item[0])))

    def captions_of(self, clip: int) -> list[int]:
        return self.clip_captions[self._caption_bounds[clip] : self._caption_bounds[clip + 1]].tolist()

    def vectors(self, captions: Iterable[range]) -> NDArray[np.float32]:
        """The encoder's vectors for some runs of captions, end to end."""
        return np.concatenate(self._vectors.rows(captions))

    def read(self, windows: Sequence[Window], size: FrameSize) -> NDArray[np.uint8]:
        """The windows' frames end to end, as (frames, height, width, 3), at one ranged read a window."""
        firsts = (int(self.first_frame[clip]) for clip, _ in windows)
        covered = [range(at + frames[0], at + frames[-1] + 1) for at, (_, frames) in zip(firsts, windows, strict=True)]
        tables = [rows.tolist() for rows in self._frames.rows(covered)]
        spans = []
        for (clip, _), rows in zip(windows, tables, strict=True):
            shard, offset, *_ = self.clips[clip].tolist()
            spans.append(Span(self.manifest.shards[shard].name, offset + rows[0][0], offset + sum(rows[-1][:2])))
        pictures = np.empty((sum(len(window.frames) for window in windows), *size.shape, 3), np.uint8)
        places = iter(pictures)
        for window, rows, span, data in zip(windows, tables, spans, self.store.read(spans), strict=True):
            for start, length, checksum in rows[:: window.frames.step]:
                jpeg = data[start - rows[0][0] : start - rows[0][0] + length]
                if zlib.crc32(jpeg) != checksum:
                    raise changed(self.store, span.name)
                decode_frame(jpeg, next(places))
        return pictures

    def verify(self) -> None:
        """Check every byte of every file."""
        for file in self._files.values():
            digest = hashlib.sha256()
            for start in range(0, file.bytes, _VERIFY_BYTES):
                digest.update(self.store.read([Span(file.name, start, min(start + _VERIFY_BYTES, file.bytes))])[0])
            if digest.hexdigest() != file.sha256:
                raise changed(self.store, file.name)

    def _array(self, name: str) -> NDArray[Any]:
        return read_array(self.store, self._files[f"index/{name}.npy"])

    def _record[Record: (Origins, Findings)](self, name: str, kind: type[Record]) -> Record | None:
        if (file := self._files.get(f"index/{name}.json")) is None:
            return None
        try:
            return kind.model_validate_json(read_whole(self.store, file))
        except ValueError as error:
            raise changed(self.store, file.name) from error

    def _json(self, name: str) -> Any:
        return json.loads(read_whole(self.store, self._files[f"index/{name}.json"]))


def open_clips(location: str | os.PathLike[str]) -> Dataset:
    """The clips of a prepared dataset: iterate over them, index them, or take their `len`."""
    return Dataset(location)
