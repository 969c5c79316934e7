"""One evaluation, from a source of clips to its scores and their verdict."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tivgan.evaluation.cache import cached
from tivgan.evaluation.features.describer import Describer, Features
from tivgan.evaluation.options import Options
from tivgan.evaluation.reference import Data, Draw, Shape, described, draw, draw_widely
from tivgan.evaluation.scores import captions, summary
from tivgan.evaluation.scores.fidelity import Fidelity
from tivgan.evaluation.scores.neighbours import Neighbours
from tivgan.evaluation.scores.replay import Replay, calibrate
from tivgan.evaluation.scores.verdict import Anchors, verdict
from tivgan.evaluation.team import Team
from tivgan.formats.scores import protocol_id
from tivgan.inference.renderer import Renderer
from tivgan.inference.saved_model import SavedModel
from tivgan.shards.reading.dataset import Window

# Some rows of the lent windows -> a clip for each one's caption, and a frame of another such clip.
Maker = Callable[[range], tuple[Tensor, Tensor]]

_STILLS = 320  # Single frames, from which fidelity and replay are calibrated.


class Match(NamedTuple):
    picture: Tensor  # The middle frame of a scored clip.
    likeness: float
    nearest: Window  # Of the training clips.


class Evaluation(NamedTuple):
    facts: dict[str, Any]  # As `--json` prints them.
    reference: Draw
    matches: list[Match]  # The most alike first.


class _Real(NamedTuple):
    """All that is known of the real clips before any is generated."""

    reference: Features
    sound: Features
    lent: Features
    lessons: Features | None
    fidelity: Fidelity
    replay: Replay | None


class Evaluator:
    """It draws three sets of real windows.

    Distances are measured to the `reference`. A second draw of the same clips has `lent` its captions to the generated
    ones. The `sound` windows stand in for a perfect model: training clips if the reference is held out, and otherwise
    that second draw.
    """

    def __init__(self, data: Data, shape: Shape, options: Options, device: torch.device, team: Team) -> None:
        self._data, self._shape, self._team, self.seed = data, shape, team, options.seed
        count, seed, home = options.count, options.seed, data.training or data.reference
        self.reference = draw(data.reference, shape, seed, range(count))
        self.lent = draw(data.reference, shape, seed, range(count, 2 * count))
        self._generated = options.generated  # The first so many of the lent captions are drawn.
        self._held_out = home is not data.reference
        self._sound = draw(home, shape, seed, range(count)) if self._held_out else self.lent
        self._stills = draw_widely(home, Shape(shape.size, 1), seed, _STILLS)
        self._lessons = captions.lessons_for(data, self.lent, seed)
        self._describer = describer = Describer(options, device)
        settings = {
            "reference": described(data.reference) | {"trained_on": data.trained_on},
            "training": data.training and described(data.training),
            "count": count,
            "generated": options.generated,
            "seed": seed,
            "stride": shape.stride,
            "balance": shape.balance,
            **describer.looks_protocol(shape.size),
            **describer.traits_protocol(),
            "scores_version": summary.VERSION,
            "bootstraps": summary.BOOTSTRAPS,
        }
        self.protocol = {"id": protocol_id(settings), **settings, "frames": shape.frames}

    def __call__(self, make: Maker) -> Evaluation | None:
        """Every rank calls this, and the first gets the result."""
        describer, team, training = self._describer, self._team, self._data.training

        def describe(rows: range) -> Features:
            videos, partners = make(rows)
            return describer.looks(videos) | describer.traits(videos, partners)

        where = describer.device, describer.dtype
        neighbours = Neighbours(training, self._shape.size, team, *where) if training else None
        real = self._real(neighbours)
        made = team.gather(self._generated, describe, "generated clips")
        describer.extractor.forget()
        matches = []
        if neighbours:
            made |= neighbours.search(made["picture"])
            nearest = [neighbours.windows[row] for row in made["nearest"].tolist()]
            matches = list(map(Match, made["picture"], made["likeness"].tolist(), nearest))
        facts = team.on_first_rank(partial(self._facts, real, made))
        return Evaluation(facts, self.reference, sorted(matches, key=lambda m: -m.likeness)) if facts else None

    def _real(self, neighbours: Neighbours | None) -> _Real:
        describer, team = self._describer, self._team

        def looks(windows: Draw) -> Features:
            key = ["looks", windows.key, describer.looks_protocol(self._shape.size)]
            return measured(key, windows, lambda rows: describer.looks(windows.read(rows)[0]))

        def traits(windows: Draw) -> Features:
            key = ["traits", windows.key, describer.traits_protocol()]
            return measured(key, windows, lambda rows: describer.traits(*windows.read(rows)))

        def measured(key: object, windows: Draw, describe: Callable[[range], Features]) -> Features:
            describer.extractor.forget()
            return cached(key, team, lambda: team.gather(len(windows), describe, "real clips"))

        reference, sound, lent = looks(self.reference), looks(self._sound), traits(self.lent)
        lessons = traits(self._lessons) if self._lessons else None
        replay = calibrate(neighbours, self._stills, self.lent, lent["picture"], team) if neighbours else None
        return _Real(reference, sound, lent, lessons, Fidelity(self._stills, describer, team), replay)

    def _facts(self, real: _Real, made: Features, alone: Team) -> dict[str, Any]:
        judge = captions.retrieval(self.lent, real.lent, self._describer.matcher)
        if self._lessons and real.lessons:
            judge = captions.classifier(self._lessons, real.lessons, self.lent, real.lent, judge)
        ours, theirs = (clips | judge.verdicts(clips) for clips in (made, real.lent))
        for clips, looks in ((ours, made), (theirs, real.reference)):
            clips["fidelity"] = real.fidelity(looks["frames"]).double().mean(1)
        replay = real.replay
        if replay and replay.threshold is not None:
            ours["replayed"], theirs["replayed"] = (
                side > replay.threshold for side in (made["likeness"], replay.floor)
            )
        else:
            ours["replayed"] = theirs["replayed"] = torch.full((self._generated,), torch.nan)
        means, lenders = summary.each_clip(ours, theirs), self.lent.recordings[: self._generated]

        def scored(windows: Draw, looks: Features, sound: Features, more: dict[str, Any]) -> dict[str, summary.Score]:
            measures = more | summary.against(looks, windows.recordings, sound, made, real.fidelity)
            return summary.with_spreads(measures, windows.recordings, lenders, self.seed, alone)

        scores = scored(self.reference, real.reference, real.sound, means)
        training = summary.columns(scored(self._sound, real.sound, real.reference, {})) if self._held_out else None
        anchors = Anchors(
            blurred=summary.frame_distance(real.reference, real.fidelity.blurred),
            shuffled=float(real.lent["shuffled_motion"].mean()) if "motion" in scores else None,
            swapped=judge.chance,
            copied=replay.found if replay else None,
        )
        calibration = {"caption_judge": judge.protocol, "replay_threshold": replay.threshold if replay else None}
        return summary.columns(scores) | {
            "training": training,
            "verdict": verdict(scores, anchors, judge.protocol),
            "overlap": replay.overlap if replay else [],
            "protocol": self.protocol | calibration,
        }


def require_networks(options: Options, device: torch.device) -> None:
    """A network that cannot be found must fail before training, and not hours into it."""
    Describer(options, device)


def shape_of(model: SavedModel) -> Shape:
    header = model.header
    return Shape(model.spec.size, header.frames, header.config["stride"], header.config["balance"])


def evaluate_model(model: SavedModel, data: Data, options: Options, team: Team) -> Evaluation | None:
    return score_model(model, Evaluator(data, shape_of(model), options, model.device, team))


def score_model(model: SavedModel, evaluator: Evaluator) -> Evaluation | None:
    render, header, lent = Renderer(model), model.header, evaluator.lent
    texts = model.text.projection(torch.from_numpy(lent.clips.vectors([sample.caption for sample in lent.samples])))

    def make(rows: range) -> tuple[Tensor, Tensor]:
        seed, chosen = 2 * len(lent) * evaluator.seed + rows.start, texts[rows.start : rows.stop]
        partners = render(chosen, seed + len(lent), lent.shape.frames // 2 + 1)[:, -1]
        return torch.from_numpy(render(chosen, seed, lent.shape.frames)), torch.from_numpy(partners)

    result = evaluator(make)
    if result:
        weights = "average" if header.config["average_decay"] else "latest"
        result.facts["protocol"].update(iteration=header.iteration, weights=weights, weights_sha256=model.sha256())
    return result
