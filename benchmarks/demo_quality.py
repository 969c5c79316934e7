"""Judge a demo run from its pixels: `python -m benchmarks.demo_quality runs/demo`."""

import json
import sys

import numpy as np
from numpy.typing import NDArray

from tivgan import Pipeline
from tivgan.shards.demo import CAPTIONS, COLOURS, DIRECTIONS

_CLIPS_A_CAPTION = 4
_LEAST_TRAVEL = 0.06  # Of the frame's side. A real 8-frame window travels 0.27.


def read_clip(video: NDArray[np.uint8]) -> tuple[str | None, str | None]:
    """The colour and the direction that a clip shows."""
    lit = video.max(3) > 100
    if not lit.any(axis=(1, 2)).all():
        return None, None
    mean = video[lit].mean(0)
    colour = max(COLOURS, key=lambda name: mean @ COLOURS[name] / np.linalg.norm(COLOURS[name]))
    travel = (np.argwhere(lit[-1]).mean(0) - np.argwhere(lit[0]).mean(0))[::-1] / video.shape[1]
    direction = max(DIRECTIONS, key=lambda name: travel @ DIRECTIONS[name])
    return colour, direction if travel @ DIRECTIONS[direction] > _LEAST_TRAVEL else None


def judge(pipeline: Pipeline) -> dict[str, float]:
    captions = [caption for caption in CAPTIONS for _ in range(_CLIPS_A_CAPTION)]
    videos = pipeline(captions, seed=1000)
    seen = [read_clip(video) for video in videos]
    # Between clips of one caption: the share of their lit pixels that they do not have in common. 0 is collapse.
    lit = (videos.max(4) > 100).reshape(len(CAPTIONS), _CLIPS_A_CAPTION, -1)
    one, other = (lit[:, side] for side in np.triu_indices(_CLIPS_A_CAPTION, 1))
    difference = ((one ^ other).sum(2) / np.maximum((one | other).sum(2), 1)).mean(1)
    return {
        "clips": len(videos),
        "colour": np.mean([colour == CAPTIONS[c][0] for c, (colour, _) in zip(captions, seen, strict=True)]),
        "direction": np.mean([direction == CAPTIONS[c][2] for c, (_, direction) in zip(captions, seen, strict=True)]),
        "difference": difference.mean(),
        "least_difference": difference.min(),
    }


if __name__ == "__main__":
    print(
        json.dumps(
            {name: round(float(value), 3) for name, value in judge(Pipeline.from_pretrained(sys.argv[1])).items()}
        )
    )
