"""What a launch is to do, from the options and from what lies in the run's folder. Nothing here writes."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tivgan.formats.checkpoint import Checkpoint, read_checkpoint
from tivgan.formats.header import spelt_out
from tivgan.formats.run_folder import RunFolder, read_from
from tivgan.models.spec import ModelSpec
from tivgan.models.text.conditioning import MAX_KNOWN_CAPTIONS
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.trainer import data
from tivgan.trainer.budget import Rung, ladder_for
from tivgan.trainer.engines.hardware import uses_cuda
from tivgan.trainer.footage import footage_of, names_no_direction
from tivgan.trainer.iteration.losses import LossTerm
from tivgan.trainer.settings import resume
from tivgan.trainer.settings.config import Experiment, KeptLaunch, Launch
from tivgan.trainer.settings.options import checked, launch_from
from tivgan.trainer.settings.presets import PRESETS
from tivgan.trainer.settings.starting import RunSettings, new_settings, stored_settings
from tivgan.trainer.storage.ownership import read_options, require_run_or_empty

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OwnCode:
    """What only Python can pass. A run stores its names, and never the code."""

    spec: type[ModelSpec] = ModelSpec
    losses: Mapping[str, LossTerm] = field(default_factory=dict)


BUILT_IN = OwnCode()


class Start(NamedTuple):
    settings: RunSettings
    launch: Launch
    clips: ClipSet | None  # None for the demo set, which is yet to be drawn.
    saved: Checkpoint | None  # The run's own newest.
    source: Checkpoint | None  # That of --init-from, for a run that has none of its own.
    # For a new run: its settings if these options were its defaults, and the sizes that a budget may choose among.
    settings_with: Callable[[Mapping[str, Any]], RunSettings] | None = None
    ladder: Sequence[Rung] = ()


def read_start(run: RunFolder, given: Mapping[str, Any], own: OwnCode) -> Start:
    require_run_or_empty(run)
    if isinstance(features := given.get("features"), str | Path) and Path(features).is_dir():
        given = {**given, "features": Path(features).resolve()}  # So that the run resumes from anywhere.
    if saved := run.newest_sound(read_checkpoint):
        start = _resumed(run, saved, {**given, "losses": tuple(own.losses)}, own)
    else:
        start = _new({**_begun_with(run, given), **given, "losses": tuple(own.losses)}, own)
    if start.clips:
        data.require_fit(start.clips, start.settings.spec.size, start.settings.experiment)
    return start


def _resumed(run: RunFolder, saved: Checkpoint, given: Mapping[str, Any], own: OwnCode) -> Start:
    header = saved.header
    settings = resume.resumed_settings(run.path, stored_settings(header, own.spec, run.path), header.iteration, given)
    launch = launch_from(given, spelt_out(KeptLaunch, header.launch, run.path))
    clips = None
    if datasets := data.open_datasets(launch.data, header.data.locations, run.path):
        clips = ClipSet(datasets, all_splits=settings.experiment.splits == "all")
        resume.require_same_data(run.path, header.data, data.identify(clips, is_demo=False))
    return Start(settings, launch, clips, saved, None)


def _new(given: Mapping[str, Any], own: OwnCode) -> Start:
    launch, asked = launch_from(given), checked(Experiment, {"preset": "demo", **PRESETS["demo"], **given})
    source = source_settings = None
    if asked.init_from:
        source = read_from(Path(asked.init_from), read_checkpoint)
        source_settings = stored_settings(source.header, own.spec, asked.init_from)
    datasets = data.open_datasets(launch.data, source.header.data.locations if source else (), asked.init_from)
    clips = ClipSet(datasets, all_splits=asked.splits == "all") if datasets else None
    if clips and not source and own.spec is ModelSpec and "footage" not in given:
        given = {**given, "footage": footage_of(clips)}
    sizes, undirected = (clips.sizes, names_no_direction(clips.captions[:MAX_KNOWN_CAPTIONS])) if clips else ((), False)

    def settings_with(defaults: Mapping[str, Any]) -> RunSettings:
        return new_settings({**defaults, **given}, own.spec, sizes, source_settings, undirected)

    settings = settings_with({})
    if source_settings:
        resume.require_same_networks(source_settings, settings)
    ladder = [Rung({}, 0)]
    if not source and not {"preset", "size"} & given.keys():
        ladder = ladder_for(settings.experiment)
        if settings.experiment.preset == "base" and not {"budget", "iterations"} & given.keys() and not uses_cuda():
            log.warning(
                "This data gets the preset base, which is meant for GPUs: on a CPU it trains for days. "
                "Pass --budget 1h, or whatever time you have, or --dry-run to see how long it would take."
            )
    return Start(settings, launch, clips, None, source, settings_with, ladder)


def _begun_with(run: RunFolder, given: Mapping[str, Any]) -> dict[str, Any]:
    """A run that was killed before its first checkpoint still knows itself, unless this launch describes another."""
    options = read_options(run) or {}
    if "data" not in options or "data" in given:
        return {}
    return options if given.keys() <= Launch.model_fields.keys() else {"data": options["data"]}
