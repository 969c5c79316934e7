"""A few iterations of every step, to learn what a run will take before it is queued."""

import resource
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import torch

from tivgan.base.errors import InUseError
from tivgan.base.machine import is_first_rank, usable_memory
from tivgan.trainer.costs import cost, iterations_at, warm_up
from tivgan.trainer.loop import Job
from tivgan.trainer.settings.options import launch_from
from tivgan.trainer.setup import open_job
from tivgan.trainer.start import BUILT_IN, OwnCode
from tivgan.trainer.watching.stopping import StopRequests

_HEADROOM = 0.9


@contextmanager
def stand_in(given: Mapping[str, Any], requests: StopRequests, own: OwnCode = BUILT_IN) -> Iterator[Job]:
    """The run's job, in a folder beside the run's: on the same disk, and removed afterwards."""
    out = launch_from(given).out.resolve()
    scratch = out.with_name(f".{out.name}.dry-run")
    ours = is_first_rank()
    try:
        with open_job(given, requests, own, write_to=scratch) as (job, origin):
            origin.tensors.clear()
            yield job
    except InUseError:
        ours = False
        raise
    finally:
        if ours:
            shutil.rmtree(scratch, ignore_errors=True)


def largest_micro_batch(job: Job, wanted: int) -> int:
    """Up to `wanted`, what fits at the last step. Sizes double from 1, since on a CPU one too large would be fatal."""
    experiment, engine = job.experiment, job.engine
    limit, fitted, size, peak_before = _HEADROOM * memory_limit(engine.device), 0, 1, 0
    while True:
        with closing(iterations_at(_with_share(job, size), len(experiment.iterations) - 1)) as iterations:
            list(islice(iterations, warm_up(engine.device)))
        peak, following = peak_memory(engine.device), min(2 * size, wanted)
        a_sample = (peak - peak_before) / (size - fitted) if fitted else 0
        if size == wanted or engine.anyone(peak + a_sample * (following - size) > limit):
            return size
        fitted, size, peak_before = size, following, peak


def cost_of_one_clip(job: Job, step: int, seconds: float) -> float:
    """Seconds of an iteration in which each rank has a single clip."""
    return cost(_with_share(job, 1), step, seconds).seconds


def _with_share(job: Job, clips: int) -> Job:
    return replace(job, experiment=job.experiment.model_copy(update={"batch_size": clips * job.engine.ranks}))


def peak_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def memory_limit(device: torch.device) -> int:
    """What this rank can have, with what it holds already."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    return usable_memory()
