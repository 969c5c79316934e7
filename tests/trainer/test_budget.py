"""With made-up costs, so that no test depends on the machine's speed."""

import json

import pytest

from tests.processes import TINY, overriding, tivgan
from tests.resnets import varied
from tests.runs import assert_identical, checkpoints, last_metadata
from tivgan.shards.writing import demo
from tivgan.shards.writing.prepare import prepare
from tivgan.shards.writing.vectors import StoredVectors


def with_known_costs():
    """A millisecond for each channel of width, twice that at the later steps, and thrice on the second rank."""
    from tivgan.trainer import budget
    from tivgan.trainer.costs import Cost

    budget.cost = lambda job, step, _: Cost(job.spec.width / 1000 * (1 + bool(step)) * (1 + 2 * job.engine.rank), 0)


@pytest.fixture(scope="module")
def large_frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    prepare(demo.demo_plan(128, 16, clips_a_caption=1), folder, StoredVectors(demo.VECTORS))
    return folder


def options_of(run):
    return json.loads((run / "config.json").read_text())


def test_the_schedule_fills_the_budget_is_stored_and_resumes_exactly(train, tmp_path):
    arguments = train(tmp_path / "a", "--budget", "0.05s", "--iterations", 10, 0, 5)
    tivgan(*arguments, "--stop-after", 4, before=with_known_costs, ranks=2).ok()
    assert options_of(tmp_path / "a")["iterations"] == [6, 0, 3]
    tivgan(*arguments, ranks=2).ok()  # At whatever speed this machine has.
    tivgan(*train(tmp_path / "b", "--iterations", 6, 0, 3), ranks=2).ok()
    assert_identical(tmp_path / "a", tmp_path / "b")
    tivgan(*train(tmp_path / "a", "--budget", "1h")).refused("--budget: the run has 0.05s")
    tivgan("train", "--out", tmp_path / "a", "--iterations", 6, 0, 4).ok()
    assert last_metadata(tmp_path / "a")["iteration"] == "10"


@pytest.mark.parametrize(
    ("budget", "given", "expected"),
    [("1m", [], (64, 32)), ("10m", [], (64, 48)), ("2d", [], (128, 48)), ("1m", ["--preset", "base"], (128, 48))],
)
def test_a_larger_budget_buys_a_larger_model(budget, given, expected, large_frames, resnet, tmp_path):
    flags = ["--data", large_frames, "--out", tmp_path, "--batch-size", 1, "--stop-after", 1, *varied(resnet), *given]
    tivgan("train", "--budget", budget, *flags, before=with_known_costs).ok()
    assert (options_of(tmp_path)["size"], options_of(tmp_path)["width"]) == expected


def test_a_budget_is_really_measured_and_one_too_short_is_refused(train, tmp_path):
    tivgan(*train(tmp_path, "--budget", "0s")).refused("too short")
    tivgan(*train(tmp_path, "--budget", "soon")).refused("--budget", "45m")
    assert not checkpoints(tmp_path)
    tivgan(*train(tmp_path, "--budget", "1h", "--stop-after", 1)).ok()
    assert sum(options_of(tmp_path)["iterations"]) > 100


def test_a_cpu_that_would_get_base_is_told_before_it_starts(large_frames, tmp_path):
    arguments = overriding("train", "--data", large_frames, *TINY, "--stop-after", 1)
    output = tivgan(*arguments, "--out", tmp_path / "a").ok().output
    assert output.index("trains for days") < output.index("Starting")
    assert "days" not in tivgan(*arguments, "--out", tmp_path / "b", "--preset", "small").ok().output
