"""Replays and overlap, on drawn scenes. Each recording is one random scene, and its clips are siblings."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tests.footage import prepare as prepare_videos
from tests.footage import write_video
from tests.processes import TINY, briefly, tivgan
from tivgan.base.frame_size import FrameSize
from tivgan.evaluation.reference import Data, Shape, draw, draw_widely
from tivgan.evaluation.scores import neighbours as search
from tivgan.evaluation.scores.replay import calibrate
from tivgan.evaluation.team import Team
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Dataset

SHAPE = Shape(FrameSize(64, 64), frames=1)
TRAINED, HELD_OUT = 12, 4  # Recordings.

DISGUISES = {
    "shift": lambda frames: frames.roll((3, -5), (2, 3)),
    "mirror": lambda frames: frames.flip(3),
    "zoom": lambda frames: F.interpolate(frames[..., 3:57, 7:61], 64, mode="bilinear"),
    "tint": lambda frames: frames * torch.tensor([0.9, 0.7, 0.5]).view(3, 1, 1) + 20,
    "blur": lambda frames: F.avg_pool2d(frames, 5, 1, 2, count_include_pad=False),
}


def disguised(pictures, changes):
    frames = pictures.movedim(-1, 1).float()
    for change in changes:
        frames = change(frames)
    return frames.movedim(1, -1).round().byte().contiguous()


def scene(number):
    knots = torch.rand(1, 3, 12, 12, generator=torch.Generator().manual_seed(number))
    return (F.interpolate(knots, 64, mode="bicubic").clamp(0, 1) * 255).byte().movedim(1, -1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """In UCF's names, g is the recording. Held-out g90 shows the scene of g01, and g02 is in both parts."""
    raw = tmp_path_factory.mktemp("raw")
    clips = [("train", group, group, clip) for group in range(TRAINED) for clip in (1, 2)]
    clips += [("test", 20 + group, 20 + group, 1) for group in range(HELD_OUT)] + [
        ("test", 90, 1, 1),
        ("test", 2, 91, 3),
    ]
    for split, group, shown, clip in clips:
        frames = [scene(shown)[0].roll(clip + time // 4, 1).numpy() for time in range(16)]
        write_video(raw / split / "Wave" / f"v_Wave_g{group:02d}_c{clip:02d}.mp4", np.stack(frames))
    prepare_videos(raw, raw.parent / "scenes", "--size", 64).ok()
    return raw.parent / "scenes"


@pytest.fixture(scope="module")
def calibrated(folder):
    data = Data.of_training(ClipSet([Dataset(folder)], all_splits=False), 1, 1)
    neighbours = search.Neighbours(data.training, SHAPE.size, Team(), torch.device("cpu"), torch.float32)
    lent = draw(data.reference, SHAPE, 0, range(16))
    stills = draw_widely(data.training, SHAPE, 0, 2 * TRAINED)
    assert len(set(stills.recordings[:TRAINED])) == TRAINED
    return neighbours, calibrate(neighbours, stills, lent, lent.read(range(16))[0][:, 0], Team())


@pytest.mark.parametrize(
    "names", [(), *((name,) for name in DISGUISES), ("shift", "mirror", "tint", "blur")], ids="-".join
)
def test_no_disguise_hides_a_replay_and_siblings_do_not_either(calibrated, names, monkeypatch):
    monkeypatch.setattr(search, "_FRAMES_AT_ONCE", 100)
    neighbours, replay = calibrated
    found = neighbours.search(disguised(torch.cat([scene(n) for n in range(TRAINED)]), map(DISGUISES.get, names)))
    assert (found["likeness"] > replay.threshold).all()
    recordings = [neighbours.clips.source(neighbours.windows[row].clip)[1] for row in found["nearest"]]
    assert [int(name[-2:]) for name in recordings] == list(range(TRAINED))


def test_new_scenes_and_blank_frames_are_no_replays(calibrated):
    neighbours, replay = calibrated
    fresh = torch.cat([scene(number) for number in range(100, 140)])
    assert (neighbours.search(fresh)["likeness"] > replay.threshold).float().mean() <= 0.1
    assert neighbours.search(torch.full_like(fresh[:1], 90))["likeness"] < 0.1
    assert replay.found == 1


def test_overlap_is_named(calibrated, folder, tmp_path):
    found = {pair["held_out"]: (pair["training"][:-8], pair["why"]) for pair in calibrated[1].overlap}
    assert found == {
        "test/Wave/v_Wave_g02_c03.mp4": ("train/Wave/v_Wave_g02", "the same recording"),
        "test/Wave/v_Wave_g90_c01.mp4": ("train/Wave/v_Wave_g01", "the same picture"),
    }
    tivgan("train", "--data", folder, "--out", tmp_path, *TINY, "--iterations", 1).ok()
    output = tivgan("evaluate", tmp_path, "--count", 16, before=briefly).ok().output
    for text in (output, (tmp_path / "report.html").read_text()):
        assert "v_Wave_g90_c01.mp4 and train/Wave/v_Wave_g01" in text
        assert "Every clip has the same caption" in text
