import json
import sys

import numpy as np
import pytest
import torch

from tests.processes import TINY, overriding, tivgan
from tests.resnets import varied, write_resnet
from tests.runs import assert_equal_to_rounding, assert_identical, last_metadata, last_tensors, metrics
from tests.trainer.test_exact_resume import DDP, LINUX_ONLY, ZERO_2
from tivgan import Pipeline
from tivgan.inference.directing import Take
from tivgan.inference.renderer import Renderer
from tivgan.inference.saved_model import load_model
from tivgan.models.generator import Noise, Wanted
from tivgan.shards.reading import loader
from tivgan.trainer import data
from tivgan.trainer.footage import names_no_direction
from tivgan.trainer.iteration.timing import timing_from
from tivgan.trainer.iteration.warping import warp_from, warped
from tivgan.trainer.settings.starting import new_settings

# Adam's first step on the motion layers is the gradient's sign, and among so many weights rounding decides one. At the
# usual rate that would part two runs. G's gradients are still compared, as Adam's moments.
COMPARABLE = ["--precision", "fp32", "--generator-lr", 1e-6]


@pytest.fixture(scope="module")
def train_varied(train, resnet):
    return lambda out, *more: train(out, *varied(resnet), "--iterations", 2, 2, 2, 2, "--log-every", 1, *more)


@pytest.fixture(scope="module")
def varied_run(train_varied, tmp_path_factory):
    run = tmp_path_factory.mktemp("varied")
    tivgan(*train_varied(run, *COMPARABLE)).ok()
    return run


@pytest.mark.parametrize("backend", [DDP, pytest.param(ZERO_2, marks=LINUX_ONLY)], ids=["ddp", "deepspeed"])
def test_it_resumes_bit_for_bit_on_three_ranks(backend, train_varied, tmp_path):
    options = [*backend, "--precision", "bf16"]
    tivgan(*train_varied(tmp_path / "whole", *options), ranks=3).ok()
    for count in (2, 3, 3):
        tivgan(*train_varied(tmp_path / "stopped", *options, "--stop-after", count), ranks=3).ok()
    assert_identical(tmp_path / "stopped", tmp_path / "whole")


def test_it_is_the_same_on_any_ranks_and_backend(varied_run, train_varied, tmp_path):
    other = ZERO_2 if sys.platform == "linux" else DDP
    for ranks, options in [(2, [*DDP, "--micro-batch-size", 2]), (3, other), (1, DDP)]:
        tivgan(*train_varied(tmp_path, *COMPARABLE, "--stop-after", 3, *options), ranks=ranks).ok()
    # Among so many ReLUs, rounding tips one over its kink. That shows in a few moments, and not in the weights.
    assert_equal_to_rounding(tmp_path, varied_run, moments_slack=5e-3)
    assert {"d_image_features", "g_image_features", "g_step_motion"} <= metrics(varied_run)[-1].keys()


def decode_each_batch():
    loader.KEEP_DECODED_UP_TO = 0


def load_whole_windows():
    data.frames_to_load = lambda *_: None


def test_loading_only_the_frames_that_are_seen_changes_no_bit(train_varied, tmp_path):
    options = ["--iterations", 0, 0, 0, 3, "--stride", 2]
    for name, before in [("whole", load_whole_windows), ("kept", None), ("decoded", decode_each_batch)]:
        tivgan(*train_varied(tmp_path / name, *options), before=before).ok()
    assert_identical(tmp_path / "kept", tmp_path / "whole")
    assert_identical(tmp_path / "decoded", tmp_path / "whole")


