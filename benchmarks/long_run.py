"""Memory over a long run, and the cost of resuming early and late: `python -m benchmarks.long_run`."""

import subprocess
import sys
import tempfile
import time

import psutil

_ITERATIONS = 20_000
_MODEL = ["--width", "8", "--max-width", "16", "--batch-size", "4", "--checkpoint-every", "250", "--log-every", "1"]


def measure() -> None:
    command = [sys.executable, "-m", "tivgan", "train", *_MODEL, "--iterations", "10", "30000"]

    def resume(run: str, iterations: int) -> float:
        began = time.perf_counter()
        subprocess.run([*command, "--out", run, "--stop-after", str(iterations)], check=True, capture_output=True)
        return time.perf_counter() - began

    with tempfile.TemporaryDirectory() as early, tempfile.TemporaryDirectory() as late:
        resume(early, 20)
        with psutil.Popen([*command, "--out", late, "--stop-after", str(_ITERATIONS)], stdout=subprocess.PIPE) as train:
            for count, _ in enumerate(train.stdout):
                if count % 3600 == 2000:
                    print(f"after {count} iterations: {train.memory_info().rss / 1e6:.1f} MB", flush=True)
        times = [(resume(early, 1), resume(late, 1)) for _ in range(5)]
        for name, side in zip(("early", "late"), zip(*times, strict=True), strict=True):
            print(f"resume, one iteration and save, {name}: {min(side):.2f} s")


if __name__ == "__main__":
    measure()
