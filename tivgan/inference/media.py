"""Videos to files that people can look at."""

import io
import math
import os
from fractions import Fraction
from pathlib import Path

import numpy as np
from einops import rearrange
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo

from tivgan.base.errors import ConfigError
from tivgan.base.files import atomic

Videos = NDArray[np.uint8]  # (batch, time, height, width, 3)

FORMATS = (".mp4", ".gif", ".webp", ".png")
_MAX_WEBP_SIDE = 16383
_USUAL_FPS = 25
_PALETTE_PIXELS_A_COLUMN = 64  # A palette from every pixel would take most of a GIF's time.


def require_known_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise ConfigError(f"Cannot tell what to write to {path}. End its name in one of {', '.join(FORMATS)}.")
    if path.is_dir():
        raise ConfigError(f"{path} is a folder. Name a file.")


def write_video(videos: ArrayLike, path: str | os.PathLike[str], fps: float | None = None) -> None:
    """Write one video, or a batch of them side by side, as the .mp4, .gif, .webp or .png that `path` names.

    `videos` is uint8 (time, height, width, 3), with or without a batch in front. Left out, `fps` is the model's for
    what a `Pipeline` returned, and otherwise 25.
    """
    array = np.asarray(videos)
    if fps is None:
        fps = getattr(videos, "fps", None) or _USUAL_FPS
    if array.dtype != np.uint8 or array.ndim not in (4, 5) or array.shape[-1] != 3 or not array.size:
        raise ConfigError(f"A video is uint8 (time, height, width, 3). This is {array.dtype} {array.shape}.")
    if not 0.1 <= fps <= 1000:
        raise ConfigError(f"The frame rate must be between 0.1 and 1000, not {fps}.")
    write_videos(array if array.ndim == 5 else array[None], Path(path), fps)


def write_videos(videos: Videos, path: Path, fps: float, comment: str = "") -> None:
    """MP4, GIF and WebP play the videos side by side in a grid. A PNG has one row of frames a video."""
    require_known_format(path)
    content = encode_videos(videos, path.suffix.lower(), fps, comment)
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def encode_videos(videos: Videos, suffix: str, fps: float, comment: str = "") -> bytes:
    file = io.BytesIO()
    if suffix == ".png":
        texts = PngInfo()
        texts.add_text("comment", comment)
        Image.fromarray(rows_of_frames(videos)).save(file, "PNG", pnginfo=texts)
    else:
        {".gif": _write_gif, ".webp": _write_webp, ".mp4": _write_mp4}[suffix](_grid(videos), file, fps, comment)
    return file.getvalue()


def rows_of_frames(videos: Videos) -> NDArray[np.uint8]:
    return rearrange(videos, "b t h w rgb -> (b h) (t w) rgb")


def _grid(videos: Videos) -> NDArray[np.uint8]:
    columns = len(videos) if len(videos) <= 4 else math.ceil(math.sqrt(2 * len(videos)))
    blanks = np.zeros((-len(videos) % columns, *videos.shape[1:]), np.uint8)
    cells = np.concatenate([videos, blanks])
    return rearrange(cells, "(row column) t h w rgb -> t (row h) (column w) rgb", column=columns)


def _write_gif(frames: NDArray[np.uint8], file: io.BytesIO, fps: float, comment: str) -> None:
    # One palette for all frames, or still areas would flicker.
    pixels = frames.reshape(1, -1, 3)
    some = pixels[
        :, np.random.default_rng(0).integers(pixels.shape[1], size=_PALETTE_PIXELS_A_COLUMN * frames.shape[2])
    ]
    palette = Image.fromarray(some).quantize(256, Image.Quantize.MEDIANCUT)
    whole = Image.fromarray(rearrange(frames, "t h w rgb -> (t h) w rgb")).quantize(
        palette=palette, dither=Image.Dither.NONE
    )
    _, height, width, _ = frames.shape
    first, *rest = (whole.crop((0, top, width, top + height)) for top in range(0, whole.height, height))
    # Browsers slow any delay under 20 ms to 100 ms.
    first.save(
        file, "GIF", save_all=True, append_images=rest, duration=max(round(1000 / fps, -1), 20), loop=0, comment=comment
    )


def _write_webp(frames: NDArray[np.uint8], file: io.BytesIO, fps: float, comment: str) -> None:
    if max(frames.shape[1:3]) > _MAX_WEBP_SIDE:
        raise ConfigError(f"A WebP has at most {_MAX_WEBP_SIDE} px a side. Write an MP4, or fewer or smaller videos.")
    first, *rest = map(Image.fromarray, frames)
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = comment
    quickly = {"lossless": True, "quality": 0, "method": 0, "kmax": 1}  # Every frame on its own, with least effort.
    first.save(file, "WEBP", save_all=True, append_images=rest, duration=round(1000 / fps), exif=exif, **quickly)


def _write_mp4(frames: NDArray[np.uint8], file: io.BytesIO, fps: float, comment: str) -> None:
    import av

    _, height, width, _ = frames.shape
    if height % 2 or width % 2:  # Colour is kept for each 2x2 block.
        frames = np.pad(frames, [(0, 0), (0, height % 2), (0, width % 2), (0, 0)], "edge")
    with av.open(file, "w", format="mp4") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), {"crf": "15"})
        assert isinstance(stream, av.VideoStream)
        _, stream.cctx.height, stream.cctx.width, _ = frames.shape
        stream.cctx.pix_fmt = "yuv420p"  # The only one that every player shows.
        stream.cctx.colorspace = 6  # BT.601, as PyAV converts. Untagged, players guess from the size.
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
