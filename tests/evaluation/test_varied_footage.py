"""The scores must rank what the eye ranks, on real footage with a held-out part."""

import json
import os
from functools import cache
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from tests.evaluation.test_replay import DISGUISES, disguised
from tests.processes import tivgan
from tivgan.base.frame_size import FrameSize
from tivgan.evaluation.evaluator import Evaluator, score_model
from tivgan.evaluation.features.matcher import Matcher
from tivgan.evaluation.options import Options
from tivgan.evaluation.reference import Data, Shape, draw
from tivgan.evaluation.team import Team
from tivgan.inference.saved_model import load_model
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Dataset

# Two frames, as far apart as those that the caption judge sees of 16. The rest would only cost time.
SHAPE = Shape(FrameSize(64, 64), frames=2, stride=8)
ELSEWHERE = range(1000, 1064)  # Windows that nothing has been calibrated on.


@pytest.fixture(scope="module")
def ucf10(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ucf10")
    tivgan("prepare", real_data / "ucf10", "--out", folder, "--size", 64).ok()
    return folder


@pytest.fixture(scope="module")
def data(ucf10):
    return Data.of_training(ClipSet([Dataset(ucf10)], all_splits=False), SHAPE.frames, SHAPE.stride)


@pytest.fixture(scope="module")
def evaluator(data):
    return Evaluator(data, SHAPE, Options(count=128, quick=True), torch.device("cpu"), Team())


@pytest.fixture(scope="module")
def scored(data, evaluator):
    @cache
    def score(part, *changes):
        videos, partners = draw(getattr(data, part), SHAPE, 0, ELSEWHERE).read(range(len(ELSEWHERE)))
        videos = disguised(videos.flatten(0, 1), changes).view_as(videos)
        with pytest.MonkeyPatch.context() as cheaply:
            if changes:  # Their captions are not looked at.
                cheaply.setattr(Matcher, "videos", lambda _, videos: torch.zeros(len(videos), 512))
            return evaluator(lambda rows: (videos[list(rows)], partners[list(rows)])).facts

    return score


def answers(facts, *questions):
    return [facts["verdict"][question]["answer"] for question in questions]


def test_unseen_real_clips_are_real_varied_and_new(scored):
    facts = scored("reference")
    assert facts["scores"]["replayed"] <= 0.1
    assert facts["floors"]["replayed"] <= 0.1
    assert answers(facts, "real-looking", "moving", "varied", "new") == ["yes"] * 4
    assert facts["overlap"] == []


def test_the_judge_reads_unseen_clips_and_sees_through_swapped_captions(scored):
    facts = scored("reference")  # Its windows are not those that lent the captions.
    assert facts["protocol"]["caption_judge"]["held_out_accuracy"] >= 0.75
    assert answers(facts, "obedient") == ["no"]


@pytest.mark.parametrize("names", [(), ("shift", "mirror", "blur"), ("zoom", "tint")], ids="-".join)
def test_training_clips_are_replays_however_they_are_disguised(scored, names):
    facts = scored("training", *(DISGUISES[name] for name in names))
    assert facts["scores"]["replayed"] >= 0.9
    assert answers(facts, "new") == ["no"]
    if not names:
        assert answers(facts, "real-looking") == ["yes"]


def coarse_cells(frames):
    """Of another size than the judge of fidelity has learnt from."""
    return F.interpolate(F.adaptive_avg_pool2d(frames, 11), frames.shape[2:])


def tiles_of_other_frames(frames):
    tiles = F.unfold(frames, 16, stride=16)
    mixed = torch.stack([tile.roll(2 * number, 0) for number, tile in enumerate(tiles.unbind(2))], 2)
    return F.fold(mixed, frames.shape[2:], 16, stride=16)


def assert_not_real(facts, real):
    assert answers(facts, "real-looking") == ["no"]
    for name in ("fidelity", "coverage"):
        assert facts["scores"][name] < real["scores"][name] / 3, name
    assert facts["scores"]["frame_kernel_distance"] > real["scores"]["frame_kernel_distance"] + 1


@pytest.mark.parametrize("mosaic", [coarse_cells, tiles_of_other_frames])
def test_mosaics_are_not_real(scored, mosaic):
    assert_not_real(scored("training", mosaic), scored("training"))


def test_a_young_models_blobs_are_neither_real_nor_replays(scored, evaluator, ucf10, tmp_path):
    tivgan("train", "--data", ucf10, "--out", tmp_path, "--recipe", "paper", "--iterations", 100).ok()
    facts = score_model(load_model(tmp_path, "cpu"), evaluator).facts
    assert_not_real(facts, scored("training"))
    assert facts["scores"]["replayed"] <= 0.1


@pytest.mark.parametrize(("name", "real_looking"), [("ucf10-blobs", "no"), ("kth", "yes")])
def test_whole_runs_are_judged_as_the_eye_judges_them(name, real_looking):
    """They take a quarter of an hour each, and weights made from this footage may not be passed on."""
    if not (run := Path(os.environ.get("TIVGAN_TEST_RUNS", "unset"), name)).is_dir():
        pytest.skip(f"TIVGAN_TEST_RUNS does not name a folder with the run {name}")
    facts = json.loads(tivgan("evaluate", run, "--json").ok().output)
    assert answers(facts, "real-looking") == [real_looking]
    judge = facts["protocol"]["caption_judge"]
    needed = 0.9 if name == "kth" else 0.75
    assert judge["held_out_accuracy"] >= needed or answers(facts, "obedient") == ["cannot judge"]
