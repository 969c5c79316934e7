"""The training loop. It yields, so display, saving and samples are driven from above it."""

import logging
import time
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import torch

from tivgan.base.errors import TrainingError
from tivgan.base.locks import Lock
from tivgan.base.randomness import Purpose
from tivgan.formats.checkpoint import TEXT, Checkpoint
from tivgan.formats.header import Header, TrainingData
from tivgan.formats.tensors import under
from tivgan.models.spec import ModelSpec
from tivgan.models.text.conditioning import Text
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.trainer.data import batches_from
from tivgan.trainer.engines import hardware
from tivgan.trainer.engines.interface import Engine
from tivgan.trainer.iteration.batching import share_of
from tivgan.trainer.iteration.capture import CapturedUpdate, Update, can_capture
from tivgan.trainer.iteration.compiling import CompiledUpdate
from tivgan.trainer.iteration.inputs import MicroBatch, micro_batches
from tivgan.trainer.iteration.losses import LossTerm
from tivgan.trainer.iteration.networks import Networks, Origin
from tivgan.trainer.iteration.seeding import seeded
from tivgan.trainer.iteration.update import Objective, Outcome, update
from tivgan.trainer.progress import Progress
from tivgan.trainer.settings.config import Experiment, Launch
from tivgan.trainer.watching import faults
from tivgan.trainer.watching.stopping import Stop, StopRequests

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """All that stays the same through one launch."""

    spec: ModelSpec
    experiment: Experiment
    launch: Launch
    own_losses: Mapping[str, LossTerm]
    clips: ClipSet
    data: TrainingData  # How checkpoints describe those clips.
    text: Text
    start: Progress
    engine: Engine
    lock: Lock | None  # Of the run's folder. Only the first rank has it, and only that one writes there.
    requests: StopRequests

    def with_schedule(self, iterations: tuple[int, ...]) -> Self:
        """For a run that has not begun."""
        experiment = self.experiment.model_copy(update={"iterations": iterations})
        return replace(self, experiment=experiment, start=Progress(iterations))


@dataclass(frozen=True)
class Result:
    """One finished iteration. All but `data_seconds` and `row` is the same on every rank."""

    progress: Progress
    losses: dict[str, float]
    not_finite: str | None  # What made it skip an update.
    stop: Stop | None
    clock: float  # Seconds since the loop began, on the first rank.
    data_seconds: float  # Spent waiting for the batch.
    row: dict[str, float] | None = None  # What the first rank has just added to metrics.jsonl.


class Trainer:
    def __init__(self, job: Job, origin: Origin) -> None:
        self.job, self.progress = job, job.start
        self.networks = Networks(job.spec, job.experiment, job.engine, origin)
        self._objective = Objective(job.spec, job.experiment, job.text.projected.to(job.engine.device), job.own_losses)
        self._update: Update | None = None
        self._captures = job.launch.cuda_graphs and can_capture(job.engine, self._objective)
        self._share = share_of(
            job.experiment.batch_size, job.engine.ranks, job.engine.rank, job.launch.micro_batch_size
        )

    def iterations(self) -> Generator[Result]:
        began = time.monotonic()
        with closing(self._inputs()) as inputs:
            coming = next(inputs, None)
            while coming:
                parts, waited = coming
                outcome = self._iterate(parts)
                try:
                    coming = next(inputs, None)  # While the device works.
                finally:  # A batch that cannot be read must not cost the iteration before it.
                    yield self._agree(outcome, time.monotonic() - began, waited)

    def _iterate(self, parts: list[MicroBatch]) -> Outcome:
        job, networks, share = self.job, self.networks, self._share
        iteration, following, device = self.progress.iteration, self.progress.advanced(), job.engine.device
        if self._update is None or following.step != self.progress.step:
            self._update = None  # It holds the discriminator that is now replaced.
            networks.enter(following)
            self._update = self._steps_update()
        with seeded(job.experiment.seed, Purpose.USER_CODE, iteration, share.places.start, device):
            outcome = self._update(parts)
        networks.update_average(following.iteration)
        self.progress = following
        return outcome

    def _steps_update(self) -> Update:
        job, networks = self.job, self.networks
        learners, exact = (
            list(networks.learners().values()),
            job.launch.deterministic or job.engine.device.type == "cpu",
        )
        chosen: Update = partial(update, networks.generator, networks.discriminators, objective=self._objective)
        if job.launch.compile and job.engine.name != "ddp":
            log.warning("This step runs without torch.compile: DeepSpeed's state cannot be put back after the check.")
        elif job.launch.compile:
            chosen = CompiledUpdate(chosen, learners, job.engine, job.experiment.precision)
        return CapturedUpdate(chosen, learners, job.engine, exact) if self._captures else chosen

    def header(self) -> Header:
        job, progress = self.job, self.progress
        return Header(
            stage=progress.stage,
            step=progress.step,
            iteration=progress.iteration,
            discriminators=list(progress.discriminators),
            permanent=progress.ends_step,
            model=job.spec.stored(),
            fps=job.clips.fps / job.experiment.stride,
            config=job.experiment.model_dump(mode="json"),
            launch=job.launch.kept(),
            data=job.data,
            captions=job.text.captions,
        )

    def checkpoint(self) -> Checkpoint:
        """With live tensors, not copies. Every rank must call this together."""
        if self.job.engine.ranks > 1 and not self.job.engine.agree(self.networks.checksums()):
            raise TrainingError(
                f"The ranks hold different weights at iteration {self.progress.iteration}, so that state was not "
                "saved. A device or its memory may be faulty. The earlier checkpoints are whole."
            )
        return Checkpoint(self.header(), self.networks.tensors() | under(TEXT, self.job.text.tensors()))

    def close(self) -> None:
        self._update = None
        self.networks.release()

    def _inputs(self) -> Generator[tuple[list[MicroBatch], float]]:
        """For each iteration to come, with the seconds that its batch was waited for."""
        job, device, share, progress = self.job, self.job.engine.device, self._share, self.progress
        workers, pin = hardware.loader_workers(job.launch.workers, device, job.clips.remote), device.type == "cuda"
        spec, experiment, projection = job.spec, job.experiment, job.text.projection
        with closing(batches_from(job.clips, spec, experiment, progress, share.places, workers, pin)) as batches:
            while not progress.done:
                asked_at = time.monotonic()
                batch = next(batches)
                waited = time.monotonic() - asked_at
                iteration, progress = progress.iteration, progress.advanced()
                parts = micro_batches(batch, share, spec, projection, experiment, iteration, progress.frames, device)
                yield parts, waited

    def _agree(self, outcome: Outcome, clock: float, waited: float) -> Result:
        """One sum over the ranks settles the losses and whatever depends on a clock or a signal.

        It is also the only point of an iteration at which the host waits for the device.
        """
        engine, pending = self.job.engine, self.job.requests.pending()
        on_device = outcome.losses | outcome.skipped
        on_host = {"clock": clock if engine.rank == 0 else 0} | {reason.name: pending is reason for reason in Stop}
        measured = torch.stack(list(on_device.values()))
        summed = engine.sum(torch.cat([measured, measured.new_tensor(list(on_host.values()))]))
        totals = dict(zip([*on_device, *on_host], summed.tolist(), strict=True))
        losses = {name: totals[name] for name in outcome.losses}
        skipped = [name for name in outcome.skipped if totals[name]]
        return Result(
            self.progress,
            losses,
            not_finite=faults.culprit(losses, skipped) if skipped else None,
            stop=next((reason for reason in Stop if totals[reason.name]), None),
            clock=totals["clock"],
            data_seconds=waited,
        )
