"""What `make gpu-check` runs. Nothing here needs a network, PyAV or DeepSpeed."""

from importlib.util import find_spec

import numpy as np
import pytest
import torch

from benchmarks.demo_quality import judge
from benchmarks.sample import model_of
from tests.models.gru_checks import SHAPES, assert_fused_matches_stock
from tests.processes import Running, free_port, loopback, tivgan
from tests.resnets import varied
from tests.runs import assert_identical, last_metadata, metrics
from tests.trainer.test_exact_resume import read_every_batch_from_disk
from tivgan import Pipeline

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("shape", [*SHAPES, (256, 16, 256)], ids=str)
def test_fused_gru_matches_nn_gru(shape):
    assert_fused_matches_stock(*shape, "cuda", 1e-3)


@pytest.mark.parametrize("precision", ["bf16", "fp32"])
def test_deterministic_resume_is_bit_identical(precision, train, tmp_path):
    options = ["--deterministic", "--precision", precision, "--micro-batch-size", 3]
    tivgan(*train(tmp_path / "whole", *options), gpu=True).ok()
    for count in (4, 2, 6):
        tivgan(*train(tmp_path / "stopped", *options, "--stop-after", count), gpu=True).ok()
    assert_identical(tmp_path / "stopped", tmp_path / "whole")


@pytest.mark.parametrize("backend", ["ddp", "deepspeed"])
def test_ranks_start_over_nccl(backend, train, tmp_path):
    if backend == "deepspeed" and not find_spec("deepspeed"):
        pytest.skip("DeepSpeed is not installed")
    group = {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    ranks, environment = min(torch.cuda.device_count(), 2), group | {"NCCL_SOCKET_IFNAME": loopback()}
    assert "cuda" in tivgan(*train(tmp_path, "--backend", backend), ranks=ranks, env=environment, gpu=True).ok().output
    assert last_metadata(tmp_path)["stage"] == "done"


def test_base_runs_every_step_with_loader_workers(tmp_path):
    arguments = ["train", "--preset", "base", "--out", tmp_path, "--iterations", 3, 3, 3, 3, 3, "--micro-batch-size", 8]
    output = Running(*arguments, gpu=True, before=read_every_batch_from_disk).finish(180).ok().output
    assert "GRU: fused Triton kernels" in output
    assert [row["skipped"] for row in metrics(tmp_path)] == [0] * 5


def test_the_dry_run_works(train, tmp_path):
    assert "cuda" in tivgan(*train(tmp_path / "run", "--dry-run"), gpu=True).ok().output


def test_the_demo_converges_and_samples_alike_on_both_devices(tmp_path):
    Running("train", "--out", tmp_path, gpu=True).finish(240).ok()
    pipeline = Pipeline.from_pretrained(tmp_path)
    scores = judge(pipeline, {caption: caption for caption in pipeline.captions})
    assert min(scores["colour"], scores["shape"], scores["direction"]) >= 0.95, scores
    on_cpu = Pipeline.from_pretrained(tmp_path, "cpu")(pipeline.captions)
    assert np.abs(pipeline(pipeline.captions).astype(int) - on_cpu).mean() < 1


@pytest.mark.parametrize("footage", ["plain", "varied"])
def test_cuda_graphs_give_the_eager_runs_bits(footage, train, resnet, tmp_path):
    options = ["--deterministic", "--iterations", 6, 6, 6, *(varied(resnet) if footage == "varied" else [])]
    tivgan(*train(tmp_path / "eager", *options), gpu=True).ok()
    output = tivgan(*train(tmp_path / "graph", *options, "--cuda-graphs"), gpu=True).ok().output
    assert output.count("replayed as one graph") == 3, output
    assert_identical(tmp_path / "graph", tmp_path / "eager")


@pytest.mark.parametrize("preset", ["small", "base"])
def test_a_clip_does_not_depend_on_those_drawn_with_it(preset):
    pipeline = Pipeline(model_of(preset))
    captions = pipeline.captions[:11]
    for number, clip in enumerate(pipeline(captions, seed=3)):
        assert np.array_equal(clip, pipeline(captions[number], seed=3 + number)[0])
