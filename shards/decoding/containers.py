"""Video files, through FFmpeg."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import av

from tivgan.shards.decoding.playback import ASSUMED_FPS, MAX_PIXELS, Playback
from tivgan.shards.format.source import UnreadableError

_SUFFIXES = (
    "264 265 3g2 3gp asf avi divx dv f4v flv gif h264 h265 hevc ivf m1v m2t m2ts m2v m4v mjpeg mjpg mkv mod mov mp4 "
    "mpeg mpg mts mxf nut ogm ogv qt rm rmvb tod ts vob webm wmv y4m"
)
VIDEO_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())

# Plain containers only. FFmpeg also knows playlists, which would make a "video" open other files and URLs.
_CONTAINERS = (
    "apng,asf,avi,dv,flv,gif,h264,hevc,ivf,jpeg_pipe,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mxf,nut,ogg,"
    "png_pipe,rm,yuv4mpegpipe"
)
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own decoders pass over WebM's transparency.


@contextmanager
def open_container(file: Path | BinaryIO) -> Iterator[Playback]:
    name = str(file.absolute()) if isinstance(file, Path) else file  # Absolute, so it cannot name a protocol.
    with av.open(name, "r", container_options={"format_whitelist": _CONTAINERS}) as opened:
        stream = opened.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise UnreadableError("it has no video stream")
        if stream.codec_context is None:
            raise UnreadableError("FFmpeg has no decoder for its codec")
        yield Playback(
            _decoded(opened, stream),
            _rate(stream),
            (opened.duration or 0) / av.time_base,
            float(stream.sample_aspect_ratio or 1),
        )


def _rate(stream: av.VideoStream) -> float:
    """Interlaced video often states its fields a second as the base rate."""
    guessed, average = stream.guessed_rate, stream.average_rate
    if guessed and average and abs(guessed / average - 2) < 0.01:
        return float(average)
    return float(guessed or average or ASSUMED_FPS)


def _decoded(container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    decoder = stream.codec_context
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.name in _ALPHA_DECODERS:
        decoder = cast(av.VideoCodecContext, av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r"))
    decoder.thread_count = 1  # The cores are spent on files side by side.
    decoder.options = {"max_pixels": str(MAX_PIXELS)}
    for packet in container.demux(stream):
        if packet.is_corrupt:
            raise UnreadableError("the file is cut short or damaged")
        yield from decoder.decode(packet)