def test_the_feature_network_is_not_saved_not_needed_to_sample_and_must_stay_the_same(train_varied, tmp_path):
    network = write_resnet(tmp_path / "network", seed=1)
    tivgan(*train_varied(tmp_path / "run", "--features", network, "--stop-after", 3)).ok()
    assert not [name for name in last_tensors(tmp_path / "run") if "resnet" in name]
    network = network.rename(tmp_path / "moved")
    tivgan("train", "--out", tmp_path / "run", "--features", network, "--stop-after", 1).ok()
    write_resnet(network, seed=2)
    tivgan("train", "--out", tmp_path / "run").refused("frozen parameters", "not those")
    (network / "model.safetensors").unlink()
    tivgan("train", "--out", tmp_path / "run").refused("--features")
    tivgan("export", tmp_path / "run", "--out", tmp_path / "model", "--onnx").ok()
    assert str(tmp_path) not in (tmp_path / "model/config.json").read_text()
    pipeline = Pipeline.from_pretrained(tmp_path / "model")
    assert pipeline(pipeline.captions[0], frames=5).shape == (1, 5, 32, 32, 3)


def test_a_motion_seed_keeps_a_steady_scene_and_changes_its_motion(varied_run):
    model = load_model(varied_run)
    takes = (Take({0: model.text.projected[0]}, seed=1, motion_seed=seed) for seed in (None, 2))
    one, other = (next(Renderer(model)._latents({0: take}))[0] for take in takes)
    state = model.spec.hidden_size
    assert torch.equal(one[state:], other[state:])
    assert (one[:state] - other[:state]).abs().mean() > 0.1


def test_options_that_cannot_work_are_refused(train_varied, tmp_path):
    tivgan(*train_varied(tmp_path / "a", "--content-size", 0)).refused("--steady-scene needs a --content-size")
    (tmp_path / "network").mkdir()
    (tmp_path / "network/model.safetensors").write_bytes(b"not weights")
    tivgan(*train_varied(tmp_path / "b", "--features", tmp_path / "network")).refused("Cannot load the feature network")
    tivgan(*train_varied(tmp_path / "b", "--features", "none")).ok()


def footage(folder, scenes, caption):
    """Forty clips of a square that moves over one of so many backgrounds."""
    from PIL import Image

    random = np.random.default_rng(0)
    backgrounds = random.integers(256, size=(scenes, 4, 4, 3), dtype=np.uint8).repeat(8, 1).repeat(8, 2)
    for number in range(40):
        frames, (top, left) = np.stack([backgrounds[number % scenes]] * 4), random.integers(16, size=2)
        for time, frame in enumerate(frames):
            frame[top : top + 12, left + time : left + time + 12] = random.integers(256, size=3)
        path = folder / "raw" / (caption if number % 2 else "sitting") / f"{number}.gif"
        path.parent.mkdir(parents=True, exist_ok=True)
        first, *others = map(Image.fromarray, frames)
        first.save(path, save_all=True, append_images=others, duration=40)
    np.savez(folder / "vectors.npz", captions=[caption, "sitting"], vectors=np.eye(2, 8))
    options = ["--size", 32, "--vectors", folder / "vectors.npz", "--no-cuts", "--no-trim", "--min-frames", 2]
    tivgan("prepare", folder / "raw", "--out", folder / "data", *options).ok()
    return folder / "data"


@pytest.mark.parametrize(
    ("scenes", "caption", "recipe", "expected"),
    [
        (5, "jumping", "best", ("plain", False, False)),
        (40, "jumping", "best", ("varied", True, True)),
        (40, "turning left", "best", ("varied", False, True)),
        (40, "jumping", "paper", ("varied", False, False)),
    ],
)
def test_the_data_decides_the_footage_and_the_mirroring(scenes, caption, recipe, expected, tmp_path):
    data, run = footage(tmp_path, scenes, caption), tmp_path / "run"
    options = ["--recipe", recipe, "--features", "none", "--iterations", 1, 1]
    tivgan(*overriding("train", "--data", data, "--out", run, *TINY, *options)).ok()
    stored = json.loads((run / "config.json").read_text())
    assert (stored["footage"], stored["mirror"], stored["steady_scene"]) == expected


@pytest.mark.parametrize(
    "caption", ["runs Left to right", "spins counterclockwise", "läuft", "marche à gauche", "向左"]
)
def test_a_caption_that_may_name_a_side_forbids_mirroring(caption):
    assert names_no_direction(["push ups", "a man plays a guitar"])
    assert not names_no_direction(["push ups", caption])


