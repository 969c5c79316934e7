"""Kill a real launch again and again, and check that it still ends bit-identical: `python -m benchmarks.soak`."""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import torch
import tyro
from safetensors.torch import load_file

_ROOT = Path(__file__).parent.parent
_STEP_ITERATIONS = 8  # Short steps and a save at every iteration, so that many kills fall on one or the other.
_OPTIONS = [
    "--iterations",
    *[str(_STEP_ITERATIONS)] * 4,
    "--batch-size",
    "8",
    "--checkpoint-every",
    "1",
    "--log-every",
    "1",
]


def soak(kills: int = 100, seed: int = 0, ranks: int = 1, backend: str = "ddp") -> dict[str, int]:
    """A run that finishes before the kills are used up is checked, and another is begun."""
    chance, seen = random.Random(seed), Counter[str]()
    command = [sys.executable, "-m", "tivgan", "train"]
    if ranks > 1:
        launcher = [
            sys.executable,
            "-m",
            "accelerate.commands.launch",
            "--config_file",
            f"{_ROOT}/accelerate_config.yaml",
        ]
        command = [*launcher, "--num_processes", str(ranks), "--main_process_port", "0", f"{_ROOT}/launch/train.py"]
    command += [*_OPTIONS, "--backend", backend, "--out"]
    with tempfile.TemporaryDirectory() as folder:
        reference = Path(folder, "reference")
        subprocess.run([*command, reference], check=True, capture_output=True)
        while seen["kills"] < kills:
            run = Path(folder, str(seen["runs"]))
            while _launch([*command, str(run)], chance if seen["kills"] < kills else None):
                rows = (run / "metrics.jsonl").read_text().count("\n") if (run / "metrics.jsonl").exists() else 0
                seen["kills"] += 1
                seen["with a half-written checkpoint"] += any(run.glob(".scratch/*"))
                seen["at a step change"] += rows > 0 and rows % _STEP_ITERATIONS == 0
            _compare(run, reference)
            seen["runs"] += 1
    return dict(seen)


def _launch(command: list[str], chance: random.Random | None) -> bool:
    """Whether it was killed. Most kills come a few iterations into training, and some at any moment of start-up."""
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        if chance is not None:
            if chance.random() < 0.1:
                time.sleep(chance.uniform(0, 4))
            else:
                statuses = (line for line in process.stdout if line.startswith("step "))
                for _ in range(chance.randint(1, 5)):
                    next(statuses, None)
                time.sleep(chance.uniform(0, 0.04))
            with suppress(psutil.NoSuchProcess):
                for victim in [*process.children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        victim.kill()
        output = process.communicate()[0]
        if (process.returncode > 0 and chance is None) or "error:" in output or "damaged" in output:
            raise RuntimeError(output)
        return bool(process.returncode)


def _compare(run: Path, reference: Path) -> None:
    tensors = (load_file(max(folder.glob("checkpoints/*.safetensors"))) for folder in (run, reference))
    torch.testing.assert_close(*tensors, rtol=0, atol=0)
    rows = [json.loads(line)["iteration"] for line in (run / "metrics.jsonl").read_text().splitlines()]
    if rows != list(range(1, 4 * _STEP_ITERATIONS + 1)):
        raise AssertionError(f"metrics.jsonl has iterations {rows}")


if __name__ == "__main__":
    print("Every run ended bit-identical:", tyro.cli(soak))
