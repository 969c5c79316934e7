"""Batches of uint8 frames and caption vectors, read ahead of the trainer."""

import signal
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tivgan.base.errors import DataError, TivganError
from tivgan.base.frame_size import FrameSize
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Window
from tivgan.shards.reading.sampler import Sampler, frames_of, some_frames_of

# A dataset that decodes to no more than this is decoded once and kept, and then needs no workers.
KEEP_DECODED_UP_TO = 256 * 2**20


class Request(NamedTuple):
    iteration: int
    frames: int
    places: range  # Within the global batch.
    only: NDArray[np.int64] | None = None  # See `some_frames_of`. None asks for whole windows.


class Batch(NamedTuple):
    video: Tensor  # uint8 (batch, time, height, width, 3)
    frame: Tensor  # (batch,): the frame that the image discriminator sees
    partner: Tensor  # uint8 (batch, height, width, 3): a frame of another clip with the same caption
    vector: Tensor  # (batch, width): the caption's, as the encoder gave it
    wrong_vector: Tensor  # (batch, width)
    has_wrong: Tensor  # bool (batch,)
    picture: Tensor | None = None  # That `frame`, where `video` has only the frames that were asked for.


class Batches(torch.utils.data.Dataset):
    def __init__(self, dataset: ClipSet, size: FrameSize, sampler_for: Callable[[int], Sampler]) -> None:
        self._dataset, self._size, self._sampler_for = dataset, size, sampler_for
        self._sampler: Sampler | None = None
        self.kept: NDArray[np.uint8] | None = None
        if dataset.lengths.sum() * size.pixels * 3 <= KEEP_DECODED_UP_TO:
            self.kept = dataset.read([Window(clip, range(n)) for clip, n in enumerate(dataset.lengths)], size)

    def __getitem__(self, request: Request) -> Batch | TivganError:
        try:
            return self._load(request)
        except TivganError as error:
            return error  # Raised in a worker, it would reach the user wrapped in a traceback.

    def _load(self, request: Request) -> Batch:
        if self._sampler is None or self._sampler.frames != request.frames:
            self._sampler = self._sampler_for(request.frames)
        samples = self._sampler(request.iteration, request.places)
        if request.only is None:
            picture, (video, partner) = None, frames_of(samples, self._read)
        else:
            video, picture, partner = some_frames_of(samples, request.only, self._read)
        captions = [sample.caption for sample in samples]
        captions += [sample.caption if sample.wrong_caption is None else sample.wrong_caption for sample in samples]
        vector, wrong_vector = np.split(self._dataset.vectors(captions), 2)
        arrays = (
            video,
            np.array([sample.frame for sample in samples]),
            partner,
            vector,
            wrong_vector,
            # Two spellings that the encoder reads alike, as an uncased one does "Run" and "run", are one caption.
            np.abs(vector - wrong_vector).max(1) > 1e-4 * np.abs(vector).max(1),
        )
        batch = Batch(*map(torch.from_numpy, arrays))
        return batch if picture is None else batch._replace(picture=torch.from_numpy(picture))

    def _read(self, windows: Sequence[Window]) -> NDArray[np.uint8]:
        if self.kept is None:
            return self._dataset.read(windows, self._size)
        firsts = self._dataset.first_frame[[window.clip for window in windows]].tolist()
        return self.kept[[first + n for first, window in zip(firsts, windows, strict=True) for n in window.frames]]


def load(batches: Batches, requests: Iterable[Request], workers: int, pin: bool) -> Generator[Batch]:
    """One batch a request, in order."""
    workers = workers if batches.kept is None else 0
    with warnings.catch_warnings():  # Workers that wait for a network may well outnumber the cores.
        warnings.filterwarnings("ignore", "This DataLoader will create")
        loader = torch.utils.data.DataLoader(
            batches,
            batch_size=None,
            sampler=requests,
            collate_fn=_unchanged,
            num_workers=workers,
            # Not a fork server: its workers would not notice that the trainer has been killed.
            multiprocessing_context=("fork" if sys.platform == "linux" else "spawn") if workers else None,
            pin_memory=pin,
            worker_init_fn=_leave_signals_to_the_trainer,
            generator=torch.Generator(),  # Or it would draw from the global one.
        )
        stream = iter(loader)
    with closing(_from_workers(stream) if workers else (batch for batch in stream)) as loaded:
        for batch in loaded:
            if isinstance(batch, TivganError):
                raise DataError(str(batch))
            yield batch


def _from_workers(stream: Any) -> Generator[Batch | TivganError]:
    """Taking a batch over needs an answer from its busy worker, so a thread does that one batch ahead."""
    try:
        with ThreadPoolExecutor(1, "loader") as thread:
            coming = thread.submit(next, stream, None)
            while (batch := coming.result()) is not None:
                coming = thread.submit(next, stream, None)
                yield batch
    finally:
        stream._shutdown_workers()  # They ignore the SIGTERM with which Python would end them at exit.


def _unchanged(batch: Any) -> Any:
    return batch


def _leave_signals_to_the_trainer(_: int) -> None:
    """SLURM and the terminal signal every process of a job, and the trainer still needs batches while it stops."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
