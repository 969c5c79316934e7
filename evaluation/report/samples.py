"""Playing clips for a page: the same captions and seeds for every model, beside real clips."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from tivgan.evaluation.reference import Draw
from tivgan.evaluation.report.html import embedded
from tivgan.inference.renderer import Renderer
from tivgan.inference.saved_model import SavedModel
from tivgan.shards.reading.dataset import Window

_CAPTIONS = 16


def sample_rows(models: Sequence[SavedModel], reference: Draw, count: int) -> Iterator[dict[str, Any]]:
    """`count` clips of each model for each caption."""
    clips, shape, fps = reference.clips, reference.shape, models[0].header.fps
    renderers = [Renderer(model) for model in models]
    windows: dict[int, list[Window]] = {}
    for sample in reference.samples:
        windows.setdefault(sample.caption, []).append(sample.window)
    for number, caption in enumerate(sorted(list(windows)[:_CAPTIONS], key=clips.captions.__getitem__)):
        vectors = torch.from_numpy(clips.vectors([caption] * count))
        made = [
            embedded(render(model.text.projection(vectors), number * count, shape.frames), fps)
            for model, render in zip(models, renderers, strict=True)
        ]
        real = clips.read(windows[caption][:count], shape.size).reshape(-1, shape.frames, *shape.size.shape, 3)
        yield {"caption": clips.captions[caption], "made": made, "real": embedded(real, fps)}
