"""The real `accelerate launch`, as a user types it."""

import signal
import subprocess

import psutil
import pytest
import yaml

from benchmarks.soak import soak
from tests.processes import ROOT, TINY, free_port, shell_environment, tivgan, until
from tests.runs import assert_identical, checkpoints, last_metadata, metrics
from tests.trainer.test_exact_resume import LINUX_ONLY

CONFIG = ROOT / "accelerate_config.yaml"


def launch(launcher_options, arguments, cwd):
    command = ["accelerate", "launch", *launcher_options, ROOT / "launch/train.py", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return psutil.Popen(list(map(str, command)), cwd=cwd, env=shell_environment(), **pipes)


def two_ranks(config=CONFIG):
    return ["--config_file", config, "--num_processes", 2, "--main_process_port", free_port()]


def finish(process, succeeds=True):
    output = process.communicate(timeout=180)[0]
    assert (process.returncode == 0) == succeeds, output
    return output


def test_a_bare_launch_trains_the_demo_set_into_runs_demo(tmp_path):
    output = finish(launch([], [*TINY, "--iterations", 2, 2], tmp_path))
    assert "the demo set" in output
    assert "\x1b" not in output  # Plain lines, since this is not a terminal.
    assert last_metadata(tmp_path / "runs/demo")["stage"] == "done"
    assert len(list((tmp_path / "runs/demo/samples").glob("*.gif"))) == 2


@pytest.mark.parametrize("backend", ["ddp", pytest.param("deepspeed", marks=LINUX_ONLY)])
def test_the_config_connects_two_cpu_ranks_and_chooses_the_backend(backend, train, tmp_path):
    config, options = CONFIG, []
    if backend == "deepspeed":  # As `accelerate config` writes it. Its bf16 must not reach the weights.
        asked = {"zero_stage": 1, "gradient_accumulation_steps": 4, "offload_optimizer_device": "none"}
        changes = {"distributed_type": "DEEPSPEED", "deepspeed_config": asked, "mixed_precision": "bf16"}
        config, options = tmp_path / "config.yaml", ["--backend", "deepspeed", "--zero-stage", 1]
        config.write_text(yaml.dump(yaml.safe_load(CONFIG.read_text()) | changes))
    process = launch([*two_ranks(config), "--num_cpu_threads_per_process", 1], train(tmp_path / "a")[1:], tmp_path)
    output = finish(process)
    assert "Running on 2 ranks: cpu" in output
    assert ("ZeRO-1" in output) == (backend == "deepspeed")
    assert "find_unused_parameters" not in output
    tivgan(*train(tmp_path / "b", *options), ranks=2).ok()
    assert_identical(tmp_path / "a", tmp_path / "b")


def test_bad_input_on_two_ranks_is_told_once(tmp_path):
    output = finish(launch(["--quiet", *two_ranks()], ["--data", "nowhere"], tmp_path), succeeds=False)
    assert output.count("error: nowhere is not a folder") == 1
    assert "Traceback" not in output


@pytest.mark.parametrize(("ranks", "number"), [(1, signal.SIGTERM), (2, signal.SIGTERM), (2, signal.SIGKILL)])
def test_workers_save_when_the_launcher_is_ended(ranks, number, train, tmp_path):
    arguments = train(tmp_path, "--iterations", 10**6, "--checkpoint-every", 10**6, "--log-every", 1)[1:]
    process = launch(two_ranks() if ranks == 2 else [], arguments, tmp_path)
    until(lambda: (tmp_path / "metrics.jsonl").exists() and metrics(tmp_path))
    process.send_signal(number)
    assert "Stopped by a signal" in finish(process, succeeds=False)
    assert len(checkpoints(tmp_path)) == 1
    assert int(last_metadata(tmp_path)["iteration"]) == metrics(tmp_path)[-1]["iteration"]


def test_a_short_soak_of_kills(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert soak(kills=6, seed=1)["kills"] == 6
