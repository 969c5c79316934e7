"""The variants that an ablation compares, and schedules that give each the same training time."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from tivgan.trainer.settings.presets import RECIPES

Study = Literal["steps", "growth", "pairing", "recipe"]

FULL = "full"
PAPERS_STUDIES: tuple[Study, ...] = ("steps", "growth", "pairing")


class Variant(NamedTuple):
    changes: dict[str, Any]  # Plain training options.
    skipped: tuple[int, ...] = ()


def variants_of(options: Mapping[str, Any], studies: Sequence[Study]) -> dict[str, Variant]:
    variants = {FULL: Variant({})}
    *before, last = (step for step, count in enumerate(options["iterations"]) if count)
    if "steps" in studies:
        for kept in (before[::2], before[:1], []):  # Every other step; a frame and then the clip; the clip at once.
            if skipped := tuple(step for step in before if step not in kept):
                variants["steps-" + "-".join(map(str, [*kept, last]))] = Variant({}, skipped)
    if "growth" in studies:
        variants["no-grow"] = Variant({"grow": False})
    if "pairing" in studies:
        variants["no-pairing"] = Variant({"pairing": False})
    if "recipe" in studies:
        off = {name: value for name, value in RECIPES["paper"].items() if options[name] != value}
        variants |= {f"no-{name.replace('_', '-')}": Variant({name: value}) for name, value in off.items()}
        if options["steady_scene"]:
            del variants["no-content-size"]  # Such a scene is drawn from nothing else.
        variants["paper"] = Variant({"recipe": "paper", **off})
    return variants


def equal_time_schedule(
    schedule: Sequence[int], seconds: Mapping[int, float], own_seconds: Mapping[int, float], skipped: Sequence[int]
) -> tuple[int, ...]:
    """Each step gets the time that it has in the full run, and a skipped step's time goes to the next that is kept."""
    counts, budget = [], 0.0
    for step, count in enumerate(schedule):
        budget += count * seconds.get(step, 0)
        kept = count and step not in skipped
        counts.append(max(round(budget / own_seconds[step]), 1) if kept else 0)
        budget *= not kept
    return tuple(counts)
