"""Made-up footage with the statistics of the real thing: detail at every scale, a panning camera, and grain."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FPS = 25


def frames(width: int, height: int, count: int, seed: int = 0) -> NDArray[np.uint8]:
    random, wide = np.random.default_rng(seed), width + count
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(wide)) + 0.01
    light, *tints = np.fft.irfft2(np.fft.rfft2(random.normal(size=(4, height, wide))) / frequency**1.3, (height, wide))
    scene = (128 + (45 * light + 12 * np.array(tints)) / light.std()).transpose(1, 2, 0)
    grain = random.normal(0, 1.5, (7, height, width, 1))
    return np.stack([(scene[:, t : t + width] + grain[t % 7]).clip(0, 255).astype(np.uint8) for t in range(count)])


def write_mp4(path: Path, width: int, height: int, seconds: int = 10) -> Path:
    return encode(path, frames(width, height, seconds * FPS))


def encode(path: Path, pictures: Iterable[NDArray[np.uint8]], **options: str) -> Path:
    """H.264 with the encoder's defaults, as downloads have."""
    import av

    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, options)
        for number, picture in enumerate(pictures):
            if number == 0:
                stream.cctx.height, stream.cctx.width, _ = picture.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return path


def class_folders(video: Path, root: Path, copies: int) -> Path:
    for number in range(copies):
        folder = root / ("walking", "running")[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(video, folder / f"{number}{video.suffix}")
    return root
