"""The dry run: what a run will take in time, memory and disk."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tivgan.base.errors import ConfigError
from tivgan.base.machine import is_first_rank
from tivgan.base.wording import duration, size, table
from tivgan.trainer import rehearsal
from tivgan.trainer.costs import cost_by_step
from tivgan.trainer.loop import Job
from tivgan.trainer.settings.options import launch_from
from tivgan.trainer.start import BUILT_IN, OwnCode
from tivgan.trainer.watching.stopping import StopRequests

_SECONDS_A_STEP = 3
_BYTES_A_ROW = 1000  # Of metrics.jsonl and TensorBoard together.
_PREVIEW_FRAME_BYTES = 20  # For each pixel of a frame: 18 clips as a GIF, and again for TensorBoard.


def dry_run(
    given: Mapping[str, Any], requests: StopRequests, say: Callable[[str], None], own: OwnCode = BUILT_IN
) -> None:
    run, tell = launch_from(given).out, say if is_first_rank() else lambda _: None
    with rehearsal.stand_in(given, requests, own) as job:
        experiment, launch, engine = job.experiment, job.launch, job.engine
        tell(f"Trying every step of {run} on {engine.ranks} x {engine.device.type}, in {experiment.precision}.")
        share = -(-experiment.batch_size // engine.ranks)
        wanted = min(launch.micro_batch_size or share, share)
        fits = rehearsal.largest_micro_batch(job, wanted)
        fitted = replace(job, launch=launch.model_copy(update={"micro_batch_size": fits}))
        costs = cost_by_step(fitted, _SECONDS_A_STEP)
        least = {step: rehearsal.cost_of_one_clip(fitted, step, _SECONDS_A_STEP / 3) for step in costs}
        needed, free = _disk_use(job, costs[max(costs)].checkpoint_bytes), shutil.disk_usage(launch.out).free
        peak, limit = rehearsal.peak_memory(engine.device), rehearsal.memory_limit(engine.device)

    left, rows = (
        job.start.left_by_step,
        [["step", "frames", "iterations", "ms each", "time", "limited by", "ranks it can use"]],
    )
    for step, (seconds, _) in costs.items():
        timing = [f"{1000 * seconds:.1f}", duration(left[step] * seconds)]
        advice = limits(seconds, least[step], share, experiment.batch_size, engine.device.type)
        rows.append([str(step), str(1 << step), str(left[step]), *timing, *advice])
    total = sum(left[step] * cost.seconds for step, cost in costs.items())
    tell(table([*rows, ["all", "", str(sum(left)), "", duration(total), "", ""]]))
    tell(f"Memory: {size(peak)} a rank at most, of {size(limit)}, with a micro-batch of {fits}.")
    tell(f"Disk: about {size(needed)}, and {size(free)} is free.")
    if fits < wanted:
        raise ConfigError(f"A micro-batch of {wanted} would not fit at the last step. Pass --micro-batch-size {fits}.")
    if needed > free and not job.start.iteration:
        raise ConfigError("The run would not fit on its disk. Make room, or lower --keep-checkpoints.")


def limits(seconds: float, least: float, share: int, batch_size: int, device: str) -> tuple[str, str]:
    """What limits a step, and up to how many ranks each still spends half of its time on its own clips.

    `seconds` is an iteration with `share` clips a rank, and `least` one with a single clip.
    """
    if share == 1:
        return "-", "no more"
    a_clip = max(seconds - least, 0) / (share - 1)
    fixed = max(least - a_clip, 1e-9)
    ranks = min(max(int(batch_size * a_clip / fixed), 1), batch_size)
    names = ("host", "device") if device == "cuda" else ("fixed work", "clips")
    return names[share * a_clip > fixed], str(ranks)


def _disk_use(job: Job, checkpoint_bytes: int) -> int:
    launch, schedule = job.launch, job.experiment.iterations
    frames = sum((count // launch.sample_every + 1) << step for step, count in enumerate(schedule) if count)
    return (
        checkpoint_bytes * (sum(map(bool, schedule)) + launch.keep_checkpoints)
        + frames * job.spec.size.pixels * _PREVIEW_FRAME_BYTES
        + sum(schedule) // launch.log_every * _BYTES_A_ROW
        + sum(path.stat().st_size for path in launch.out.rglob("*"))  # The demo set.
    )
