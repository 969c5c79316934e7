"""Several models, scored against the same real windows."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tivgan.base.errors import ConfigError
from tivgan.evaluation.evaluator import Evaluator, score_model, shape_of
from tivgan.evaluation.options import Options
from tivgan.evaluation.reference import Data, Draw, Shape
from tivgan.evaluation.saved import find_data, keep_if_in_a_run
from tivgan.evaluation.team import Team
from tivgan.formats.run_folder import run_holding
from tivgan.formats.scores import kept_scores
from tivgan.inference.saved_model import SavedModel


class Entry(NamedTuple):
    name: str  # As the user gave it.
    model: SavedModel
    facts: dict[str, Any]


class Comparison(NamedTuple):
    entries: list[Entry]
    reference: Draw


def compare(models: Mapping[str, SavedModel], given: Sequence[str], options: Options, team: Team) -> Comparison | None:
    """Every rank calls this, and the first gets the result. Scores that a run has kept are not made again."""
    data = {name: find_data(model, Path(name), given, team) for name, model in models.items()}
    shape, entries = _common_shape(models, data), []
    for name, model in models.items():
        evaluator, run = Evaluator(data[name], shape, options, model.device, team), run_holding(Path(name))
        wanted = (evaluator.protocol["id"], shape.frames, model.sha256())
        facts = next((s.facts for s in kept_scores(run) if (s.protocol, s.frames, s.weights) == wanted), None)
        if team.anyone(team.leads and not facts) and (result := score_model(model, evaluator)):
            facts = result.facts
            if shape.frames == model.header.frames:  # Those of its first frames alone are not the checkpoint's.
                keep_if_in_a_run(run, facts)
        if facts:
            entries.append(Entry(name, model, facts))
    return Comparison(entries, evaluator.reference) if team.leads else None


def _common_shape(models: Mapping[str, SavedModel], data: Mapping[str, Data]) -> Shape:
    """Longer clips are cut to the length of the shortest."""
    shapes = {name: shape_of(model) for name, model in models.items()}
    (first, shape), *others = shapes.items()
    for name, other in others:
        for option in ("size", "stride"):
            if (theirs := getattr(other, option)) != (ours := getattr(shape, option)):
                raise ConfigError(
                    f"{first} has --{option} {ours} and {name} has {theirs}, so no real clips suit both. "
                    "Evaluate each alone, and compare their verdicts."
                )
        if data[name].reference.fingerprint != data[first].reference.fingerprint:
            raise ConfigError(
                f"{first} and {name} were trained on different clips. "
                "Name a dataset that neither was trained on with --data, to score both against it."
            )
    return shape._replace(frames=min(other.frames for other in shapes.values()))
