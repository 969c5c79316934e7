"""Timing rivals in turns. Each has a process of its own, with the same threads and allocator, so memory is its own.

On a GPU they share this process, since starting one there takes longer than all its turns. Memory is then left out.
"""

import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import torch

from tivgan.base.wording import table
from tivgan.cli.display import complain
from tivgan.trainer.engines import hardware
from tivgan.trainer.rehearsal import peak_memory

Row = dict[str, Any]
# Sets up, then does the work once for each `next`. It may yield its own measure of seconds, in place of the clock's.
Work = Generator[float | None]

OURS = "ours"
_LEAST_SECONDS = 0.3  # Of a turn. Quicker work is repeated.

_running: dict[str, tuple[Work, ExitStack]] = {}  # In this process: a rival's work, and what it holds.


class Timing(NamedTuple):
    seconds: float  # The median over the turns.
    spread: float  # From the quickest turn to the slowest, as a share of the median.
    peak_mb: int | None


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def race(rivals: Mapping[str, Callable[[], Work]], rounds: int, warm_up: int = 1) -> dict[str, Timing]:
    """Rivals that start other programs need no warm-up. With none, memory is left out: it would not be the work's."""
    apart = device().type != "cuda"
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, spawn, _quieten)) for name in rivals if apart}

        def call(function: Callable[..., Any], name: str, *more: object) -> Any:
            return pools[name].submit(function, name, *more).result() if apart else function(name, *more)

        for name, rival in rivals.items():
            call(_set_up, name, rival, warm_up)
        turns = [{name: call(_turn, name) for name in rivals} for _ in range(rounds)]
        peaks = {name: call(_finish, name) // 10**6 for name in reversed(list(rivals))}
    times = {name: [turn[name] for turn in turns] for name in rivals}
    medians = {name: statistics.median(own) for name, own in times.items()}
    return {
        name: Timing(medians[name], (max(own) - min(own)) / medians[name], peaks[name] if warm_up and apart else None)
        for name, own in times.items()
    }


def rows_for(case: str, timings: Mapping[str, Timing], **more: Any) -> list[Row]:
    """One for each baseline. They are also told as they come, since a benchmark can take minutes."""
    ours = timings[OURS]
    rows = [
        {"case": case, "baseline": name, "speedup": theirs.seconds / ours.seconds}
        | ours._asdict()
        | {f"baseline_{key}": value for key, value in theirs._asdict().items()}
        | {"device": device().type, **more}
        for name, theirs in timings.items()
        if name != OURS
    ]
    for row in rows:
        complain(f"{case}: {row['speedup']:.2f}x {row['baseline']}")
    return rows


def as_table(rows: Iterable[Row]) -> str:
    lines = [["case", "baseline", "speedup", "ms", "baseline ms", "MB", "baseline MB", ""]]
    for row in rows:
        times = [f"{1000 * row[f'{side}seconds']:.2f} ±{row[f'{side}spread'] / 2:.0%}" for side in ("", "baseline_")]
        own = list(row)[list(row).index("device") + 1 :]
        notes = ", ".join(f"{key} {f'{row[key]:.3g}' if isinstance(row[key], float) else row[key]}" for key in own)
        memory = [str(row[f"{side}peak_mb"] or "-") for side in ("", "baseline_")]
        lines.append([row["case"], row["baseline"], f"{row['speedup']:.2f}", *times, *memory, notes])
    return table(lines)


def _quieten() -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Only the result goes to stdout.


def _set_up(name: str, rival: Callable[[], Work], warm_up: int) -> None:
    held = ExitStack()
    held.enter_context(hardware.configured(device(), "fp32", deterministic=False))
    _running[name] = held.enter_context(closing(rival())), held
    for _ in range(warm_up):
        next(_running[name][0])


def _turn(name: str) -> float:
    def clock() -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter()

    work, _ = _running[name]
    began, own = clock(), [next(work)]
    while time.perf_counter() - began < _LEAST_SECONDS:
        own.append(next(work))
    return (clock() - began) / len(own) if own[0] is None else statistics.mean(filter(None, own))


def _finish(name: str) -> int:
    _running.pop(name)[1].close()
    return peak_memory(device())
