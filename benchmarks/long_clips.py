"""Whether long clips hold up: `python -m benchmarks.long_clips RUN`.

Clips of eight times the trained length are drawn, and their first and their last window are each scored.
"""

import json
import sys
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from tivgan.evaluation.evaluator import Evaluator, shape_of
from tivgan.evaluation.options import Options
from tivgan.evaluation.saved import find_data
from tivgan.evaluation.team import Team
from tivgan.inference.renderer import Renderer
from tivgan.inference.saved_model import load_model

_WINDOWS = 8
_SCORES = ("video_kernel_distance", "frame_kernel_distance", "motion", "caption_accuracy")


def long_clips(run: str) -> dict[str, dict[str, float]]:
    model, team = load_model(run), Team()
    evaluator = Evaluator(find_data(model, Path(run), (), team), shape_of(model), Options(), model.device, team)
    lent, render, length = evaluator.lent, Renderer(model), model.header.frames
    texts = model.text.projection(torch.from_numpy(lent.clips.vectors([sample.caption for sample in lent.samples])))

    def window(first: int, rows: range) -> tuple[Tensor, Tensor]:
        videos = torch.from_numpy(render(texts[rows.start : rows.stop], rows.start, first + length)[:, first:])
        return videos, videos[:, 0]  # The second is for diversity, which is not read.

    found = {}
    for first in (0, (_WINDOWS - 1) * length):
        result = evaluator(partial(window, first))
        assert result
        found[f"frames {first} to {first + length - 1}"] = {name: result.facts["scores"][name] for name in _SCORES}
    return found


if __name__ == "__main__":
    print(json.dumps(long_clips(*sys.argv[1:]), indent=1))
