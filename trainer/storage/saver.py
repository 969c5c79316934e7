"""Saves checkpoints behind the training loop, and removes the ones that are no longer wanted."""

import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from tivgan.base.errors import TivganError, TrainingError
from tivgan.base.locks import Lock
from tivgan.formats.checkpoint import Checkpoint, write_checkpoint
from tivgan.formats.header import read_header
from tivgan.formats.run_folder import RunFolder
from tivgan.formats.scores import best_kept
from tivgan.formats.tensors import snapshot


class Saver:
    """The loop waits for one copy to host memory. At most one write is in flight."""

    def __init__(self, run: RunFolder, lock: Lock, keep: int, resumed_at: int) -> None:
        self._run, self._lock, self._keep = run, lock, keep
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[None] | None = None
        shutil.rmtree(run.scratch, ignore_errors=True)  # Half a file, if the last launch was killed while saving.
        run.scratch.mkdir()
        for iteration, path in run.checkpoints().items():
            if iteration > resumed_at:  # Passed over as damaged. Set aside, or it would count as one of those kept.
                path.replace(path.with_suffix(".damaged"))

    def save(self, live: Checkpoint) -> None:
        self.wait()
        self._writing = self._thread.submit(self._write, live._replace(tensors=snapshot(live.tensors)))

    def check(self) -> None:
        """Raise what a finished write raised."""
        if self._writing is not None and self._writing.done():
            self.wait()

    def wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing is not None:
            writing.result()

    def close(self) -> None:
        try:
            self.wait()
        finally:
            self._thread.shutdown()
            if self._lock.holds():
                shutil.rmtree(self._run.scratch, ignore_errors=True)

    def _write(self, checkpoint: Checkpoint) -> None:
        header = checkpoint.header
        for name, tensor in checkpoint.tensors.items():
            if not tensor.isfinite().all():
                raise TrainingError(
                    f"{name} is not finite at iteration {header.iteration}, so that state was not saved. "
                    "The earlier checkpoints are whole."
                )
        self._lock.require()
        try:
            write_checkpoint(self._run.checkpoint_path(header.label), checkpoint, self._run.scratch)
        finally:
            self._lock.require()
        best = {scored.iteration for scored in best_kept(self._run)}
        for iteration, path in list(self._run.checkpoints().items())[: -self._keep]:
            with suppress(TivganError, FileNotFoundError):  # One that cannot be read is left for its owner to judge.
                if iteration not in best and not read_header(path).permanent:
                    path.unlink()
