"""Drives the loop for one launch: writes metrics and checkpoints, and decides when to stop."""

import logging
import time
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace

from tivgan.formats.run_folder import RunFolder
from tivgan.trainer.loop import Result, Trainer
from tivgan.trainer.storage.metrics import MetricsFile
from tivgan.trainer.storage.saver import Saver
from tivgan.trainer.watching import faults
from tivgan.trainer.watching.stopping import Stop

log = logging.getLogger(__name__)


def recorded(trainer: Trainer) -> Generator[Result]:
    """The trainer's iterations, up to the end of the run or a stop. When it ends, the last state is on disk."""
    job = trainer.job
    launch, first, lock = job.launch, job.start.iteration, job.lock
    run = RunFolder(launch.out)
    with ExitStack() as stack:
        saver = rows = None
        if lock:
            saver = stack.enter_context(closing(Saver(run, lock, launch.keep_checkpoints, first)))
            rows = _Rows(MetricsFile(run.metrics, first), job.experiment.batch_size)
        skips_in_a_row, saved_at = 0, 0.0

        for result in stack.enter_context(closing(trainer.iterations())):
            if lock:
                lock.require()
            progress = result.progress
            if progress.iteration - first == launch.stop_after and not result.stop:
                result = replace(result, stop=Stop.STOP_AFTER)
            must_save = progress.ends_step or result.stop is not None
            if rows:
                due = must_save or progress.iteration % launch.log_every == 0
                result = replace(result, row=rows.add(result, write=due))

            skips_in_a_row = skips_in_a_row + 1 if result.not_finite else 0
            if result.not_finite:
                log.warning("Iteration %d skipped an update: %s is not finite.", progress.iteration, result.not_finite)
                if skips_in_a_row >= (2 if progress.done else faults.MAX_SKIPS_IN_A_ROW):
                    raise faults.diverged(result.not_finite, progress.iteration, skips_in_a_row)

            # While updates are being skipped, routine saves would only push the sound checkpoints out.
            overdue = result.clock - saved_at >= 60 * launch.checkpoint_minutes
            scored = launch.evaluate_every and progress.iteration % launch.evaluate_every == 0  # It may be the best.
            routine = overdue or scored or progress.iteration % launch.checkpoint_every == 0
            if must_save or (routine and not skips_in_a_row):
                live, saved_at = trainer.checkpoint(), result.clock
                if saver:
                    saver.save(live)
                del live
            elif saver:
                saver.check()

            yield result
            if result.stop:
                break


class _Rows:
    """Losses are those of the row's own iteration. Speeds are over all iterations since the row before."""

    def __init__(self, file: MetricsFile, batch_size: int) -> None:
        self._file, self._batch_size = file, batch_size
        self._restart()

    def add(self, result: Result, write: bool) -> dict[str, float] | None:
        self._count += 1
        self._skipped += result.not_finite is not None
        self._waited += result.data_seconds
        if not write:
            return None
        elapsed = time.monotonic() - self._since
        row = {
            "iteration": result.progress.iteration,
            "step": result.progress.step,
            "frames": result.progress.frames,
            **result.losses,
            "skipped": self._skipped,
            "clips_per_second": round(self._count * self._batch_size / elapsed, 3),
            "data_wait": round(self._waited / elapsed, 4),
        }
        self._file.append(row)
        self._restart()
        return row

    def _restart(self) -> None:
        self._since, self._count, self._skipped, self._waited = time.monotonic(), 0, 0, 0.0
