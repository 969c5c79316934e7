"""The settings of a new run: from its preset and recipe, the run that it starts from, and what the user gave."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tivgan.base.errors import ConfigError
from tivgan.base.frame_size import LARGEST, FrameSize
from tivgan.formats.header import Header, spelt_out
from tivgan.models.architecture import Architecture
from tivgan.models.spec import ModelSpec
from tivgan.trainer.settings.config import MAX_JITTER, Experiment
from tivgan.trainer.settings.options import checked
from tivgan.trainer.settings.presets import PRESETS, RECIPES, defaults_of, preset_for

# A borrowed average starts with a memory of ten iterations, so a run begins by drawing what its source drew.
_BORROWED_AVERAGE_AGE = 90


class RunSettings(NamedTuple):
    """All that decides what a run computes, but for its data."""

    spec: ModelSpec
    experiment: Experiment

    def options(self) -> dict[str, Any]:
        """By the names of their flags."""
        return dict(self.experiment) | dict(self.spec)

    def stored(self) -> dict[str, Any]:
        """The same, for JSON."""
        return self.experiment.model_dump(mode="json") | self.spec.model_dump(mode="json")


def stored_settings(header: Header, kind: type[ModelSpec], where: object) -> RunSettings:
    return RunSettings(kind.from_stored(header.model, where), spelt_out(Experiment, header.config, where))


def new_settings(
    given: Mapping[str, Any],
    kind: type[ModelSpec] = ModelSpec,
    data_sizes: Sequence[FrameSize] = (),
    source: RunSettings | None = None,
    undirected: bool = False,
) -> RunSettings:
    """`data_sizes` are those at which the data can be read, largest first. The demo set is drawn at any.

    Data is `undirected` if its captions name no direction.
    """
    if source:
        names = {name: getattr(source.experiment, name) for name in ("preset", "recipe", "footage")}
    else:
        names = {"preset": preset_for(data_sizes[0]) if data_sizes else "demo"}
    chosen = checked(Experiment, {**PRESETS["demo"], **names, **given})
    values = defaults_of(chosen.preset, chosen.recipe, chosen.footage)
    if (chosen.recipe, chosen.footage) == ("best", "varied"):
        values["mirror"] = undirected  # A mirror would falsify a direction.
    # The data keeps its shape, at the least size that has as many pixels on its short side as the preset.
    large_enough = [size for size in data_sizes if min(size.shape) >= values["size"]]
    if large_enough or (data_sizes and "preset" not in given):
        values["size"] = (large_enough or data_sizes[:1])[-1]
    values |= _own_defaults(kind)
    if source:
        values |= dict(source.spec) | {"pairing": source.experiment.pairing, "average_age": _BORROWED_AVERAGE_AGE}
        if "size" in given and checked(kind, values | {"size": given["size"]}).size == source.spec.size.doubled():
            values |= for_twice_the_size(source.spec) | {"jitter": min(2 * values["jitter"], MAX_JITTER)}
        if chosen.recipe != source.experiment.recipe:  # So that what this recipe rules out shows as a difference.
            values |= RECIPES[chosen.recipe]
    values |= given
    experiment = checked(Experiment, values)
    return RunSettings(checked(kind, values | {"caption_head": experiment.caption_weight > 0}), experiment)


def for_twice_the_size(spec: ModelSpec) -> dict[str, Any]:
    """The options of networks that are those of `spec` with one more block."""
    if type(spec) is not ModelSpec or spec.width % (2 * spec.discriminator_narrowing) or spec.width > spec.max_width:
        raise ConfigError(
            f"A run can start from one of half its size only with the built-in networks, and a --width that is a "
            f"multiple of {2 * spec.discriminator_narrowing} and at most --max-width. The source has {spec.width}."
        )
    size = spec.size.doubled()
    return {"size": size, "width": spec.width // 2, "feature_size": min(spec.feature_size * 4 // 3, LARGEST)}


def _own_defaults(kind: type[ModelSpec]) -> dict[str, Any]:
    """Those that a subclass has changed. They outrank the preset's."""
    usual = Architecture.model_fields
    return {
        name: kind.model_fields[name].default
        for name in usual
        if kind.model_fields[name].default != usual[name].default
    }
