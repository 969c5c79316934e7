"""One HTML file that needs nothing else: verdict, scores, samples, growth, losses and neighbours."""

import json
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from tivgan.base.errors import CheckpointError
from tivgan.evaluation.evaluator import Evaluation
from tivgan.evaluation.reference import Data
from tivgan.evaluation.report import words
from tivgan.evaluation.report.charts import loss_chart, score_chart
from tivgan.evaluation.report.html import embedded, svg_uri, uri, write_page
from tivgan.evaluation.report.samples import sample_rows
from tivgan.evaluation.scores.summary import MEANINGS
from tivgan.formats.run_folder import RunFolder
from tivgan.formats.scores import as_scored, histories, kept_scores, protocol_name
from tivgan.inference.media import encode_videos
from tivgan.inference.renderer import Renderer
from tivgan.inference.saved_model import SavedModel, load_model
from tivgan.trainer.storage.metrics import read_rows

_CLIPS = 4
_NEIGHBOURS = 12


def write_report(path: Path, name: str, model: SavedModel, data: Data, result: Evaluation, run: RunFolder) -> None:
    """Growth and losses are shown if `run` has them."""
    facts = result.facts
    write_page(
        path,
        "report.html",
        name=name,
        header=model.header,
        verdict=facts["verdict"],
        next_steps=words.next_steps(facts),
        overlap=words.overlap_lines(facts),
        rows=words.score_rows(facts),
        meanings=MEANINGS,
        notes=words.notes(facts),
        progress=_progress(facts, run),
        titles=["Generated"],
        samples=list(sample_rows([model], result.reference, _CLIPS)),
        growth=list(_growth(model, run)),
        losses=_losses(model, run),
        threshold=facts["protocol"]["replay_threshold"],
        neighbours=list(_neighbours(data, result)),
        protocol=json.dumps(facts["protocol"], indent=1, ensure_ascii=False),
    )


def _progress(facts: dict[str, Any], run: RunFolder) -> dict[str, str] | None:
    """Of the protocol that the run's best checkpoint is chosen by."""
    history = histories([*kept_scores(run), as_scored(facts)])[0]
    if len(history) == 1:
        return None
    chart = svg_uri(score_chart({"": history}, words.HEADLINES))
    return {"chart": chart, "protocol": protocol_name(history[-1].facts), "trend": words.trend(history)}


def _growth(model: SavedModel, run: RunFolder) -> Iterator[dict[str, Any]]:
    """The same noise and captions at the end of each step."""
    ends = {*accumulate(model.header.config["iterations"]), model.header.iteration}
    rows = model.text.first_rows(_CLIPS)
    for iteration, path in run.checkpoints().items():
        if iteration in ends and iteration <= model.header.iteration:
            try:
                earlier = load_model(path, model.device)
            except (CheckpointError, FileNotFoundError):  # Damaged, or replaced by a run that is still going.
                continue
            clips = Renderer(earlier)(earlier.text.projected[rows], 0, earlier.header.frames)
            yield {"header": earlier.header, "clips": embedded(clips, earlier.header.fps)}


def _losses(model: SavedModel, run: RunFolder) -> str | None:
    rows = [row for row in read_rows(run.metrics) if row["iteration"] <= model.header.iteration]
    panels = {
        title: {f"{kind} discriminator": (rows, f"{side}_{kind}") for kind in ("image", "step")}
        for title, side in (("Each discriminator's loss", "d"), ("The generator's loss against each", "g"))
    }
    return svg_uri(loss_chart(panels, model.header.config["iterations"])) if rows else None


def _neighbours(data: Data, result: Evaluation) -> Iterator[dict[str, Any]]:
    for picture, likeness, nearest in result.matches[:_NEIGHBOURS]:
        assert data.training is not None
        pair = np.concatenate([picture[None].numpy(), data.training.read([nearest], result.reference.shape.size)])
        yield {
            "pair": uri("image/png", encode_videos(pair[None], ".png", fps=1)),
            "likeness": likeness,
            "source": data.training.source(nearest.clip)[0],
        }
