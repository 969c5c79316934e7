"""Batches from our shards against stock webdataset and PyAV over 128 px MP4s."""

import io
import random
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import webdataset
from numpy.typing import NDArray

from benchmarks.footage import class_folders, write_mp4
from benchmarks.prepare import prepare
from benchmarks.race import OURS, Row, Work, race, rows_for
from tivgan.shards.reading import loader
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Dataset
from tivgan.trainer.data import batches_from
from tivgan.trainer.progress import Progress
from tivgan.trainer.settings.config import Footage
from tivgan.trainer.settings.starting import new_settings

_VIDEOS = 64
_BATCH = 32
_BATCHES_A_TURN = 8  # More than the workers can have ready from the rival's turn.
# The step, the recipe's footage, and how many frames of a window that recipe reads.
_CASES: dict[str, tuple[int, Footage, int]] = {
    "1 frame": (0, "plain", 1),
    "16 frames": (4, "plain", 16),
    "16 frames, varied footage": (4, "varied", 5),
}


def ours(data: Path, step: int, footage: Footage, workers: int) -> Work:
    loader.KEEP_DECODED_UP_TO = 0  # As for a dataset that is too large to keep in memory.
    spec, experiment = new_settings({"preset": "base", "footage": footage, "iterations": (0,) * step + (10**9,)})
    batches = batches_from(
        ClipSet([Dataset(data)]), spec, experiment, Progress(experiment.iterations), range(_BATCH), workers, False
    )
    for number, _ in enumerate(batches, 1):
        if number % (1 + workers * _BATCHES_A_TURN) == 0:
            yield None


def window(sample: dict[str, bytes], count: int, read: int) -> NDArray[np.uint8]:
    """Seeks to the key frame before a random start, and converts only the `read` frames that are wanted."""
    import av

    with av.open(io.BytesIO(sample["mp4"]), "r") as container:
        stream = container.streams.video[0]
        assert stream.duration
        first = random.randrange(stream.frames - count + 1) * stream.duration // stream.frames
        container.seek(first, stream=stream)
        following = (frame for frame in container.decode(stream) if (frame.pts or 0) >= first)
        numbers = random.sample(range(count), read)
        wanted = (frame for number, frame in enumerate(islice(following, max(numbers) + 1)) if number in numbers)
        return np.stack([frame.to_ndarray(format="rgb24") for frame in wanted]).astype(np.uint8, copy=False)


def stock(tar: Path, step: int, read: int, workers: int) -> Work:
    """It reads no second clip for pairing, and ours does."""
    samples = webdataset.WebDataset(str(tar), resampled=True, shardshuffle=False)
    samples = samples.map(partial(window, count=1 << step, read=read))
    batches = torch.utils.data.DataLoader(
        samples, _BATCH, num_workers=workers, multiprocessing_context="fork" if workers else None
    )
    for number, _ in enumerate(batches, 1):
        if number % (1 + workers * _BATCHES_A_TURN) == 0:
            yield None


def run(video: Path | None = None, workers: int = 0, rounds: int = 5) -> list[Row]:
    """Batches of 32 windows.

    Args:
        video: A 128 px MP4 to make the dataset of. Left out, 10 made-up seconds.
        workers: Loader processes, on both sides.
        rounds: Turns of each rival.
    """
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        video = video or write_mp4(folder / "video.mp4", 128, 128)
        with webdataset.TarWriter(str(folder / "stock.tar")) as tar:
            for number in range(_VIDEOS):
                tar.write({"__key__": str(number), "mp4": video.read_bytes()})
        np.savez(folder / "vectors.npz", captions=["walking", "running"], vectors=np.eye(2, 384))
        raw = class_folders(video, folder / "raw", _VIDEOS)
        data = prepare(raw, folder / "data", "--vectors", str(folder / "vectors.npz"))
        for case, (step, footage, read) in _CASES.items():
            rivals = {
                OURS: partial(ours, data, step, footage, workers),
                "webdataset": partial(stock, folder / "stock.tar", step, read, workers),
            }
            rows += rows_for(case, race(rivals, rounds))
    return rows
