"""`tivgan train`."""

import os
import shlex
import signal
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tivgan.base.errors import TivganError
from tivgan.base.machine import is_first_rank
from tivgan.base.wording import duration, shortened
from tivgan.cli.display import progress_display, say
from tivgan.cli.train_flags import Flag, parse_flags
from tivgan.trainer.watching.stopping import Stop, StopRequests

if TYPE_CHECKING:
    from tivgan.api.running import Iteration
    from tivgan.trainer.loop import Job, Trainer

DRY_RUN = Flag("dry_run", bool, "Try a few iterations of every step, report time, memory and disk, and write nothing.")
_DESCRIPTION = "Train a model. `tivgan train --out RUN` resumes one: a flag that is left out stays as the run has it."


def main(arguments: Sequence[str]) -> None:
    requests = StopRequests()
    requests.catch_signals()  # Before the slow imports, so that a signal during start-up is kept too.
    given = parse_flags(arguments, "train", _DESCRIPTION, [DRY_RUN])
    from tivgan.trainer.setup import open_trainer

    if given.pop("dry_run", False):
        from tivgan.api.dry_run import dry_run

        dry_run(given, requests, say)
        return
    try:
        with open_trainer(given, requests) as trainer:
            stop = _train(trainer)
    except TivganError:
        if requests.terminated and not is_first_rank():
            os._exit(1)  # A quicker rank has told this error, and the launcher is already ending the job.
        raise
    if stop is Stop.INTERRUPT:
        sys.exit(128 + signal.SIGINT)


def _train(trainer: "Trainer") -> Stop | None:
    from tivgan.api.running import carry_out

    job, tell = trainer.job, say if is_first_rank() else lambda _: None
    out, began = str(job.launch.out), time.monotonic()
    if trainer.progress.done:
        tell("This run is already finished. To train on, lengthen --iterations or choose a new --out.")
        return None
    tell(_introduction(job))
    with progress_display() as show:

        def show_iteration(done: "Iteration") -> None:
            milestone = trainer.progress.ends_step or done.iteration % job.launch.log_every == 0
            show(done.iteration, done.total, str(done), milestone)

        stop = carry_out(trainer, show_iteration)
    if stop:
        tell(f"Stopped by {stop.value}, and saved at iteration {trainer.progress.iteration}. To resume:")
        tell("  " + shlex.join(["tivgan", "train", "--out", out]))
    else:
        tell(
            f"Finished {trainer.progress.total} iterations; this launch took {duration(time.monotonic() - began)}. Try:"
        )
        tell("  " + shlex.join(["tivgan", "sample", out, shortened(job.text.captions[0]), "--out", "video.gif"]))
    return stop


def _introduction(job: "Job") -> str:
    experiment, engine, progress, clips = job.experiment, job.engine, job.start, job.clips
    verb = f"Resuming at iteration {progress.iteration}" if progress.iteration else "Starting"
    lines = [
        f"{verb} in {job.launch.out}: preset {experiment.preset}, {experiment.footage} footage, {job.spec.size} px, "
        f"up to {experiment.frames} frames, {progress.total} iterations at batch {experiment.batch_size}.",
        f"Data: {clips.location if job.data.locations else job.data.name}, {len(clips)} clips, "
        f"{clips.caption_count} captions.",
    ]
    if clips.set_aside:
        counts = ", ".join(f"{name} {count}" for name, count in clips.set_aside.items())
        lines.append(f"Set aside, and not trained on: {counts}.")
    lines.append(
        f"Running on {engine.ranks} rank{'s' * (engine.ranks > 1)}: {engine.device.type}, {experiment.precision}, "
        f"{engine.name}."
    )
    return "\n".join(lines)
