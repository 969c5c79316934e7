"""Real clips, damaged in known ways, stand in for a model. Each damage must worsen the score that is meant for it."""

from functools import cache

import pytest
import torch
import torch.nn.functional as F

from tests.processes import tivgan
from tivgan.base.frame_size import FrameSize
from tivgan.evaluation.evaluator import Evaluator
from tivgan.evaluation.features.extractor import Extractor
from tivgan.evaluation.features.matcher import Matcher
from tivgan.evaluation.options import Options
from tivgan.evaluation.reference import Data, Shape
from tivgan.evaluation.scores import captions, summary
from tivgan.evaluation.team import Team
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Dataset

COUNT, FRAMES = 64, 8


def blurred(videos):
    frames = videos.flatten(0, 1).movedim(-1, 1).float()
    return F.avg_pool2d(frames, 3, 1, 1, count_include_pad=False).movedim(1, -1).round().byte().reshape_as(videos)


DAMAGE = {
    "copied": lambda videos, partners: (videos, partners),
    "blurred": lambda videos, partners: (blurred(videos), partners),
    "frozen": lambda videos, partners: (videos[:, :1].expand_as(videos), partners),
    "shuffled": lambda videos, partners: (videos[:, [3, 7, 0, 5, 1, 6, 2, 4]], partners),
    "reversed": lambda videos, partners: (videos.flip(1), partners),
    "swapped captions": lambda videos, partners: (videos.roll(1, 0), partners.roll(1, 0)),
    "one clip": lambda videos, partners: (videos[:1].expand_as(videos), videos[:1, FRAMES // 2].expand_as(partners)),
    "flickering": lambda videos, partners: (
        videos.clamp(max=235) + 20 * (torch.arange(8) % 2).byte().view(8, 1, 1, 1),
        partners,
    ),
}


def once_a_clip(match):
    known = {}

    def remembered(matcher, videos):
        keys = [video.numpy().tobytes() for video in videos]
        if new := [row for row, key in enumerate(keys) if key not in known]:
            known.update(zip([keys[row] for row in new], match(matcher, videos[new]), strict=True))
        return torch.stack([known[key] for key in keys])

    return remembered


@pytest.fixture(scope="module", params=["shapes", "kth"])
def scored(request, tmp_path_factory):
    if request.param == "shapes":
        folder = request.getfixturevalue("shapes")
    else:
        folder = tmp_path_factory.mktemp("kth")
        source, moving = request.getfixturevalue("real_data") / "kth", ["walking", "jogging", "running"]
        tivgan("prepare", source, "--out", folder, "--size", 32, "--classes", *moving).ok()
    clips, shape = ClipSet([Dataset(folder)]), Shape(FrameSize(32, 32), FRAMES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(summary, "BOOTSTRAPS", 8)
        patch.setattr(captions, "_FEWEST_LESSONS", 64)
        patch.setattr(captions, "_LESSONS_A_CLASS", 4)
        patch.setattr(Extractor, "forget", lambda _: None)  # Most damage only rearranges the same frames.
        patch.setattr(Matcher, "videos", once_a_clip(Matcher.videos))
        patch.setattr("tivgan.evaluation.evaluator._STILLS", 80)
        evaluator = Evaluator(Data(clips, clips), shape, Options(COUNT), torch.device("cpu"), Team())
        real = evaluator.lent.read(range(COUNT))

        @cache
        def score(damage):
            videos, partners = DAMAGE[damage](*real)
            with pytest.MonkeyPatch.context() as cheaply:
                if damage not in ("copied", "reversed", "swapped captions"):  # Only their captions are looked at.
                    cheaply.setattr(Matcher, "videos", lambda _, videos: torch.zeros(len(videos), 512))
                return evaluator(lambda rows: (videos[list(rows)], partners[list(rows)])).facts

        yield score


def test_known_damage_worsens_the_score_meant_for_it(scored):
    def value(damage, name):
        return scored(damage)["scores"][name]

    def worsening(damage, name):
        """In spreads of the undamaged clips' score."""
        return (value(damage, name) - value("copied", name)) / scored("copied")["spreads"][name]

    def answer(damage, question):
        return scored(damage)["verdict"][question]["answer"]

    assert [answer("copied", question) for question in ("real-looking", "moving", "varied")] == ["yes"] * 3
    assert abs(value("copied", "video_kernel_distance") - scored("copied")["floors"]["video_kernel_distance"]) < 1e-3
    assert worsening("blurred", "frame_kernel_distance") > 2
    for damage in ("frozen", "shuffled", "one clip"):
        assert worsening(damage, "video_kernel_distance") > 1, damage
    assert value("frozen", "motion") == 0
    assert value("shuffled", "motion") > 1.2 * value("copied", "motion")
    assert value("flickering", "flicker") > 10 * value("copied", "flicker")
    assert [answer(damage, "moving") for damage in ("frozen", "shuffled", "flickering")] == ["no"] * 3

    assert value("copied", "caption_accuracy") > 0.9
    assert value("reversed", "caption_accuracy") < 0.05
    assert value("swapped captions", "caption_accuracy") < 0.3

    assert value("one clip", "diversity") == 0
    assert value("one clip", "coverage") < 0.6 * value("copied", "coverage")
    assert answer("one clip", "varied") == "no"
