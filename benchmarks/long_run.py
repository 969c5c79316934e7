"""Memory over a long run, and the cost of resuming early and late: `python -m benchmarks.long_run`."""

import subprocess
import sys
import tempfile
import time

import psutil

_ITERATIONS = 20_000
_MODEL = ["--width", "8", "--max-width", "16", "--batch-size", "4", "--checkpoint-every", "250", "--log-every", "1"]


def measure() -> None:
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-m", "tivgan", "train", "--out", run, *_MODEL, "--iterations", "10", "30000"]

        def resume() -> float:
            began = time.perf_counter()
            subprocess.run([*command, "--stop-after", "1"], check=True, capture_output=True)
            return time.perf_counter() - began

        subprocess.run([*command, "--stop-after", "20"], check=True, capture_output=True)
        print(f"resume, one iteration and save, early: {min(resume() for _ in range(3)):.2f} s", flush=True)
        with psutil.Popen([*command, "--stop-after", str(_ITERATIONS)], stdout=subprocess.PIPE) as train:
            for count, _ in enumerate(train.stdout):
                if count % 3600 == 2000:
                    print(f"after {count} iterations: {train.memory_info().rss / 1e6:.1f} MB", flush=True)
        print(f"resume, one iteration and save, late: {min(resume() for _ in range(3)):.2f} s")


if __name__ == "__main__":
    measure()
