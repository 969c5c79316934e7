"""Small videos that the tests make, and a way to prepare them with no text encoder."""

import json
import zlib

import numpy as np
from PIL import Image

from tests.processes import tivgan
from tivgan.base.frame_size import FrameSize
from tivgan.formats.encoder import Encoder
from tivgan.shards.format.settings import FrameSettings
from tivgan.shards.writing.transcode import transcode


def ramp(count, width=48, height=32):
    """Frame n is flat grey at 20 + 4n (mod 200), so its place can be read back."""
    return (np.full((height, width, 3), 20 + 4 * number % 200, np.uint8) for number in range(count))


def numbers(frames):
    return np.round((frames.mean(axis=(1, 2, 3)) - 20) / 4).astype(int).tolist()


def scene(seed, count=12, width=96, height=64, speed=1):
    """A colourful, blotchy view, which the camera pans across. Each seed is another place."""
    random = np.random.default_rng(seed)
    wide = width + speed * count
    blotches = random.integers(40, 256, (height // 10, wide // 10, 3), dtype=np.uint8)
    view = np.asarray(Image.fromarray(blotches).resize((wide, height), Image.Resampling.BICUBIC))
    return np.stack([view[:, speed * time : speed * time + width] for time in range(count)])


def clips_of(path, size=32, **settings):
    """One file's clips by part, with no command around the decoder."""
    from tivgan.shards.decoding.sources import VideoFile

    source = VideoFile(name=path.name, path=path, size=path.stat().st_size)
    result = transcode(source, FrameSettings(FrameSize.parse(size), **settings), path.with_name(".spool"))
    assert result.origin.decoded, result.origin.skipped
    return {piece.part.name: np.array(piece.frames.pictures()) for piece in result.pieces}


def distance(frames, expected):
    assert frames.shape == expected.shape
    return np.abs(frames.astype(float) - expected).mean()


def write_video(path, frames=None, fps=25, times=None, configure=None, **options):
    """`times` are in milliseconds."""
    from fractions import Fraction

    import av

    frames = list(ramp(10) if frames is None else frames)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, av.open(file, "w", format="mp4", options=options) as container:
        stream = container.add_stream("libx264", fps, {"crf": "8", "preset": "ultrafast"})
        stream.cctx.height, stream.cctx.width, _ = frames[0].shape
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if configure:
            configure(stream)
        for number, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            if times:
                frame.pts, frame.time_base = times[number], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


class HashEncoder:
    """In place of a pretrained encoder where a test is not about text."""

    def __init__(self, name="hash", revision=None, device=None):
        self.record = Encoder(name=name, revision=revision, sha256=None, pooling="mean", prefix="")

    def load(self):
        pass

    def require(self, captions):
        pass

    def __call__(self, captions):
        rows = [np.random.default_rng(zlib.crc32(caption.encode())).normal(size=12) for caption in captions]
        return np.array(rows, np.float32)


def use_hash_encoder():
    from tivgan.models.text import encoder as text_encoder

    text_encoder.TextEncoder = HashEncoder


def prepare(source, out, *options, before=use_hash_encoder):
    return tivgan("prepare", source, "--out", out, "--size", 32, "--workers", 0, *options, before=before)


def facts(data):
    return json.loads(tivgan("inspect", data, "--json").ok().output)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
