"""Transcode sources in worker processes, and hand the results back in the sources' order."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from pathlib import Path

from tivgan.shards.format.settings import FrameSettings
from tivgan.shards.format.source import Source
from tivgan.shards.writing.transcode import Transcoded, transcode, unreadable

Job = list[tuple[Source, Path]]

# Small files travel together, since handing a job over costs about as much as decoding one.
_JOB_SOURCES = 32
_JOB_BYTES = 2**17
_JOBS_AHEAD = 48  # A worker. Enough to keep them busy while the encoder loads, or behind one long video.
_READERS = 8


class Decoders:
    """They start at once, and run ahead of what is asked for. With no workers, this process decodes."""

    def __init__(
        self, sources: Sequence[Source], settings: FrameSettings, with_stills: bool, spools: Path, workers: int
    ) -> None:
        self._jobs, self._how, self._workers = _jobs(sources, spools), (settings, with_stills), workers
        self._pending: deque[tuple[Job, Future[list[Transcoded]]]] = deque()
        if workers:
            self._pool = _pool(workers)
            self._fill()

    def __iter__(self) -> Iterator[Transcoded]:
        while self._pending:
            job, future = self._pending.popleft()
            try:
                results = future.result()
            except BrokenProcessPool:
                results = self._recover(job)
            self._fill()
            yield from results
        for job in self._jobs:
            yield from _run(job, *self._how)

    def close(self) -> None:
        if self._workers:
            self._pool.shutdown(cancel_futures=True)

    def _fill(self) -> None:
        for job in islice(self._jobs, _JOBS_AHEAD * self._workers - len(self._pending)):
            self._pending.append((job, self._submit(job)))

    def _submit(self, job: Job) -> Future[list[Transcoded]]:
        try:
            return self._pool.submit(_run, job, *self._how)
        except BrokenProcessPool as error:  # Dealt with when the first job that it hit has its turn.
            failed: Future[list[Transcoded]] = Future()
            failed.set_exception(error)
            return failed

    def _recover(self, job: Job) -> list[Transcoded]:
        """A worker has died. Only a source that kills one while nothing else runs is to blame."""
        self._pool.shutdown()
        results = []
        for source, spool in job:
            alone = in_own_process(_run, [(source, spool)], *self._how)
            results += alone or [unreadable(source, "its decoder crashed or ran out of memory", spool)]
        self._pool = _pool(self._workers)
        self._pending = deque((job, self._submit(job) if old.exception() else old) for job, old in self._pending)
        return results


def in_own_process[T](function: Callable[..., T], *arguments: object) -> T | None:
    """None if the process dies."""
    with _pool(1) as pool:
        try:
            return pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            return None


def digests_of(sources: Sequence[Source]) -> list[str]:
    """Reads every byte of them, several files at a time."""
    with ThreadPoolExecutor(_READERS) as pool:
        return list(pool.map(Source.digest, sources))


def _pool(workers: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _serve_parent)


def _jobs(sources: Sequence[Source], spools: Path) -> Iterator[Job]:
    job: Job = []
    for number, source in enumerate(sources):
        job.append((source, spools / str(number)))
        if len(job) == _JOB_SOURCES or sum(source.size for source, _ in job) >= _JOB_BYTES:
            yield job
            job = []
    if job:
        yield job


def _run(job: Job, settings: FrameSettings, with_stills: bool) -> list[Transcoded]:
    return [transcode(source, settings, spool, with_stills) for source, spool in job]


def _serve_parent() -> None:
    """End quietly on Ctrl-C, and with the parent however it ends: a pool's workers would otherwise wait for ever."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
