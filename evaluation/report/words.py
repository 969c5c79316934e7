"""An evaluation in sentences and rows, as the terminal and the pages both show it."""

from collections.abc import Iterable, Mapping
from typing import Any

from tivgan.base.wording import shown
from tivgan.formats.scores import Scored, as_scored, best_of, histories, protocol_name

Facts = Mapping[str, Any]

HEADLINES = ("video_kernel_distance", "frame_kernel_distance", "fidelity", "coverage", "caption_accuracy", "replayed")

_OVERLAP_NAMED = 5
_RECENT = 6  # Evaluations that a line of progress lists.
_PATIENCE = 3  # Evaluations with no gain, after which more training is not likely to help.
_COLUMNS = ("scores", "spreads", "floors")


def next_steps(facts: Facts) -> list[str]:
    return list(dict.fromkeys(line["advice"] for line in facts["verdict"].values() if line["advice"]))


def score_rows(facts: Facts) -> list[list[str]]:
    """With their heading. Where the reference is held out, the training part stands beside it."""
    first = "training" if facts["protocol"]["reference"]["trained_on"] else "held out"
    parts = {first: facts} | ({"training": facts["training"]} if facts["training"] else {})
    rows = [["score", *(word for name in parts for word in (name, "spread", "floor"))]]
    for name in facts["scores"]:
        cells = (part[column] for part in parts.values() for column in _COLUMNS)
        rows.append([name, *(shown(cell[name]) if name in cell else "" for cell in cells)])
    return rows


def notes(facts: Facts) -> list[str]:
    protocol = facts["protocol"]
    lines = [
        f"Iteration {protocol['iteration']}, {protocol['weights']} weights, {protocol['frames']} frames; "
        f"{protocol_name(facts)}.",
        "The floor is what real clips score; for a distance to one part, those of the other."
        if facts["training"]
        else "The floor is what real clips score.",
    ]
    if protocol["reference"]["trained_on"]:
        lines.append("No clips are held out, so the distances cannot tell learning from remembering.")
    if (accuracy := protocol["caption_judge"]["held_out_accuracy"]) is not None:
        lines.append(
            f"The caption judge is right on {accuracy:.0%} of real clips from recordings that it has not seen."
        )
    return lines


def overlap_lines(facts: Facts) -> list[str]:
    overlap = facts["overlap"]
    if not overlap:
        return []
    lines = [f"Held-out clips that are not new to training, and so flatter the scores: {len(overlap)}."]
    lines += [f"{pair['held_out']} and {pair['training']}: {pair['why']}." for pair in overlap[:_OVERLAP_NAMED]]
    if len(overlap) > _OVERLAP_NAMED:
        lines.append("--json names them all.")
    return lines


def progress_lines(facts: dict[str, Any], kept: Iterable[Scored]) -> list[str]:
    """New scores, and the earlier ones that they can be compared with."""
    now = as_scored(facts)
    alike = (s for s in kept if (s.protocol, s.frames) == (now.protocol, now.frames) and s.iteration < now.iteration)
    [history] = histories([*alike, now])
    scores = ", ".join(f"{name} {shown(facts['scores'][name])}" for name in HEADLINES)
    answers = ", ".join(f"{name}: {line['answer']}" for name, line in facts["verdict"].items())
    return [f"Iteration {now.iteration}: {scores}.", f"  {answers.capitalize()}.", f"  {trend(history)}"]


def trend(history: list[Scored]) -> str:
    """Of one protocol's longest clips."""
    best = best_of(history)
    assert best is not None
    history = [scored for scored in history if scored.frames == best.frames]
    recent = ", ".join(shown(scored.distance) for scored in history[-_RECENT:])
    line = f"The sum of both distances at step {best.step}: {recent}. The best is iteration {best.iteration}."
    if (since := sum(scored.iteration > best.iteration for scored in history)) >= _PATIENCE:
        line += f" The {since} evaluations since were no better, so this step may have had enough."
    return line