def test_the_step_discriminator_teaches_only_motion():
    torch.manual_seed(0)
    spec = new_settings({"footage": "varied", "width": 4, "max_width": 8}).spec
    generator, wanted = spec.generator(), Wanted(torch.tensor([[0, 2]]), torch.tensor([1]))
    noise = Noise(torch.randn(2, spec.initial_size), torch.randn(2, 3, spec.noise_size))
    generator(torch.randn(1, spec.text_size), noise, wanted).video.square().sum().backward()
    for name, parameter in generator.named_parameters():
        assert (parameter.grad is not None) == name.startswith(("recurrence.", "frame_generator.motion.")), name


@torch.no_grad()
def test_a_new_steady_generators_state_swings_smoothly_for_ever():
    torch.manual_seed(0)
    spec = new_settings({"footage": "varied", "width": 4, "max_width": 8}).spec
    noise = Noise(torch.randn(16, spec.initial_size), torch.zeros(16, 500, spec.noise_size))
    states = spec.generator().latents(torch.randn(16, spec.text_size), noise)[..., : spec.hidden_size]
    early, late = (part.diff(dim=1).abs().mean() for part in (states[:, :16], states[:, -16:]))
    assert 1 / 1.5 < late / early < 1.5
    assert states.diff(2, dim=1).abs().mean() < late / 3


@pytest.mark.parametrize("frames", [1, 2, 4, 8, 16, 128])
def test_the_frames_seen_are_evenly_spaced_and_reach_all_over_the_window(frames):
    settings = new_settings({"footage": "varied"})
    start, seen = timing_from(np.random.default_rng(0).random((4000, 3)), frames, *settings)
    assert seen.unique().tolist() == list(range(frames))
    assert not seen.diff(2, dim=1).any()
    assert start.unique().tolist() == (list(range(settings.experiment.late_start + 1)) if frames > 1 else [0])


def test_a_run_starts_from_one_of_half_its_size_and_draws_what_that_drew(train, resnet, tmp_path):
    small, large = tmp_path / "small", tmp_path / "large"
    sizes = ["--size", 16, "--width", 16, "--max-width", 16]
    tivgan(*train(small, *varied(resnet), *sizes, "--iterations", 30, 2)).ok()
    still = ["--generator-lr", 1e-9, "--discriminator-lr", 1e-9, "--iterations", 0, 1]
    tivgan("train", "--out", large, "--init-from", small, "--size", 32, *still, ranks=2).ok()
    before, after = (Pipeline.from_pretrained(run) for run in (small, large))
    wanted = before(before.captions).repeat(2, 2).repeat(2, 3).astype(float)
    assert np.abs(after(after.captions) - wanted).mean() < np.abs(wanted - wanted.mean()).mean() / 2
    kept = last_tensors(large)["image.pixels.blocks.1.down.weight"]
    torch.testing.assert_close(kept, last_tensors(small)["image.pixels.blocks.0.down.weight"])
    tivgan("train", "--out", large, "--init-from", small, "--size", 32, *still[:-1], 2).ok()
    assert last_metadata(large)["iteration"] == "2"


def test_a_source_that_cannot_be_enlarged_is_refused(train, tmp_path):
    tivgan(*train(tmp_path / "small", "--size", 16, "--width", 3, "--iterations", 1)).ok()
    tivgan("train", "--out", tmp_path / "large", "--init-from", tmp_path / "small", "--size", 32).refused("--width")


@pytest.mark.parametrize("feature_size", [32, 48, 128])
def test_without_distortion_a_warp_only_resizes(feature_size):
    options = {"size": "112x64", "feature_size": feature_size, "distortion": 0, "jitter": 0, "precision": "fp32"}
    frames = torch.rand(2, 1, 3, 64, 112, generator=torch.Generator().manual_seed(0))
    found = warped(frames, warp_from(torch.from_numpy(np.random.default_rng(0).random((2, 6))), *new_settings(options)))
    shape = feature_size, feature_size * 7 // 4
    expected = torch.nn.functional.interpolate(frames[:, 0], shape, mode="bilinear", antialias=True)
    torch.testing.assert_close(found[:, 0], expected)
