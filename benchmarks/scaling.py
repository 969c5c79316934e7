"""Two single-threaded ranks against one, through the launcher. Each rank keeps its batch, so the ideal is 2x."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.race import OURS, Row, Work, race, rows_for
from tivgan.trainer.storage.metrics import read_rows

_ROOT = Path(__file__).parent.parent
# The preset, the step, a rank's clips, and the iterations.
_CASES = [("small", 4, 16, 24), ("base", 0, 32, 6), ("base", 0, 2, 24), ("base", 4, 2, 12)]


def launch_command(ranks: int) -> list[str]:
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--config_file", f"{_ROOT}/accelerate_config.yaml"]
    return [*launcher, "--num_processes", str(ranks), f"{_ROOT}/launch/train.py"]


def launches(ranks: int, preset: str, step: int, batch: int, iterations: int, threads: int | None = 1) -> Work:
    """The seconds for `batch` clips, from the run's own metrics. The first third of it warms up."""
    options = f"--preset {preset} --iterations {'0 ' * step}{iterations} --batch-size {batch * ranks}".split()
    options += ["--log-every", str(iterations // 3)]
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    while True:
        with tempfile.TemporaryDirectory() as run:
            command = [*launch_command(ranks), *options, "--out", run]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)
            rows = read_rows(Path(run, "metrics.jsonl"))[1:]
        yield statistics.mean(batch / row["clips_per_second"] for row in rows)


def run(rounds: int = 3) -> list[Row]:
    """On GPUs, a rank takes a device.

    Args:
        rounds: Turns of each rival.
    """
    rows = []
    for settings in _CASES:
        case = "{}, step {}, {} clips a rank".format(*settings)
        timings = race({OURS: partial(launches, 2, *settings), "one rank": partial(launches, 1, *settings)}, rounds, 0)
        rows += rows_for(case, timings, efficiency=timings["one rank"].seconds / timings[OURS].seconds / 2)
    return rows
