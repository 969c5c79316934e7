"""Speed and peak memory of a rank under each backend: `python -m benchmarks.backends [TRAINING OPTIONS]`."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.scaling import launch_command

_LAUNCH = [*launch_command(2), "--log-every", "1"]
_BACKENDS = {
    "ddp": [],
    "ZeRO-1": ["--backend", "deepspeed", "--zero-stage", "1"],
    "ZeRO-2": ["--backend", "deepspeed", "--zero-stage", "2"],
}


def measure(options: list[str]) -> None:
    """Memory is that of the smaller rank, since the first also holds the copy that it saves."""
    for name, backend in _BACKENDS.items():
        peaks: dict[int, int] = {}
        with tempfile.TemporaryDirectory() as run:
            with psutil.Popen([*_LAUNCH, *options, *backend, "--out", run], stdout=subprocess.DEVNULL) as launcher:
                while launcher.poll() is None:
                    with suppress(psutil.NoSuchProcess):
                        for rank in launcher.children():
                            peaks[rank.pid] = max(peaks.get(rank.pid, 0), rank.memory_info().rss)
                    time.sleep(0.1)
            rows = [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]
        speed = statistics.median(row["clips_per_second"] for row in rows[1:])
        print(f"{name}: {speed:.2f} clips/s, {sorted(peaks.values())[-2] / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    measure(sys.argv[1:])
