import numpy as np
import pytest
import torch

from tests.runs import checkpoints
from tivgan import Pipeline, TivganError
from tivgan.inference import renderer

KNOWN, NEW = "a red circle moves left", "a green box that slides upward"


@pytest.fixture(scope="module")
def pipeline(finished_run):
    return Pipeline.from_pretrained(finished_run, "cpu")


def test_video_i_comes_from_seed_plus_i_whatever_else_is_in_the_batch(pipeline):
    videos = pipeline([KNOWN, NEW, KNOWN], seed=7)
    assert (videos.dtype, videos.shape) == (np.uint8, (3, 4, 32, 32, 3))
    np.testing.assert_array_equal(videos[1:2], pipeline([NEW], seed=8))
    np.testing.assert_array_equal(videos[2:], pipeline(KNOWN, seed=9))
    assert (videos[0] != videos[2]).any()
    assert (videos[1] != pipeline([KNOWN], seed=8)).any()


@pytest.mark.parametrize("seeds", [[2, 3, 4, 5, 6], [7, 7, 1, 0, 4]], ids=str)
@pytest.mark.parametrize("direction", [{}, {"loop": True}, {"then": {3: KNOWN}}], ids=str)
def test_clips_that_share_a_batch_as_on_a_gpu_stay_independent(seeds, direction, pipeline, finished_run, monkeypatch):
    monkeypatch.setitem(renderer.ROWS, "cpu", 3)
    shared, captions = Pipeline.from_pretrained(finished_run, "cpu").to(torch.float32), pipeline.captions[:5]
    clips = shared(captions, seeds, 6, motion_seed=seeds[::-1], **direction)
    monkeypatch.undo()
    single = Pipeline.from_pretrained(finished_run, "cpu").to(torch.float32)
    for clip, caption, seed, motion in zip(clips, captions, seeds, seeds[::-1], strict=True):
        np.testing.assert_array_equal(clip, shared(caption, seed, 6, motion_seed=motion, **direction)[0])
        assert np.abs(clip.astype(int) - single(caption, seed, 6, motion_seed=motion, **direction)[0]).max() <= 1


def test_each_video_can_have_its_own_seed(pipeline):
    np.testing.assert_array_equal(pipeline([KNOWN, KNOWN], seed=[1, 1]), pipeline(KNOWN, seed=1).repeat(2, 0))
    for wrong in ({"seed": [1, 1]}, {"seed": 0.5}, {"seed": "1"}, {"frames": 2.5}, {"truncation": None}):
        with pytest.raises(TivganError):
            pipeline(KNOWN, **wrong)
    with pytest.raises(TivganError, match="must be text"):
        pipeline(None)


def test_the_encoder_gives_a_training_caption_its_stored_vector(pipeline):
    stored, encoded = pipeline([KNOWN]), pipeline([KNOWN.upper()])  # The default encoder is uncased.
    assert np.abs(stored.astype(int) - encoded).max() <= 1


def test_a_longer_video_starts_like_a_shorter_one(pipeline):
    assert np.abs(pipeline([KNOWN], frames=100)[:, :4].astype(int) - pipeline([KNOWN])).max() <= 1


def test_one_checkpoint_gives_its_own_length_and_leaves_the_random_state_alone(finished_run):
    state = torch.get_rng_state()
    assert Pipeline.from_pretrained(checkpoints(finished_run)[1], "cpu")([KNOWN]).shape[1] == 2
    assert torch.equal(state, torch.get_rng_state())


def test_truncation_narrows_the_noise_down_to_one_video(pipeline):
    def spread(truncation):
        return pipeline([KNOWN] * 8, truncation=truncation).astype(float).std(0).mean()

    assert 0 == spread(0) < spread(0.5) < spread(1)
    with pytest.raises(TivganError, match="between 0 and 1"):
        pipeline(KNOWN, truncation=float("nan"))
