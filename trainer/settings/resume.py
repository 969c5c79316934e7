"""The rules for continuing a run, and for starting one from another."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tivgan.base.errors import ConfigError
from tivgan.formats.header import TrainingData
from tivgan.trainer.progress import Progress
from tivgan.trainer.settings.config import Experiment
from tivgan.trainer.settings.options import as_typed, checked, flag
from tivgan.trainer.settings.starting import RunSettings, for_twice_the_size

_FREE_OF_WEIGHTS = ("caption_head", "feature_size")


def resumed_settings(run: Path, saved: RunSettings, iteration: int, given: Mapping[str, Any]) -> RunSettings:
    """What is left out stays as the run has it. What is given must agree, but for a longer schedule."""
    values = saved.options() | dict(given)
    if given.get("budget"):  # Beside it, --iterations gave only proportions.
        values["iterations"] = saved.experiment.iterations
    if values["precision"] == "auto":
        values["precision"] = saved.experiment.precision
    asked = RunSettings(checked(type(saved.spec), values), checked(Experiment, values))
    if asked.experiment.losses != saved.experiment.losses:
        had, has = (", ".join(side.experiment.losses) or "none" for side in (saved, asked))
        raise ConfigError(
            f"{run} was trained with other loss terms of the user's own: the run has {had}, this launch {has}. "
            "Files never bring code: resume it from Python, with the same `losses=`."
        )

    progress, names = Progress(saved.experiment.iterations, iteration), list(saved.options())
    if progress.can_become(asked.experiment.iterations):
        names.remove("iterations")
    if _same_place(saved.experiment.init_from, asked.experiment.init_from):
        names.remove("init_from")
    if saved.spec.features and asked.spec.features:  # It may have moved. Its hash tells whether it is the same.
        names.remove("features")
    if differences := _differences(saved, asked, names):
        hint = ""
        if "iterations" in names:
            hint = f" The run is in step {progress.step}: only that step and later ones can grow, or be added."
        raise ConfigError(
            f"{run} holds another experiment:{differences}\nLeave those out to resume it, or choose a new --out.{hint}"
        )
    return RunSettings(asked.spec, saved.experiment.model_copy(update={"iterations": asked.experiment.iterations}))


def require_same_data(run: Path, saved: TrainingData, given: TrainingData) -> None:
    # The demo set is the same set wherever it is drawn, even if its files differ.
    if saved.fingerprints != given.fingerprints and (saved.locations or given.locations):
        raise ConfigError(
            f"{run} was trained on other data:\n  the run: {_describe(saved)}\n  this command: {_describe(given)}\n"
            "Pass the same --data, wherever it lies now. To fine-tune on new data, use a new --out and --init-from."
        )


def require_same_networks(source: RunSettings, asked: RunSettings) -> None:
    names = [*(name for name in type(source.spec).model_fields if name not in _FREE_OF_WEIGHTS), "pairing", "footage"]
    if source.spec.features and asked.spec.features:
        names.remove("features")
    if asked.spec.size == source.spec.size.doubled():
        source = source._replace(spec=source.spec.model_copy(update=for_twice_the_size(source.spec)))
    if differences := _differences(source, asked, names):
        raise ConfigError(
            f"The networks of {asked.experiment.init_from} are built differently:{differences}\n"
            "Leave those out, and the new run takes them from there."
        )


def _same_place(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and Path(one).resolve() == Path(other).resolve()


def _differences(saved: RunSettings, asked: RunSettings, names: list[str]) -> str:
    had, has = saved.options(), asked.options()
    return "".join(
        f"\n  {flag(name)}: the run has {as_typed(had[name])}, this command {as_typed(has[name])}"
        for name in names
        if had[name] != has[name]
    )


def _describe(data: TrainingData) -> str:
    return f"{data.name} ({data.clips} clips, fingerprint {' '.join(part[:12] for part in data.fingerprints)})"
