"""The scores that a run keeps, one file for each pair of weights and protocol, and the checkpoint that they favour."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from tivgan.base.errors import ConfigError
from tivgan.base.files import write_atomically
from tivgan.formats.header import label
from tivgan.formats.run_folder import RunFolder

log = logging.getLogger(__name__)

RANKED_BY = ("frame_kernel_distance", "video_kernel_distance")  # The best checkpoint has the lowest sum of these.

_DIGITS = 8
_OF_THE_CHECKPOINT = ("iteration", "weights", "frames", "caption_judge")  # In a protocol of version 0.1.0.


class Scored(NamedTuple):
    facts: dict[str, Any]  # As `evaluate --json` printed them.
    protocol: str  # Its id.
    iteration: int
    frames: int
    weights: str | None  # Their SHA-256, which version 0.1.0 did not store.
    generated: int

    @property
    def step(self) -> int:
        return self.frames.bit_length() - 1

    @property
    def label(self) -> str:
        return label(self.iteration, self.step)

    @property
    def distance(self) -> float:
        values = [self.facts["scores"].get(name) for name in RANKED_BY]
        return float("inf") if None in values else sum(values)


class _Protocol(BaseModel):
    model_config = ConfigDict(strict=True)

    iteration: int
    frames: int
    count: int
    reference: dict[str, Any]


class _Facts(BaseModel):
    """What every version has stored."""

    model_config = ConfigDict(strict=True)

    scores: dict[str, float | None]
    floors: dict[str, float | None]
    spreads: dict[str, float | None]
    protocol: _Protocol


def protocol_id(settings: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:_DIGITS]


def protocol_name(facts: Mapping[str, Any]) -> str:
    """For a title or a caption."""
    scored, protocol = as_scored(dict(facts)), facts["protocol"]
    kind = "training" if protocol["reference"].get("trained_on") else "held-out"
    return f"protocol {scored.protocol}: {scored.generated} clips against {protocol['count']} {kind} windows"


def as_scored(facts: dict[str, Any]) -> Scored:
    protocol = facts["protocol"]
    name = protocol.get("id") or protocol_id({k: v for k, v in protocol.items() if k not in _OF_THE_CHECKPOINT})
    generated = protocol.get("generated", protocol["count"])
    return Scored(facts, name, protocol["iteration"], protocol["frames"], protocol.get("weights_sha256"), generated)


def keep_scores(run: RunFolder, facts: dict[str, Any]) -> None:
    """Sound scores of the same weights and protocol are left as they are."""
    scored = as_scored(facts)
    path = run.scores / f"{scored.label}-{str(scored.weights)[:_DIGITS]}-{scored.protocol}.json"
    if not path.exists() or _read(path) is None:
        write_atomically(path, json.dumps(facts, indent=1) + "\n")


def kept_scores(run: RunFolder) -> list[Scored]:
    """In the order in which they were written."""
    paths = sorted((path for path in run.scores.glob("[0-9]*.json") if path.is_file()), key=lambda p: p.stat().st_mtime)
    return [scored for path in paths if (scored := _read(path))]


def histories(kept: Iterable[Scored]) -> list[list[Scored]]:
    """The scores of each protocol, by iteration. The first is the one that curves and the best checkpoint follow.

    That is the one with the longest clips, then the most checkpoints, then the most generated clips, then the latest.
    """
    by_protocol: dict[str, dict[int, Scored]] = {}
    for scored in kept:  # Of two for one iteration, the later is of the weights that the run now has.
        by_protocol[scored.protocol] = by_protocol.pop(scored.protocol, {}) | {scored.iteration: scored}
    found = [[history[iteration] for iteration in sorted(history)] for history in reversed(by_protocol.values())]
    return sorted(found, key=lambda history: (history[-1].frames, len(history), history[-1].generated), reverse=True)


def main_history(run: RunFolder) -> list[Scored]:
    return next(iter(histories(kept_scores(run))), [])


def best_of(history: Iterable[Scored]) -> Scored | None:
    """Among the longest clips: shorter ones are another task."""
    return min(history, key=lambda scored: (-scored.frames, scored.distance), default=None)


def best_kept(run: RunFolder) -> list[Scored]:
    """For each protocol, the best of the checkpoints that are still there. The first is the run's best."""
    there = run.checkpoints()
    found = (best_of(s for s in history if s.iteration in there) for history in histories(kept_scores(run)))
    return [scored for scored in found if scored]


def best_checkpoint(run: Path) -> Path:
    folder = RunFolder(run)
    if not folder.checkpoint_folder.is_dir():
        raise ConfigError(f"--best chooses among the checkpoints of a run, and {run} is not a run's folder.")
    if not (best := best_kept(folder)):
        raise ConfigError(
            f"No checkpoint of {run} has scores, so none is the best. Run `tivgan evaluate` on some of them, "
            "or train with --evaluate-every."
        )
    return folder.checkpoints()[best[0].iteration]


def scores_of(run: RunFolder, iteration: int, weights: str) -> Scored | None:
    """Of these very weights, under the protocol that generated the most clips; of equals, the latest."""
    own = [s for s in reversed(kept_scores(run)) if s.iteration == iteration and s.weights in (weights, None)]
    return max(own, key=lambda scored: (scored.weights is not None, scored.generated), default=None)


def _read(path: Path) -> Scored | None:
    try:
        facts = json.loads(path.read_bytes())
        _Facts.model_validate(facts)
        return as_scored(facts)
    except (OSError, ValueError, RecursionError):
        _warn_once(path)
        return None


@cache
def _warn_once(path: Path) -> None:
    log.warning("%s cannot be read as scores, and is passed over. Delete it, or run `tivgan evaluate` again.", path)
