"""`--budget`: the sizes and the schedule that make the most of a given time, on this hardware."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from tivgan.base.errors import ConfigError
from tivgan.base.wording import duration
from tivgan.trainer.costs import cost
from tivgan.trainer.loop import Job
from tivgan.trainer.settings.config import Experiment, Footage
from tivgan.trainer.settings.options import seconds

_SECONDS_A_STEP = (0.1, 3)  # The least and the most for which a step is timed.
_TIMED_SHARE = 1 / 500  # Of the budget, for each step.
_TRAINED_SHARE = 0.96  # The rest is for timing, checkpoints and samples.


class Rung(NamedTuple):
    options: dict[str, Any]
    iterations: int  # With fewer than this in the budget, the rung below does better.


_WIDER = {"preset": "small", "width": 64, "max_width": 256, "discriminator_narrowing": 4}
# docs/training.md says which of these have been run.
LADDERS: dict[Footage, list[Rung]] = {
    "plain": [Rung({"preset": "small"}, 0), Rung({"preset": "base"}, 50_000)],
    "varied": [
        Rung({"preset": "small", "width": 32, "max_width": 128, "discriminator_narrowing": 2}, 0),
        Rung({"preset": "small"}, 2_000),
        Rung(_WIDER | {"average_decay": 0.998}, 10_000),
        Rung(_WIDER | {"average_decay": 0.999, "batch_size": 16}, 25_000),
        Rung({"preset": "base"}, 50_000),
    ],
}


def ladder_for(experiment: Experiment) -> list[Rung]:
    """The rungs that the data can feed. `experiment` has the largest preset that it can."""
    if experiment.preset == "demo":
        return [Rung({}, 0)]
    ladder = LADDERS[experiment.footage if experiment.recipe == "best" else "plain"]
    return [rung for rung in ladder if rung.options["preset"] in ("small", experiment.preset)]


def within_budget(job_with: Callable[[Mapping[str, Any]], Job], ladder: Sequence[Rung]) -> Job:
    """The job of the highest rung that gets its iterations, with a schedule that fills the budget.

    `job_with` gives the job with these options as its defaults. Every rank must call this together.
    """
    first, *higher = ladder
    options, schedule = first.options, _filling(job_with(first.options))
    for rung in higher:
        # A higher rung is slower, so one that is out of reach at this speed need not be timed.
        if sum(schedule) < rung.iterations or sum(its_own := _filling(job_with(rung.options))) < rung.iterations:
            break
        options, schedule = rung.options, its_own
    return job_with(options).with_schedule(schedule)


def _filling(job: Job) -> tuple[int, ...]:
    """The job's own schedule, scaled to its budget."""
    assert job.experiment.budget
    budget, counts = seconds(job.experiment.budget), job.experiment.iterations
    least, most = _SECONDS_A_STEP
    timed_for = min(max(budget * _TIMED_SHARE, least), most)
    each = [cost(job, step, timed_for).seconds if count else 0 for step, count in enumerate(counts)]
    each = job.engine.from_first_rank(torch.tensor(each)).tolist()
    if budget < sum(each):
        raise ConfigError(
            f"--budget {job.experiment.budget} is too short: one iteration of each step takes {duration(sum(each))}."
        )
    scale = _TRAINED_SHARE * budget / sum(count * taken for count, taken in zip(counts, each, strict=True))
    return tuple(max(round(count * scale), 1) if count else 0 for count in counts)
