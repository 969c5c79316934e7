"""Streams, blends, changes of prompt and loops. What they look like on a trained model is in benchmarks/."""

import base64
import io
import re
from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image

from tivgan import Pipeline, TivganError, write_video
from tivgan.base.randomness import Purpose, uniform, uniform_stream
from tivgan.inference.directing import blended, handed_over, looped

LEFT, UP = "a red circle moves left", "a blue square moves up"


@pytest.fixture(scope="module")
def pipeline(finished_run):
    return Pipeline.from_pretrained(finished_run, "cpu")


def test_a_streams_draws_are_those_of_one_long_rollout():
    draw = uniform_stream(7, Purpose.SAMPLING)
    parts = [draw(count) for count in (3, 1, 10, 5)]
    np.testing.assert_array_equal(np.concatenate(parts), uniform(7, Purpose.SAMPLING, 0, range(1), 19)[0])


@pytest.mark.parametrize("direction", [{}, {"then": {3: UP, 9: LEFT}, "blend_seed": 5, "motion_seed": 6}])
def test_a_stream_starts_with_the_ordinary_video_of_any_length(direction, pipeline):
    frames = np.stack(list(islice(pipeline.stream(LEFT, seed=2, **direction), 50)))
    assert (frames.dtype, frames.shape) == (np.uint8, (50, 32, 32, 3))
    for length in (10, 50):
        np.testing.assert_array_equal(frames[:length], pipeline(LEFT, seed=2, frames=length, **direction)[0])
    assert torch.is_grad_enabled()


def test_a_blend_runs_from_one_prompt_or_seed_to_the_other(pipeline):
    for other, keyword in [(pipeline(UP), {"blend_prompt": UP}), (pipeline(LEFT, seed=9), {"blend_seed": 9})]:
        start, middle, end = (pipeline(LEFT, blend=share, **keyword) for share in (0, 0.5, 1))
        np.testing.assert_array_equal(start, pipeline(LEFT))
        np.testing.assert_array_equal(end, other)
        assert 0 < np.abs(middle - start.astype(int)).mean() < np.abs(end - start.astype(int)).mean()
    np.testing.assert_allclose(pipeline(pipeline.encode([LEFT, UP]).mean(0)), pipeline(LEFT, blend_prompt=UP), atol=2)


def test_blended_noise_keeps_its_variance():
    one, other = torch.randn(2, 10_000, generator=torch.Generator().manual_seed(0))
    assert float(blended(one, other, 0.5).std()) == pytest.approx(1, abs=0.03)


def test_new_motion_keeps_the_scene(pipeline):
    def distance(video):
        return np.abs(video - pipeline(LEFT).astype(int))[:, 0].mean()

    assert 0 < distance(pipeline(LEFT, motion_seed=1)) < distance(pipeline(LEFT, seed=1)) / 3
    assert distance(pipeline(LEFT, motion_seed=0)) == 0


def test_a_new_prompt_changes_nothing_before_its_frame_and_does_not_jump(pipeline):
    [plain], [changed], [other] = (
        pipeline(LEFT, frames=8),
        pipeline(LEFT, frames=8, then={4: UP}),
        pipeline(UP, frames=8),
    )
    np.testing.assert_array_equal(changed[:4], plain[:4])
    assert (changed[4:] != plain[4:]).any()
    assert np.abs(changed[4] - changed[3].astype(int)).mean() < np.abs(other[4] - plain[3].astype(int)).mean() / 2


def test_a_handed_over_rollout_keeps_its_steps_and_ends_as_itself():
    latents = torch.arange(12.0)[:, None]
    joined = torch.stack(list(handed_over(torch.tensor([100.0]), iter(latents), hold=4)))
    assert joined[:5, 0].tolist() == [101, 102, 103, 104, 105]
    assert torch.equal(joined[8:], latents[9:])


def test_a_loop_starts_as_the_clip_does_and_its_seam_is_one_step(pipeline):
    closed = looped(torch.arange(17.0)[:, None, None])[:, 0, 0]
    assert closed[:9].tolist() == list(range(9))
    assert abs(closed[0] - closed[-1]) <= 1
    np.testing.assert_array_equal(pipeline(LEFT, frames=8, loop=True)[:, :4], pipeline(LEFT, frames=4))


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"blend": 0.5}, "second prompt or a second seed"),
        ({"blend_seed": 1, "blend": 2}, "between 0 and 1"),
        ({"then": {4: UP}}, "has only 4"),
        ({"then": {0: UP}}, "frame of a change"),
        ({"then": [UP]}, "dictionary"),
        ({"motion_sed": 1}, "no keyword 'motion_sed'"),
    ],
)
def test_bad_directions(keywords, cause, pipeline):
    with pytest.raises(TivganError, match=cause):
        pipeline(LEFT, **keywords)


def test_moving_saving_and_loading(finished_run, tmp_path):
    pipeline = Pipeline.from_pretrained(finished_run)
    assert pipeline.to("cpu").to(torch.float32) is pipeline
    exact = pipeline(LEFT)
    assert 0 < np.abs(pipeline.to(dtype=torch.bfloat16)(LEFT) - exact.astype(int)).max() < 8
    pipeline.save_pretrained(tmp_path / "model")
    np.testing.assert_array_equal(Pipeline.from_pretrained(tmp_path / "model", "cpu").to(torch.float32)(LEFT), exact)
    for wrong in (lambda: pipeline.to("nowhere"), lambda: pipeline.to(torch.int8)):
        with pytest.raises(TivganError):
            wrong()
    with pytest.raises(TivganError, match="revision is for a model on the hub"):
        Pipeline.from_pretrained(finished_run, revision="main")


def test_clips_show_themselves_and_are_written_at_their_own_rate(pipeline, tmp_path):
    clips = pipeline([LEFT, UP])
    sources = re.findall(r'base64,([^"]+)', clips._repr_html_())
    np.testing.assert_array_equal(Image.open(io.BytesIO(base64.b64decode(sources[1]))).convert("RGB"), clips[1, 0])
    assert clips[0]._repr_html_().count("<img") == 1
    assert clips[0, 0]._repr_html_() is None
    assert (type(clips.mean()), type(clips / 2)) == (np.float64, np.ndarray)

    write_video(clips[0], tmp_path / "one.gif")
    assert Image.open(tmp_path / "one.gif").info["duration"] == 1000 / pipeline.fps
    write_video(np.asarray(clips)[:, :, :31, :31], tmp_path / "odd.mp4", fps=5)
    with pytest.raises(TivganError, match="uint8"):
        write_video(clips / 255, tmp_path / "floats.mp4")
