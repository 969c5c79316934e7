import pytest
import torch
from torchmetrics.image.fid import _compute_fid
from torchmetrics.image.kid import poly_mmd

from tivgan.evaluation.scores.distances import covered, frechet_distance, kernel_distance


def features(count, width, shift=0.0, seed=0):
    generator = torch.Generator().manual_seed(seed)
    mixing = torch.randn(width, width, generator=generator, dtype=torch.float64) / width**0.5
    return torch.randn(count, width, generator=generator, dtype=torch.float64) @ mixing + shift


def library_frechet(real, other):
    return float(_compute_fid(real.mean(0), real.T.cov(), other.mean(0), other.T.cov()))


@pytest.mark.parametrize(("count", "width"), [(300, 24), (40, 64)], ids=["many clips", "fewer clips than features"])
def test_distances_agree_with_torchmetrics(count, width):
    real, other, once = features(count, width), features(count, width, 0.2, seed=1), torch.ones(2, count).double()
    assert kernel_distance(real[:, None], other[:, None])(*once) == pytest.approx(float(poly_mmd(real, other)), 1e-9)
    assert frechet_distance(real[:, None], other[:, None])(*once) == pytest.approx(library_frechet(real, other), 1e-6)


def test_a_weight_is_how_often_a_clip_is_drawn():
    real, other = features(120, 8).view(60, 2, 8), features(120, 8, 0.3, seed=1).view(60, 2, 8)
    counts = torch.arange(60) % 3
    repeated = (side.repeat_interleave(counts, 0).flatten(0, 1) for side in (real, other))
    assert frechet_distance(real, other)(counts.double(), counts.double()) == pytest.approx(library_frechet(*repeated))
    kept = (counts > 0).double()
    alone = kernel_distance(real[counts > 0], other[counts > 0])(*torch.ones(2, 40).double())
    assert kernel_distance(real, other)(kept, kept) == pytest.approx(alone)


def test_frames_of_one_clip_are_never_paired():
    real, other, once = features(50, 8), features(50, 8, seed=1), torch.ones(2, 50).double()
    fourfold = kernel_distance(*(side[:, None].expand(-1, 4, -1) for side in (real, other)))
    assert fourfold(*once) == pytest.approx(float(poly_mmd(real, other)))


def test_sets_may_differ_in_clips_and_in_frames():
    real, other = features(50, 8), features(20, 8, 0.4, seed=1)
    once = torch.ones(50).double(), torch.ones(20).double()
    single = kernel_distance(real[:, None], other[:, None])(*once)
    assert kernel_distance(real[:, None].expand(-1, 4, -1), other[:, None])(*once) == pytest.approx(single)


def test_a_point_is_covered_by_a_sound_one_within_its_fifth_strangers_distance():
    real, everyone, yes = torch.arange(8.0)[:, None], ~torch.eye(8, dtype=torch.bool), torch.tensor([True])
    assert covered(real, torch.tensor([[-3.1]]), yes, everyone).tolist() == [1, 0, 0, 0, 0, 0, 0, 0]
    assert covered(real, real[[2, 5]], torch.tensor([True, False]), everyone).tolist() == [1, 1, 1, 1, 0, 0, 0, 0]
    recordings = torch.tensor([0, 0, 0, 0, 0, 1, 1, 2])
    found = covered(real, torch.tensor([[12.0]]), yes, recordings[:, None] != recordings)
    assert found[:5].isnan().all()
    assert found[5:].tolist() == [0, 0, 1]
