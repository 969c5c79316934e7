"""The scores in words. Each is placed on a scale from damaged real clips, at 0, to sound ones, at 1."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tivgan.base.wording import shown
from tivgan.evaluation.scores.summary import Score

_THIRDS = 2 / 3, 1 / 3  # The lowest places that earn "yes" and "partly".
_STRICT = 0.85, 0.5  # For replays: a model that redraws every third clip is not drawing new ones.
_FLICKERING = 2  # Grey levels a frame, on top of the real clips' own.
_FEWEST_FOUND = 0.75  # Of the training clips themselves, for `replayed` to be believed.
_CANNOT = "cannot judge"

_SHARPEN = "Train for longer, most of all at step 0, or with a larger --preset."
_ADVICE = {
    "frame_kernel_distance": _SHARPEN,
    "fidelity": _SHARPEN,
    "frozen": "Give the last step more iterations, or raise --stride so that the frames of a window differ more.",
    "shuffled": "Give the last step more iterations, or lower --generator-lr.",
    "flicker": "Give the last step more iterations, or lower --generator-lr.",
    "caption_accuracy": "Train for longer or raise --caption-weight, and use --balance if some captions are rare.",
    "diversity": "Go on from an earlier checkpoint with --init-from and another --seed, and keep pairing on.",
    "coverage": "Much of the real footage has no counterpart yet. Train for longer, or with a larger --preset.",
    "replayed": "Add more recordings, or take an earlier checkpoint. To share this model is to share its footage.",
}


class Anchors(NamedTuple):
    """What damaged real clips score."""

    blurred: float  # The frame kernel distance.
    shuffled: float | None  # The motion.
    swapped: float  # The caption accuracy.
    copied: float | None  # `replayed`, of the training clips themselves.


class _Reading(NamedTuple):
    place: float
    because: str
    advice: str


def verdict(scores: Mapping[str, Score], anchors: Anchors, judge: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """By question: its answer, its place, the reason, and what to try. Of several scores, the worst one answers."""

    def read(name: str, damaged: float, damage: str, advice: str = "") -> list[_Reading]:
        value, floor, _ = scores[name]
        if value is None or floor is None or floor == damaged:
            return []
        place = min(max((value - damaged) / (floor - damaged), 0), 1)
        because = (
            f"{name} is {shown(value)}, on a scale from {shown(damaged)} ({damage}) to {shown(floor)} (real clips)."
        )
        return [_Reading(place, because, _ADVICE[advice or name])]

    def above_floor(name: str, damaged: float | None, damage: str, advice: str = "") -> list[_Reading]:
        """Damage that does not raise a score on this footage gives it no scale."""
        floor = scores[name].floor
        return read(name, damaged, damage, advice) if damaged and floor is not None and damaged > floor else []

    looks = above_floor("frame_kernel_distance", anchors.blurred, "blurred") + read("fidelity", 0, "ruined")
    varied = read("diversity", 0, "one clip repeated") + read("coverage", 0, "ruined")
    moving, obedient, new = [], [], []
    if "motion" in scores and (frozen := read("motion", 0, "frozen", "frozen")):
        moving = frozen + above_floor("motion", anchors.shuffled, "shuffled", "shuffled")
        moving += read("flicker", (scores["flicker"].floor or 0) + _FLICKERING, "flickering")
    if judge["trusted"]:
        obedient = read("caption_accuracy", anchors.swapped, "swapped captions")
    if anchors.copied is not None and anchors.copied >= _FEWEST_FOUND:
        new = above_floor("replayed", anchors.copied, "training clips")
    return {
        "real-looking": _answer(looks, "Ruined frames of this footage score as sound ones do."),
        "moving": _answer(moving, "The real clips do not move." if "motion" in scores else "It draws single frames."),
        "obedient": _answer(obedient, _why_not_obedient(judge)),
        "varied": _answer(varied, "The real clips are all alike."),
        "new": _answer(new, _why_not_new(anchors.copied), _STRICT),
    }


def _answer(readings: list[_Reading], otherwise: str, levels: tuple[float, float] = _THIRDS) -> dict[str, Any]:
    if not readings:
        return {"answer": _CANNOT, "place": None, "because": otherwise, "advice": None}
    place, because, advice = min(readings, key=lambda reading: reading.place)
    answer = "yes" if place >= levels[0] else "partly" if place >= levels[1] else "no"
    return {"answer": answer, "place": place, "because": because, "advice": None if answer == "yes" else advice}


def _why_not_obedient(judge: Mapping[str, Any]) -> str:
    if judge.get("classes", judge.get("captions")) == 1:
        return "Every clip has the same caption."
    if judge["held_out_accuracy"] is None:
        return "No caption has two recordings, so the caption judge cannot be tested."
    return f"The caption judge is right on only {judge['held_out_accuracy']:.0%} of unseen real clips."


def _why_not_new(found: float | None) -> str:
    if found is None:
        return "That takes the training data, and more than one recording."
    return f"The recordings are so alike that only {found:.0%} of the training clips themselves count as replayed."
