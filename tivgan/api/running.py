"""One launch from its first iteration to its last, with all that is written for people to watch."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass

from tivgan.api.monitor import Monitor
from tivgan.base.wording import duration
from tivgan.formats.run_folder import RunFolder
from tivgan.trainer.loop import Trainer
from tivgan.trainer.recording import recorded
from tivgan.trainer.storage.status import Status, published
from tivgan.trainer.watching.faults import explained
from tivgan.trainer.watching.pace import Pace
from tivgan.trainer.watching.stopping import Stop


@dataclass(frozen=True)
class Iteration:
    """What a callback is told after each iteration."""

    iteration: int  # Finished so far, over the whole run.
    total: int
    step: int
    frames: int
    losses: dict[str, float]  # Means over the global batch, named as in metrics.jsonl.
    clips_per_second: float
    seconds_left: float

    def __str__(self) -> str:
        d, g = (sum(value for name, value in self.losses.items() if name.startswith(side)) for side in "dg")
        return (
            f"step {self.step} ({self.frames} frame{'s' * (self.frames > 1)})  {self.iteration}/{self.total}  "
            f"D {d:.2f}  G {g:.2f}  {self.clips_per_second:.4g} clips/s  {duration(self.seconds_left)} left"
        )


def carry_out(trainer: Trainer, on_iteration: Callable[[Iteration], object] | None) -> Stop | None:
    """Train until the run is done or must stop, and tell why it stopped. Then its last state is on disk."""
    job, launch, first = trainer.job, trainer.job.launch, trainer.progress.iteration
    if trainer.progress.done:
        return None
    failure: Exception | None = None
    with (
        published(RunFolder(launch.out), job.lock, first)
        if job.lock
        else nullcontext(Status(iteration=first)) as status,
        explained(launch.rank_timeout),
        closing(Monitor(trainer)) as monitor,
        closing(recorded(trainer)) as results,
    ):
        pace = Pace(job.spec.frames_seen)
        for result in results:
            progress = result.progress
            pace.tick(progress)
            speed, left = job.experiment.batch_size / pace.iteration_seconds, pace.seconds_left(progress)
            status.iteration, status.seconds_left = progress.iteration, left
            status.data_wait = result.row["data_wait"] if result.row else status.data_wait
            if on_iteration and job.engine.rank == 0 and not failure:
                try:
                    on_iteration(
                        Iteration(
                            progress.iteration,
                            progress.total,
                            progress.step,
                            progress.frames,
                            dict(result.losses),
                            speed,
                            left,
                        )
                    )
                except Exception as error:  # The ranks must first agree to stop, and save.
                    failure, job.requests.callback_failed = error, True
            monitor.after(result)
        stop = None if progress.done else result.stop
        status.state, status.reason = ("stopped", f"Stopped by {stop.value}.") if stop else ("done", None)
    if failure:
        raise failure
    if job.lock and launch.requeue_file and stop in (Stop.SIGNAL, Stop.TIME_LIMIT):
        launch.requeue_file.touch()
    return stop
