"""Other ways to store a clip: `python -m benchmarks.frame_formats VIDEO...`, on their central 128 px.

For each: the bytes of a frame, how near it is to the source, and the time to decode a window of 16 frames and of one.
"""

import io
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from itertools import islice

import av
import numpy as np
import simplejpeg
from PIL import Image, ImageOps

from tivgan.base.wording import table
from tivgan.shards.format.source import Frame

_SIDE, _FRAMES, _WINDOW, _GROUP = 128, 48, 16, 16

Stored = tuple[list[bytes], Callable[[range], list[Frame]]]  # A record for each frame, and how to read a window.


def jpeg(quality: int, colour: str, frames: Sequence[Frame]) -> Stored:
    records = [simplejpeg.encode_jpeg(frame, quality, colorsubsampling=colour, fastdct=False) for frame in frames]
    return records, lambda window: [simplejpeg.decode_jpeg(records[number]) for number in window]


def webp(quality: int, frames: Sequence[Frame]) -> Stored:
    records = []
    for frame in frames:
        Image.fromarray(frame).save(file := io.BytesIO(), "webp", quality=quality)
        records.append(file.getvalue())
    return records, lambda window: [np.asarray(Image.open(io.BytesIO(records[number]))) for number in window]


def h264(rate_factor: int, frames: Sequence[Frame]) -> Stored:
    """With no container, and a key frame that any window can start from in each group."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = _SIDE, _SIDE, "yuv420p", Fraction(25)
    encoder.options = {"crf": str(rate_factor), "tune": "fastdecode", "g": str(_GROUP), "bf": "0", "sc_threshold": "0"}
    pictures = [av.VideoFrame.from_ndarray(frame, format="rgb24") for frame in frames]
    for number, picture in enumerate(pictures):
        picture.pts = number
    records = [bytes(packet) for picture in (*pictures, None) for packet in encoder.encode(picture)]
    decoder, converter = av.CodecContext.create("h264", "r"), av.video.reformatter.VideoReformatter()
    decoder.thread_count = 1

    def read(window: range) -> list[Frame]:
        needed = records[window.start // _GROUP * _GROUP : window.stop]
        decoded = [picture for record in needed for picture in decoder.decode(av.Packet(record))][-len(window) :]
        converted = (converter.reformat(picture, format="rgb24", threads=1) for picture in decoded)
        return [picture.to_ndarray().astype(np.uint8, copy=False) for picture in converted]

    return records, read


FORMATS: dict[str, Callable[[Sequence[Frame]], Stored]] = {
    "JPEG 90, 4:4:4": partial(jpeg, 90, "444"),
    "JPEG 90, 4:2:0": partial(jpeg, 90, "420"),
    "JPEG 75, 4:2:0": partial(jpeg, 75, "420"),
    "WebP 90": partial(webp, 90),
    "H.264, CRF 14": partial(h264, 14),
    "H.264, CRF 20": partial(h264, 20),
}


def frames_of(path: str) -> list[Frame]:
    with av.open(path) as container:
        pictures = islice(container.decode(video=0), _FRAMES)
        return [np.array(ImageOps.fit(picture.to_image(), (_SIDE, _SIDE))) for picture in pictures]


def measured(store: Callable[[Sequence[Frame]], Stored], frames: Sequence[Frame]) -> list[float]:
    records, read = store(frames)
    error = np.square(np.array(read(range(len(frames))), float) - frames).mean()
    found = [statistics.mean(map(len, records)), 10 * np.log10(255**2 / error)]
    for length in (_WINDOW, 1):
        began = time.perf_counter()
        for start in range(_GROUP):
            read(range(start, start + length))
        found.append(1e6 * (time.perf_counter() - began) / _GROUP)
    return found


if __name__ == "__main__":
    clips = [frames for frames in map(frames_of, sys.argv[1:]) if len(frames) == _FRAMES]
    means = np.mean([[measured(store, frames) for store in FORMATS.values()] for frames in clips], axis=0)
    rows = [[name, *(f"{value:.1f}" for value in row)] for name, row in zip(FORMATS, means, strict=True)]
    print(table([["format", "bytes a frame", "PSNR", f"µs for {_WINDOW} frames", "µs for 1"], *rows]))
