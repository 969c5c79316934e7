"""Judge a KTH run from its pixels: `python -m benchmarks.kth_quality runs/kth data/kth`."""

import json
import sys

import numpy as np
from numpy.typing import NDArray

from tivgan import Pipeline, open_clips
from tivgan.shards.layouts.kth_motion import DIRECTIONS, foreground

_CLIPS = 192
_LEAST_TRAVEL = 0.03  # Of the frame's width, over the clip.


def travel(video: NDArray[np.uint8]) -> float:
    """How far the figure goes to the right, in frame widths. 0 if it is missing from over half of the frames."""
    columns = foreground(video).sum(1)
    area = columns.sum(1)
    [seen] = np.nonzero(area >= 0.004 * video[0, :, :, 0].size)
    if 2 * len(seen) < len(video):
        return 0.0
    centres = columns[seen] @ np.linspace(0, 1, columns.shape[1]) / area[seen]
    return float(np.polyfit(seen, centres, 1)[0] * (len(video) - 1))


def measure(videos: NDArray[np.uint8], captions: list[str]) -> dict[str, float]:
    signs = np.array([1 if caption.endswith(DIRECTIONS[0]) else -1 for caption in captions])
    brightness = videos.mean(axis=(2, 3, 4))
    return {
        "direction": float(np.mean(np.array([travel(video) for video in videos]) * signs > _LEAST_TRAVEL)),
        # In grey levels: of the mean brightness, its change from frame to frame and its spread along the clip.
        "flicker": float(np.abs(np.diff(brightness, axis=1)).mean()),
        "drift": float(brightness.std(1).mean()),
    }


def judge(run: str, data: str) -> dict[str, dict[str, float]]:
    """The same captions for both: those of real clips that have a direction."""
    pipeline = Pipeline.from_pretrained(run)
    clips = [clip for clip in open_clips(data) if clip.caption.endswith(DIRECTIONS)]
    chosen = [clips[number % len(clips)] for number in range(_CLIPS)]
    starts = np.random.default_rng(0).integers([len(clip.frames) - pipeline.frames + 1 for clip in chosen])
    real = np.stack([clip.frames[start : start + pipeline.frames] for clip, start in zip(chosen, starts, strict=True)])
    captions = [clip.caption for clip in chosen]
    return {"generated": measure(pipeline(captions, seed=1000), captions), "real": measure(real, captions)}


if __name__ == "__main__":
    scores = judge(*sys.argv[1:])
    print(json.dumps({side: {name: round(value, 3) for name, value in row.items()} for side, row in scores.items()}))
