"""Which source videos a model draws: `python -m benchmarks.coverage RUN DATA`.

Each of 256 generated clips counts for the video that holds its middle frame's nearest training frame.
"""

import json
import sys
from collections import Counter

import torch

from tivgan import Pipeline, open_clips
from tivgan.evaluation.scores.neighbours import Neighbours
from tivgan.evaluation.team import Team
from tivgan.shards.reading.clip_set import ClipSet

_CLIPS = 256


def coverage(run: str, data: str) -> dict[str, int]:
    pipeline, dataset = Pipeline.from_pretrained(run), open_clips(data)
    captions = [dataset.captions[dataset.captions_of(number % len(dataset))[0]] for number in range(_CLIPS)]
    pictures = torch.from_numpy(pipeline(captions)[:, pipeline.frames // 2])
    search = Neighbours(ClipSet([dataset]), dataset.manifest.size, Team(), torch.device("cpu"), torch.float32)
    counts = Counter(dataset.sources[search.windows[row].clip][1] for row in search.search(pictures)["nearest"])
    return {video: counts[video] for video in sorted({video for _, video, _ in dataset.sources})}


if __name__ == "__main__":
    print(json.dumps(coverage(*sys.argv[1:]), indent=1))
