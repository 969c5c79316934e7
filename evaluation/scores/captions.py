"""Does a clip show its caption? X-CLIP says; where captions repeat, through a classifier fitted on real clips."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tivgan.evaluation.features.describer import Features, standardised
from tivgan.evaluation.features.matcher import Matcher
from tivgan.evaluation.reference import Data, Draw, draw_widely, numbered
from tivgan.evaluation.scores.ridge import fitted
from tivgan.shards.reading.clip_set import ClipSet

_MAX_CLASSES = 1024
_FEWEST_LESSONS, _LESSONS_A_CLASS = 256, 10
_FOLDS = 10
# How much looks may count against motion. Where a class has few videos, looks only tell their backgrounds apart.
_LOOKS = (0.1, 1.0, 3.0)
# The accuracy on unseen recordings that a classifier needs, and the more where only few of them vouch for it.
_TRUSTED, _TRUSTED_ON_FEW, _FEW_RECORDINGS = 0.75, 0.9, 20
_TRUSTED_LEAD = 0.25  # That X-CLIP alone needs over chance.

Class = frozenset[str]  # Clips with the same captions share one.


class Judge(NamedTuple):
    """Reads clips that should show the captions of the lent windows, row for row."""

    verdicts: Callable[[Features], dict[str, Tensor]]  # By score, whether each clip is right.
    chance: float  # The accuracy of real clips whose captions are swapped at random.
    protocol: dict[str, Any]


def lessons_for(data: Data, lent: Draw, seed: int) -> Draw | None:
    """What a classifier learns from: the training clips, if they have every class that is asked for.

    None where captions hardly repeat.
    """
    for clips in (data.training, data.reference):
        if clips is None:
            continue
        classes = {_class_of(clips, clip) for clip in range(len(clips))}
        if len(classes) <= min(_MAX_CLASSES, len(clips) / 2) and classes.issuperset(_classes(lent)):
            count = max(_FEWEST_LESSONS, _LESSONS_A_CLASS * len(classes))
            return draw_widely(clips, lent.shape._replace(balance=True), seed, count)
    return None


def retrieval(lent: Draw, real: Features, matcher: Matcher) -> Judge:
    """Each clip ranks all the scored captions, and is right if one of its own comes first, or among the first five."""
    candidates = torch.tensor(sorted({sample.caption for sample in lent.samples}))
    vectors = matcher.captions([lent.clips.captions[caption] for caption in candidates])
    own = torch.stack(
        [torch.isin(candidates, torch.tensor(lent.clips.captions_of(s.window.clip))) for s in lent.samples]
    )

    def verdicts(clips: Features) -> dict[str, Tensor]:
        ranked = own[: len(clips["match"])].gather(1, (clips["match"] @ vectors.T).argsort(dim=1, descending=True))
        return {"caption_accuracy": ranked[:, 0], "caption_match": ranked[:, 0], "caption_top_5": ranked[:, :5].any(1)}

    accuracy, chance = _share(verdicts(real)["caption_accuracy"]), _share(own[:, (real["match"] @ vectors.T).argmax(1)])
    protocol = {"kind": "retrieval", "captions": len(candidates), "held_out_accuracy": accuracy}
    return Judge(verdicts, chance, protocol | {"trusted": accuracy >= chance + _TRUSTED_LEAD})


def classifier(lessons: Draw, known: Features, lent: Draw, real: Features, unfitted: Judge) -> Judge:
    """On X-CLIP's features and the pixels' displacements. `known` describes `lessons`, and `real` `lent`."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(_classes(lessons) + _classes(lent)))}
    classes, wanted = (torch.tensor([numbers[name] for name in _classes(windows)]) for windows in (lessons, lent))
    folds = numbered(lessons.recordings) % _FOLDS

    def inputs(features: Features, looks: float) -> Tensor:
        weights = {"match": looks, "displacements": 1}
        return torch.cat([_unit(features[name], known[name]) * weights[name] for name in weights if name in known], 1)

    def accuracy_by_folds(looks: float) -> float:
        """On recordings that the classifier has not seen, of classes that it has. -1 if there are none."""
        points, right = inputs(known, looks), []
        for fold in folds.unique():
            tested = (folds == fold) & torch.isin(classes, classes[folds != fold])
            if tested.any():
                right.append(fitted(points[folds != fold], classes[folds != fold])(points[tested]) == classes[tested])
        return _share(torch.cat(right)) if right else -1

    accuracy, looks = max((accuracy_by_folds(looks), looks) for looks in _LOOKS)
    classify, tested_on = fitted(inputs(known, looks), classes), lessons
    answers = classify(inputs(real, looks))
    if lessons.clips is not lent.clips:  # The held-out clips are the better test: they did not choose `looks`.
        accuracy, tested_on = _share(answers == wanted), lent
    recordings = len(set(tested_on.recordings))
    needed = _TRUSTED if recordings >= _FEW_RECORDINGS else _TRUSTED_ON_FEW

    def verdicts(clips: Features) -> dict[str, Tensor]:
        right = classify(inputs(clips, looks)) == wanted[: len(clips["match"])]
        return {"caption_accuracy": right, "caption_match": unfitted.verdicts(clips)["caption_match"]}

    protocol = {
        "kind": "classifier",
        "classes": len(numbers),
        "held_out_accuracy": accuracy if accuracy >= 0 else None,
        "unseen_recordings": recordings,
        "trusted": accuracy >= needed and len(numbers) > 1,
    }
    return Judge(verdicts, _share(answers[:, None] == wanted), protocol)


def _class_of(clips: ClipSet, clip: int) -> Class:
    return frozenset(clips.captions[caption] for caption in clips.captions_of(clip))


def _classes(windows: Draw) -> list[Class]:
    return [_class_of(windows.clips, sample.window.clip) for sample in windows.samples]


def _unit(features: Tensor, known: Tensor) -> Tensor:
    return standardised(features[:, None], known[:, None])[:, 0] / features.shape[1] ** 0.5


def _share(right: Tensor) -> float:
    return float(right.double().mean())
