"""What an iteration costs, found by running a few."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import torch

from tivgan.base.errors import TrainingError
from tivgan.trainer.iteration.capture import WARM_UP
from tivgan.trainer.iteration.networks import Origin
from tivgan.trainer.loop import Job, Trainer
from tivgan.trainer.progress import Progress
from tivgan.trainer.watching import faults

_LEAST_TIMED = 2
_ENDLESS = 10**9


class Cost(NamedTuple):
    seconds: float  # Of one iteration.
    checkpoint_bytes: int


def warm_up(device: torch.device) -> int:
    """Iterations that pay for growth, allocation and the choice of kernels, and on a GPU for a graph."""
    return WARM_UP + 2 if device.type == "cuda" else WARM_UP


def cost_by_step(job: Job, seconds_a_step: float) -> dict[int, Cost]:
    """For each step that the schedule has."""
    return {step: cost(job, step, seconds_a_step) for step, count in enumerate(job.experiment.iterations) if count}


def cost(job: Job, step: int, seconds: float) -> Cost:
    with closing(iterations_at(job, step)) as iterations:
        *_, trainer = islice(iterations, warm_up(job.engine.device))
        began, timed = time.monotonic(), 0
        while not job.engine.anyone(timed >= _LEAST_TIMED and time.monotonic() - began >= seconds):
            next(iterations)
            timed += 1
        elapsed = time.monotonic() - began
        return Cost(elapsed / timed, sum(tensor.nbytes for tensor in trainer.checkpoint().tensors.values()))


def iterations_at(job: Job, step: int) -> Generator[Trainer]:
    """A trainer of its own that stays at `step`, after each of its iterations."""
    trainer, skips = Trainer(replace(job, start=Progress((0,) * step + (_ENDLESS,))), Origin({})), 0
    with closing(trainer), closing(trainer.iterations()) as results:
        for number, result in enumerate(results):
            if number == 0 and job.engine.device.type == "cuda":
                # While it chooses its kernels, cuDNN takes whatever memory is free. The run does not need that.
                torch.cuda.empty_cache()
                torch.cuda.reset_peak_memory_stats()
            if result.stop:
                raise TrainingError(f"Stopped by {result.stop.value} before every step was tried.")
            if result.not_finite and (skips := skips + 1) > 1:
                raise faults.diverged(result.not_finite, result.progress.iteration, skips)
            yield trainer
