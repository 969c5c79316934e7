"""Whether a clip redraws a training scene: it is more like a training frame than unseen recordings ever get."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tivgan.evaluation.cache import cached
from tivgan.evaluation.features.describer import Features
from tivgan.evaluation.reference import Draw, numbered
from tivgan.evaluation.scores.neighbours import Neighbours
from tivgan.evaluation.team import Team
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Window

_UNSEEN_BELOW = 0.97  # The share of unseen recordings that stays under the threshold.
_ENOUGH_RECORDINGS = 20  # For a held-out part to have such a share.
_MOST_HELD_OUT = 2048  # Clips, evenly spaced, that are looked for among the training frames.
_SAME_FOOTAGE = 0.9  # A likeness that the same room on another day does not reach.


class Replay(NamedTuple):
    threshold: float | None  # Of the likeness. None where no recording is unseen.
    found: float | None  # The share of the training clips themselves that passes it.
    floor: Tensor  # The likeness of each lent window, to any recording but its own.
    overlap: list[dict[str, Any]]  # Held-out clips that training has seen after all.


def calibrate(neighbours: Neighbours, stills: Draw, lent: Draw, pictures: Tensor, team: Team) -> Replay:
    """Every rank calls this. `stills` are training frames, and `pictures` are the middle frames of `lent`.

    A training frame stands in for an unseen one when its own recording is left out of the search. That asks too much
    where one scene goes by several names, and a held-out part asks too much where it overlaps. So the lower one holds.
    """
    own = cached(
        ["likeness", neighbours.key, stills.key],
        team,
        lambda: neighbours.search(stills.read(range(len(stills)))[0][:, 0], stills.recordings),
    )
    real = cached(["likeness", neighbours.key, lent.key], team, lambda: neighbours.search(pictures, lent.recordings))
    thresholds, overlap = [], []
    if own["stranger"].min() > -1:
        thresholds.append(_quantile_by_recording(own["stranger"], stills.recordings))
    if held_out := lent.clips is not neighbours.clips:
        clips = np.unique(np.linspace(0, len(lent.clips) - 1, _MOST_HELD_OUT).round().astype(int)).tolist()
        found = _search_middles(neighbours, lent.clips, clips, team)
        recordings = [lent.clips.source(clip)[1] for clip in clips]
        if len(set(recordings)) >= _ENOUGH_RECORDINGS:
            thresholds.append(_quantile_by_recording(found["likeness"], recordings))
        overlap = _overlap(neighbours, lent.clips, clips, found, max(_SAME_FOOTAGE, min(thresholds, default=0)))
    floor = real["likeness" if held_out else "stranger"]
    if not thresholds:
        return Replay(None, None, floor, overlap)
    return Replay(min(thresholds), float((own["likeness"] > min(thresholds)).double().mean()), floor, overlap)


def _quantile_by_recording(likeness: Tensor, recordings: Sequence[str]) -> float:
    """Each recording counts once, however many clips were cut from it."""
    numbers = numbered(recordings)
    weights, order = 1 / numbers.bincount()[numbers].double(), likeness.argsort()
    below = weights[order].cumsum(0) / weights.sum()
    quantile = float(likeness[order][below >= _UNSEEN_BELOW][0])
    return quantile + (1 - quantile) / len(set(recordings))  # A few recordings understate how near the next can come.


def _search_middles(neighbours: Neighbours, held_out: ClipSet, clips: list[int], team: Team) -> Features:
    def read(rows: range) -> Features:
        middles = [(clips[row], int(held_out.lengths[clips[row]]) // 2) for row in rows]
        windows = [Window(clip, range(middle, middle + 1)) for clip, middle in middles]
        return {"picture": torch.from_numpy(held_out.read(windows, neighbours.size))}

    key = ["middles", neighbours.key, held_out.fingerprint, len(clips)]
    return cached(key, team, lambda: neighbours.search(team.gather(len(clips), read, "held-out clips")["picture"]))


def _overlap(
    neighbours: Neighbours, held_out: ClipSet, clips: list[int], found: Features, same: float
) -> list[dict[str, Any]]:
    training, twins = neighbours.clips, {}
    if held_out.datasets == training.datasets:  # Two datasets may well give one name to two videos.
        by_recording = {recording: source for source, recording in map(training.source, range(len(training)))}
        for source, recording in map(held_out.source, range(len(held_out))):
            if recording in by_recording:
                twins[source] = by_recording[recording], "the same recording"
    for clip, likeness, nearest in zip(clips, found["likeness"].tolist(), found["nearest"].tolist(), strict=True):
        if likeness > same:
            twin = training.source(neighbours.windows[nearest].clip)[0], "the same picture"
            twins.setdefault(held_out.source(clip)[0], twin)
    return [{"held_out": source, "training": twin, "why": why} for source, (twin, why) in twins.items()]
