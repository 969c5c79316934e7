"""`tivgan.train`, with the manual's own examples."""

import re
import signal
import subprocess

import pytest
import torch
from torch import nn

import tivgan as package
from tests.processes import ROOT, free_port, shell_environment, tivgan
from tests.runs import assert_equal_to_rounding, assert_identical, checkpoints, last_metadata, last_tensors, metrics
from tivgan import ModelSpec, Pipeline, TivganError

SMALL = {"width": 4, "max_width": 8, "hidden_size": 8, "noise_size": 2, "text_size": 4, "content_size": 2}


@pytest.fixture
def train_here(shapes, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    usual = {"data": shapes, "batch_size": 5, "iterations": (4, 4, 4), "log_every": 1, "trackers": (), **SMALL}
    return lambda out, **options: package.train(out=out, **usual | options)


def test_it_trains_as_the_command_does_and_leaves_the_process_as_it_was(finished_run, train_here, tmp_path):
    import os

    def process():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return handlers, dict(os.environ), torch.get_rng_state().tolist(), torch.backends.cudnn.allow_tf32

    assert callable(package.train)
    seen, before = [], process()
    assert train_here(tmp_path, stop_after=5, on_iteration=seen.append) == tmp_path
    assert package.train(out=str(tmp_path), on_iteration=seen.append) == package.train(out=tmp_path) == tmp_path
    assert process() == before
    assert_identical(tmp_path, finished_run)
    assert [(done.iteration, done.step, done.total) for done in seen] == [(n + 1, n // 4, 12) for n in range(12)]
    assert seen[-1].losses.items() <= metrics(tmp_path)[-1].items()


@pytest.mark.parametrize(
    ("callback", "raised"),
    [(lambda _: 1 / 0, ZeroDivisionError), (lambda _: signal.raise_signal(signal.SIGINT), KeyboardInterrupt)],
)
def test_an_error_in_the_callback_or_ctrl_c_saves_first(callback, raised, train_here, tmp_path):
    with pytest.raises(raised):
        train_here(tmp_path, on_iteration=lambda done: done.iteration == 1 and callback(done))
    assert last_metadata(tmp_path)["iteration"] == "2"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"batchsize": 3}, "Did you mean batch_size"),
        ({"size": (33, 20)}, "multiples of 16"),
        ({"model": nn.Linear}, "subclass of tivgan.ModelSpec"),
        ({"losses": print}, "list of functions"),
        ({"losses": [lambda *_: 0, lambda *_: 1]}, "one name"),
        ({"losses": [lambda fake, *_: fake.mean()]}, r"one value a clip, of shape \(5,\)"),
    ],
)
def test_bad_arguments(options, cause, train_here, tmp_path):
    with pytest.raises(TivganError, match=cause):
        train_here(tmp_path, **options)


def test_a_dry_run(train_here, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("tivgan.api.dry_run._SECONDS_A_STEP", 0)
    train_here(tmp_path / "run", dry_run=True)
    assert "Memory:" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def frozen_layer(size, seed):
    layer = nn.Linear(size, size).requires_grad_(False)
    generator = torch.Generator().manual_seed(seed) if seed is not None else None
    for parameter in layer.parameters():
        parameter.normal_(std=0.3, generator=generator)
    return layer


class Awkward(ModelSpec):
    """Frozen parts in every network, dropout, an unused and a scalar parameter, and a channels-last weight."""

    frozen_seed: int | None = 0

    def frame_generator(self):
        frames = super().frame_generator()
        frames.mapping.append(nn.Sequential(frozen_layer(self.latent_size, self.frozen_seed), nn.Dropout(0.1)))
        frames.unused = nn.Parameter(torch.ones(()))
        return frames

    def discriminator(self, frames):
        network, channels = super().discriminator(frames), self.widths[-1]
        network.joint_text = nn.Sequential(frozen_layer(self.text_size, self.frozen_seed), network.joint_text)
        network.blocks.append(nn.Conv2d(channels, channels, 3, padding=1).to(memory_format=torch.channels_last))
        return network


def test_frozen_parts_are_neither_stepped_nor_saved_and_the_run_resumes_exactly(train_here, tmp_path):
    train_here(tmp_path / "whole", model=Awkward, frozen_seed=5)
    for count in (3, 3, 6):
        train_here(tmp_path / "stopped", model=Awkward, frozen_seed=5, stop_after=count)
    assert_identical(tmp_path / "stopped", tmp_path / "whole")
    names = last_tensors(tmp_path / "whole")
    assert not [name for name in names if "joint_text.0" in name or "mapping.2" in name]
    assert "step_2.joint_text.1.weight" in names

    pipeline = Pipeline.from_pretrained(tmp_path / "whole", model=Awkward)  # It checks the frozen parts' hash.
    assert (pipeline(pipeline.captions[0]) == pipeline(pipeline.captions[0])).all()
    with pytest.raises(TivganError, match="spec Awkward"):
        Pipeline.from_pretrained(tmp_path / "whole")
    with pytest.raises(TivganError, match="frozen-seed: the run has 5"):
        train_here(tmp_path / "whole", model=Awkward, frozen_seed=6)


def test_frozen_parts_that_a_resume_could_not_rebuild_are_refused_at_once(train_here, tmp_path):
    class Unseeded(Awkward):
        frozen_seed: int | None = None

    with pytest.raises(TivganError, match="frozen parameters"):
        train_here(tmp_path, model=Unseeded)
    assert not checkpoints(tmp_path)


EXAMPLES = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/extending.md").read_text(), re.MULTILINE | re.DOTALL)

# Runs an example with its `train` made tiny: whole, then in two legs, and then under DeepSpeed.
HARNESS = """
import runpy, tivgan

def train(usual=tivgan.train, **options):
    options |= {small!r} | {{"data": {data!r}, "iterations": (2, 2, 2), "batch_size": 4, "log_every": 1}}
    # At the usual rates, rounding can flip a new discriminator's first Adam step. Its moments still show each gradient.
    options |= {{"precision": "fp32", "generator_lr": 1e-6, "discriminator_lr": 1e-6}}
    usual(**options | {{"out": "stopped", "stop_after": 3}})
    usual(**options | {{"out": "stopped"}})
    usual(**options | {{"out": "zero", "backend": "deepspeed", "stop_after": 3}})
    usual(**options | {{"out": "zero"}})
    return usual(**options | {{"out": "whole"}})

tivgan.train = train
runpy.run_path("example.py", run_name="__main__")
"""


@pytest.mark.parametrize("example", EXAMPLES, ids=["loss", "generator"])
def test_the_manuals_examples_resume_exactly_on_two_ranks(example, shapes, tmp_path):
    assert len(example.splitlines()) < 40
    (tmp_path / "example.py").write_text(example)
    (tmp_path / "harness.py").write_text(HARNESS.format(small=SMALL, data=str(shapes)))
    launcher = ["--config_file", ROOT / "accelerate_config.yaml", "--num_processes", "2"]
    command = ["accelerate", "launch", *launcher, "--main_process_port", str(free_port()), "harness.py"]
    environment = shell_environment(OMP_NUM_THREADS="1")
    finished = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=280)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert_identical(tmp_path / "stopped", tmp_path / "whole")
    assert_equal_to_rounding(tmp_path / "zero", tmp_path / "whole")
    if "losses=" in example:
        assert metrics(tmp_path / "whole")[-1]["g_own_steady_light"] > 0
    tivgan("train", "--out", tmp_path / "whole", "--iterations", 2, 2, 3).refused("Files never bring code")
