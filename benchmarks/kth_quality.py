"""Judge a KTH run from its pixels: `python -m benchmarks.kth_quality runs/kth data/kth`."""

import json
import sys

import numpy as np
from numpy.typing import NDArray

from tivgan import Pipeline, open_clips
from tivgan.shards.layouts.kth_motion import DIRECTIONS, foreground

_CLIPS = 384
_LEAST_TRAVEL = 0.03  # Of the frame's width, over the clip.
_BRIGHT = 170  # Grey levels. The scenes lie well to either side.


def follow(video: NDArray[np.uint8]) -> tuple[float, float]:
    """How far the figure goes to the right in frame widths, and how its area varies while it is clear of the edges."""
    columns = foreground(video).sum(1)
    area = columns.sum(1)
    [seen] = np.nonzero(area >= 0.004 * video[0, :, :, 0].size)
    if 2 * len(seen) < len(video):
        return 0.0, np.nan
    centres = columns[seen] @ np.linspace(0, 1, columns.shape[1]) / area[seen]
    inside = area[seen[np.abs(centres - 0.5) < 0.35]]
    variation = inside.std() / inside.mean() if len(inside) > 3 else np.nan
    return float(np.polyfit(seen, centres, 1)[0] * (len(video) - 1)), variation


def measure(videos: NDArray[np.uint8], captions: list[str]) -> dict[str, float]:
    travel, variation = np.array([follow(video) for video in videos]).T
    travel = travel * [1 if caption.endswith(DIRECTIONS[0]) else -1 for caption in captions]
    gaits = np.array([caption.split()[3] for caption in captions])
    return {
        "direction": np.mean(travel > _LEAST_TRAVEL),
        **{f"{gait}_travel": np.median(travel[gaits == gait]) for gait in ("walking", "jogging", "running")},
        "area_variation": np.nanmedian(variation),
        "bright_scenes": np.mean(videos.mean(axis=(1, 2, 3, 4)) > _BRIGHT),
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
