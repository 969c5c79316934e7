"""Training and scoring every variant of an ablation. Each is a plain run, so the whole of it resumes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tivgan.base.errors import ConfigError, InUseError, TrainingError
from tivgan.base.files import foreign_entries, write_atomically
from tivgan.base.locks import locked
from tivgan.evaluation.ablation.variants import Study, equal_time_schedule, variants_of
from tivgan.evaluation.evaluator import evaluate_model, require_networks
from tivgan.evaluation.options import Options
from tivgan.evaluation.saved import find_data
from tivgan.evaluation.team import InterruptedEvaluation, Team
from tivgan.formats.run_folder import RunFolder
from tivgan.formats.scores import keep_scores, kept_scores
from tivgan.inference.saved_model import load_model
from tivgan.trainer import rehearsal
from tivgan.trainer.costs import cost_by_step
from tivgan.trainer.loop import Job
from tivgan.trainer.progress import Progress
from tivgan.trainer.recording import recorded
from tivgan.trainer.settings.options import FIELDS, launch_from
from tivgan.trainer.settings.starting import RunSettings
from tivgan.trainer.setup import open_trainer
from tivgan.trainer.watching.stopping import StopRequests

_SECONDS_A_STEP = 1
_SECONDS_TO_PLAN = 3600
# Timing these again would only add noise.
_SAME_COST = {
    "grow",
    "average_decay",
    "noise_gain",
    "motion_gain",
    "detail_gain",
    "jitter",
    "caption_weight",
    "variety_weight",
}
# Rows must be dense enough to show what a step change does to the loss.
_DEFAULTS = {"log_every": 10, "trackers": ()}


class Plan(BaseModel):
    """`plan.json`. Times are measured once and kept as iteration counts, so a resumed ablation is the same one."""

    asked: dict[str, Any]  # The experiment's settings, the data's fingerprint, and the settings of the scores.
    locations: tuple[str, ...] = ()  # Of the data, when the plan was made.
    seconds: dict[int, float]  # Of an iteration of the full run, by step.
    variants: dict[str, dict[str, Any]]  # The training options that make each.


class Ablation:
    def __init__(self, given: Mapping[str, Any], seeds: Sequence[int], requests: StopRequests) -> None:
        self._given, self._requests, self.seeds = {**_DEFAULTS, **given}, requests, seeds
        if "budget" in given:
            raise ConfigError("An ablation gives each variant the time of its --iterations, and takes no --budget.")
        self.folder = launch_from(self._given).out

    @property
    def _options(self) -> Options:
        return Options.during(launch_from(self._given))

    def plan(self, studies: Sequence[Study]) -> dict[str, dict[str, Any]]:
        """The variants of these studies. Those that the folder's plan does not have yet are timed and added."""
        path = self.folder / "plan.json"
        if not path.exists() and (found := foreign_entries(self.folder, ())):
            raise ConfigError(f"{self.folder} holds {found[0]}, and is not an ablation. Choose a new or empty --out.")
        with locked(self.folder / ".plan-lock", f"{path} is still being made by another command.", _SECONDS_TO_PLAN):
            if plan := _read_plan(path):
                self._take_settings(plan)
            with self._stand_in({}) as job:
                require_networks(self._options, job.engine.device)
                asked = RunSettings(job.spec, job.experiment).stored()
                asked |= job.launch.model_dump(include={"evaluate_count", "extractor", "matcher"})
                if job.data.locations or not plan:  # The demo set is the same set wherever it is drawn.
                    asked |= {"data": job.clips.fingerprint}
                if plan:
                    _require_same(plan, asked, self.folder)
                else:
                    plan = Plan(asked=asked, locations=job.data.locations, seconds=_seconds_by_step(job), variants={})
            self._take_settings(plan)
            variants, full_seconds = variants_of(asked, studies), cache(lambda: self._timed({}))
            for name in (name for name in variants if name not in plan.variants):
                changes, skipped = variants[name]
                own = plan.seconds
                if not changes.keys() <= _SAME_COST:  # Beside the full run, since the plan may be another machine's.
                    own = {
                        step: own[step] * seconds / full_seconds()[step]
                        for step, seconds in self._timed(changes).items()
                    }
                schedule = equal_time_schedule(asked["iterations"], plan.seconds, own, skipped)
                plan.variants[name] = changes | {"iterations": schedule}
            write_atomically(path, plan.model_dump_json(indent=1) + "\n")
        return {name: plan.variants[name] for name in variants}

    def run_folder(self, name: str, seed: int) -> RunFolder:
        return RunFolder(self.folder / f"{name}-seed{seed}")

    def scores(self, name: str, changes: Mapping[str, Any], seed: int) -> dict[str, Any] | None:
        """The first of the last checkpoint that were made as this ablation makes them."""
        options = self._options
        wanted = {"iteration": sum(changes["iterations"]), "seed": options.seed, "generated": options.count}
        kept = (scored.facts for scored in kept_scores(self.run_folder(name, seed)))
        return next((facts for facts in kept if wanted.items() <= facts["protocol"].items()), None)

    def carry_out(self, variants: Mapping[str, Mapping[str, Any]], show: Callable[[str, Progress], None]) -> None:
        """Runs that another command is working on are left to it. Returns early if a stop is requested."""
        with suppress(InterruptedEvaluation):
            for seed in self.seeds:
                for name, changes in variants.items():
                    run = self.run_folder(name, seed)
                    with suppress(InUseError), locked(run.path / ".ablation-lock", "", wait=0):
                        if self.scores(name, changes, seed) is None:
                            for progress in self._train(self._run_options(name, changes, seed)):
                                show(run.path.name, progress)
                            self._score(run)

    def _train(self, given: Mapping[str, Any]) -> Iterator[Progress]:
        with open_trainer(given, self._requests) as trainer:
            try:
                with closing(recorded(trainer)) as results:
                    yield from (result.progress for result in results)
            except TrainingError as error:
                raise TrainingError(f"{given['out']}: {error}") from error
        if not trainer.progress.done:
            raise InterruptedEvaluation

    def _score(self, run: RunFolder) -> None:
        model, team = load_model(run.path), Team(must_stop=self._requests.pending)
        data = find_data(model, run.path, launch_from(self._given).data, team)
        result = evaluate_model(model, data, self._options, team)
        assert result is not None
        keep_scores(run, result.facts)

    def _take_settings(self, plan: Plan) -> None:
        """What is left out stays as the plan has it. So does the precision that its machine chose."""
        planned = {name: value for name, value in plan.asked.items() if name in FIELDS and value is not None}
        self._given = planned | {"data": plan.locations} | self._given
        if self._given["precision"] == "auto":
            self._given["precision"] = planned["precision"]

    def _run_options(self, name: str, changes: Mapping[str, Any], seed: int) -> dict[str, Any]:
        return {**self._given, **changes, "seed": seed, "out": self.run_folder(name, seed).path}

    def _stand_in(self, changes: Mapping[str, Any]) -> AbstractContextManager[Job]:
        return rehearsal.stand_in(self._run_options("timing", changes, 0), self._requests)

    def _timed(self, changes: Mapping[str, Any]) -> dict[int, float]:
        with self._stand_in(changes) as job:
            return _seconds_by_step(job)


def _seconds_by_step(job: Job) -> dict[int, float]:
    return {step: cost.seconds for step, cost in cost_by_step(job, _SECONDS_A_STEP).items()}


def _read_plan(path: Path) -> Plan | None:
    try:
        return Plan.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValueError as error:
        raise ConfigError(f"{path} is not the plan of an ablation. Choose a new --out.") from error


def _require_same(plan: Plan, asked: Mapping[str, Any], folder: Path) -> None:
    for name in (name for name in asked if asked[name] != plan.asked.get(name, asked[name])):
        raise ConfigError(
            f"{folder} holds another ablation: its {name} is {plan.asked[name]}, not {asked[name]}. "
            "Leave that out to resume it, or choose a new --out."
        )
