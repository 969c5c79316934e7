import subprocess
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from tests.footage import numbers, prepare, ramp, write_video
from tivgan import open_clips
from tivgan.base.frame_size import FrameSize
from tivgan.shards.decoding.clock import at_rate
from tivgan.shards.decoding.sources import VideoFile
from tivgan.shards.format.settings import FrameSettings
from tivgan.shards.writing.transcode import transcode


def source(path):
    return VideoFile(name=path.name, path=path, size=path.stat().st_size, captions=("c",))


def decode(path, size=32, **settings):
    return next(
        np.stack(list(footage.frames))
        for footage in source(path).footage(FrameSettings(FrameSize.parse(size), **settings))
    )


def marked(width, height):
    """Black, with a white square of side 16 in the middle and red along the top."""
    frame = np.zeros((height, width, 3), np.uint8)
    frame[height // 2 - 8 : height // 2 + 8, width // 2 - 8 : width // 2 + 8] = 255
    frame[:8, :, 0] = 255
    return [frame] * 2


def white_extent(frame):
    white = frame.min(2) > 128
    return white.any(0).sum(), white.any(1).sum()


@pytest.mark.parametrize(
    ("fit", "aspect", "extent"), [("crop", 1, (8, 8)), ("squeeze", 1, (4, 8)), ("crop", 2, (16, 8))]
)
def test_proportions(fit, aspect, extent, tmp_path):
    def configure(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)

    assert (
        white_extent(decode(write_video(tmp_path / "v.mp4", marked(128, 64), configure=configure), fit=fit)[0])
        == extent
    )


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation(turns, tmp_path):
    def turned(degrees):
        def configure(stream):
            stream.cctx.pix_fmt = "yuv444p"  # Halved colour lies off a pixel's centre, and FFmpeg does not turn that.
            stream.set_display_rotation(degrees)

        return decode(write_video(tmp_path / f"{degrees}.mp4", marked(128, 64), configure=configure))

    np.testing.assert_array_equal(turned(90 * turns), np.rot90(turned(0), turns, axes=(1, 2)))


def test_fine_stripes_do_not_alias(tmp_path):
    stripes = np.zeros((250, 250, 3), np.uint8)
    stripes[:, ::2] = 255
    assert decode(write_video(tmp_path / "v.mp4", [stripes] * 2))[:, :, 2:-2].std() < 3


@pytest.mark.parametrize(
    ("source_fps", "fps", "expected"),
    [(30, 10, [0, 3, 6, 9]), (10, 20, sorted([*range(12)] * 2)), (25, 25, [*range(12)])],
)
def test_fps_drops_and_repeats_frames(source_fps, fps, expected, tmp_path):
    assert numbers(decode(write_video(tmp_path / "v.mp4", ramp(12), source_fps), fps=fps)) == expected


def test_variable_frame_rate_follows_the_clock(tmp_path):
    path = write_video(tmp_path / "v.mp4", ramp(6), times=[0, 50, 100, 400, 450, 500])
    assert numbers(decode(path, fps=10)) == [0, 2, 2, 2, 3, 5]


def test_a_jump_in_the_clock_does_not_fill_the_disk():
    assert list(at_rate([(0, "a"), (1e9, "b"), (0, "c")], 1 / 25, 25)) == ["a", "b", "c"]


def test_a_long_video_becomes_equal_clips(tmp_path):
    write_video(tmp_path / "raw/long/v.mp4", ramp(1030, 16, 16))
    prepare(tmp_path / "raw", tmp_path / "data").ok()
    clips = list(open_clips(tmp_path / "data"))
    assert [clip.source for clip in clips] == [f"long/v.mp4#{r}" for r in ("1-343", "344-686", "687-1030")]
    assert numbers(np.concatenate([clip.frames for clip in clips])) == [number % 50 for number in range(1030)]


def test_a_file_cut_inside_its_frames_is_not_kept_in_part(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(30, 32, 32, 3), dtype=np.uint8)
    whole, cut = write_video(tmp_path / "v.mp4", noise), tmp_path / "cut.avi"
    import av

    with av.open(whole) as given, av.open(cut, "w", format="mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream_from_template(given.streams.video[0])
        for packet in (packet for packet in given.demux() if packet.size):
            packet.stream = stream
            container.mux(packet)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 2 // 3])
    [(_, reason)] = transcode(source(cut), FrameSettings(FrameSize(32, 32)), tmp_path / "spool").origin.skipped
    assert "cut short" in reason


def test_a_playlist_that_poses_as_a_video_opens_nothing(tmp_path):
    write_video(tmp_path / "private.mp4")
    (tmp_path / "v.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(ValueError, match="Invalid"):
        decode(tmp_path / "v.mp4")


def test_real_files_match_ffmpeg(real_data, require, tmp_path):
    """Upright, in proportion, in the right colours and in order, against the ffmpeg program as the reference."""
    require("ffmpeg")
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/formats").symlink_to(real_data / "formats")
    prepare(tmp_path / "raw", tmp_path / "data", "--size", 64, "--no-cuts", "--no-trim").ok()
    dataset = open_clips(tmp_path / "data")
    assert all(entry.reason.startswith("too short") for entry in dataset.skipped)
    assert len(dataset) + len(dataset.skipped) == len(list((real_data / "formats").iterdir()))
    square = "format=rgb24,crop='min(iw,ih/sar)':'min(ih,iw*sar)',scale=64:64:flags=bicubic"
    for clip in dataset:
        untagged_hd = "scale=in_color_matrix=bt709," if clip.source.endswith("testsrc2_vp9.webm") else ""
        command = ["ffmpeg", "-v", "error", "-i", tmp_path / "raw" / clip.source, "-vf", untagged_hd + square]
        raw = subprocess.run([*command, "-fps_mode", "passthrough", "-f", "rawvideo", "-"], capture_output=True).stdout
        expected = np.frombuffer(raw, np.uint8).reshape(-1, 64, 64, 3).astype(float)
        assert clip.frames.shape == expected.shape, clip.source
        difference = clip.frames - expected
        assert np.abs(difference).mean() < 8, clip.source
        blocks = difference.reshape(-1, 4, 16, 4, 16, 3).mean(axis=(2, 4))  # A wrong range or matrix shows here.
        assert np.abs(blocks).mean() < 2.5, clip.source


def test_pictures_in_natural_order_upright_and_from_sixteen_bits(tmp_path):
    folder = tmp_path / "raw/wave/clip"
    folder.mkdir(parents=True)
    for number, frame in enumerate(ramp(12)):
        Image.fromarray(frame[..., 0].astype(np.uint16) * 257).save(folder / f"frame{number}.png")
    turned = Image.Exif()
    turned[0x0112] = 6  # To be shown a quarter turn clockwise.
    Image.fromarray(marked(64, 64)[0]).save(folder / "frame12.JPG", exif=turned)
    prepare(tmp_path / "raw", tmp_path / "data", "--no-cuts").ok()
    [clip] = open_clips(tmp_path / "data")
    assert (clip.caption, numbers(clip.frames[:12])) == ("wave", list(range(12)))
    assert clip.frames[12, :, -2:, 0].mean() > 200
