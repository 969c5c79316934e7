"""Every score, with its floor among real clips and its spread."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tivgan.base.randomness import Purpose, uniform
from tivgan.evaluation.features.describer import Features, rows_of, standardised
from tivgan.evaluation.reference import numbered
from tivgan.evaluation.scores.distances import Weighted, covered, frechet_distance, kernel_distance
from tivgan.evaluation.scores.fidelity import Fidelity
from tivgan.evaluation.team import Team

VERSION = 2  # Of the scores' definitions. Raise it with any change, so that unlike scores share no protocol.
BOOTSTRAPS = 32

MEANINGS = {
    "frame_kernel_distance": "Single frames against real ones. Lower is better.",
    "video_kernel_distance": "Looks and motion against the real clips. Lower is better.",
    "fidelity": "Share of frames that are taken for sound real ones, and not for ruined ones.",
    "coverage": "Share of real frames whose nearest generated frame is close to them, and sound.",
    "caption_accuracy": "Share of clips that show their caption.",
    "caption_match": "Share of clips for which X-CLIP, with no fitting, picks their caption.",
    "caption_top_5": "Share of clips whose caption is among the five best matches.",
    "replayed": "Share of clips that redraw a training scene. Best near the floor.",
    "diversity": "Difference between two clips of one caption. 0 is collapse.",
    "motion": "A pixel's change between frames. Best near the floor.",
    "flicker": "Change of brightness between frames. Best near the floor.",
    "fid": "Standard FID. It depends on the count.",
    "fvd": "Standard FVD. It depends on the count.",
}


class Score(NamedTuple):
    value: float | None
    floor: float | None  # The same score for real clips.
    spread: float | None  # The value's standard deviation when source videos are drawn anew. None with only one.


class Measure(NamedTuple):
    weighted: Weighted  # Of the generated clips.
    floor: float


def against(
    real: Features, recordings: Sequence[str], sound: Features, made: Features, fidelity: Fidelity
) -> dict[str, Measure]:
    """The scores that compare `made` with the `real` clips of these recordings. Other `sound` clips give the floors."""
    measures = {}
    for name, sets in _comparable(real, made, sound).items():
        distance = kernel_distance if name.endswith("kernel_distance") else frechet_distance
        measures[name] = Measure(distance(sets[0], sets[1]), _once(distance(sets[0], sets[2]), sets[0], sets[2]))
    numbers = numbered(recordings)

    def reached(clips: Features) -> Tensor:
        middles = _middles(clips)
        return covered(_middles(real), middles, fidelity(middles[:, None])[:, 0], numbers[:, None] != numbers)

    as_many = rows_of(sound, slice(len(made["frames"])))
    return measures | {"coverage": Measure(_mean(reached(made), side=0), float(reached(as_many).nanmean()))}


def each_clip(made: Mapping[str, Tensor], real: Mapping[str, Tensor]) -> dict[str, Measure]:
    """The scores that are means over the clips."""
    names = [name for name in MEANINGS if name in made and name in real]
    return {name: Measure(_mean(made[name], side=1), float(real[name].double().mean())) for name in names}


def frame_distance(real: Features, frames: Tensor) -> float:
    theirs, ours = (_standard_frames(side, real["frames"]) for side in (real["frames"], frames))
    return _once(kernel_distance(theirs, ours), theirs, ours)


def with_spreads(
    measures: Mapping[str, Measure], recordings: Sequence[str], lent: Sequence[str], seed: int, team: Team
) -> dict[str, Score]:
    """`recordings` are those of the real clips, and `lent` those that gave the generated clips their captions."""
    sides = numbered([*recordings, *lent]).split([len(recordings), len(lent)])
    sources = len({*recordings, *lent})
    picks = uniform(seed, Purpose.BOOTSTRAP, 0, range(BOOTSTRAPS * (sources > 1)), sources)
    counts = [torch.from_numpy(row * sources).long().bincount(minlength=sources).double() for row in picks]
    draws = [[count[side] for side in sides] for count in counts]
    draws = [pair for pair in draws if min(weights.count_nonzero() for weights in pair) > 1]
    scores: dict[str, Score] = {}
    for name in (name for name in MEANINGS if name in measures):
        team.check()
        team.show(len(scores), len(measures), "scores")
        weighted, floor = measures[name]
        again = [value for pair in draws if math.isfinite(value := weighted(*pair))]
        found = _once(weighted, *sides), floor, statistics.stdev(again) if len(again) > 1 else math.nan
        scores[name] = Score(*(value if math.isfinite(value) else None for value in found))
    return scores


def columns(scores: Mapping[str, Score]) -> dict[str, Any]:
    """As they are stored."""
    parts = zip(("scores", "floors", "spreads"), zip(*scores.values(), strict=True), strict=True)
    return {part: dict(zip(scores, values, strict=True)) for part, values in parts}


def _comparable(real: Features, *others: Features) -> dict[str, list[Tensor]]:
    """By score, what its distance compares of each set, as (clips, rows, width)."""
    sets = (real, *others)
    return {
        "frame_kernel_distance": [_standard_frames(clips["frames"], real["frames"]) for clips in sets],
        "video_kernel_distance": [standardised(clips["video"], real["video"]).flatten(1)[:, None] for clips in sets],
    } | {name: [clips[name] for clips in sets] for name in ("fid", "fvd") if name in real}


def _standard_frames(frames: Tensor, real: Tensor) -> Tensor:
    return standardised(*(side.flatten(0, 1)[:, None] for side in (frames, real))).view_as(frames)


def _middles(clips: Features) -> Tensor:
    return clips["frames"][:, clips["frames"].shape[1] // 2]


def _once(weighted: Weighted, real: Tensor, other: Tensor) -> float:
    return weighted(torch.ones(len(real)).double(), torch.ones(len(other)).double())


def _mean(values: Tensor, side: int) -> Weighted:
    """Over those that are not NaN."""
    known, values = ~values.isnan(), values.double()
    return lambda *weights: float(weights[side][known] @ values[known] / weights[side][known].sum())
