"""The training data: the demo set, checks that clips can feed a run, and the stream of batches."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from tivgan.base.errors import DataError
from tivgan.base.frame_size import FrameSize
from tivgan.formats.header import Header, StoredDataset, TrainingData
from tivgan.models.spec import ModelSpec
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Dataset
from tivgan.shards.reading.loader import Batch, Batches, Request, load
from tivgan.shards.reading.sampler import Sampler, window_span
from tivgan.shards.writing import demo
from tivgan.shards.writing.prepare import prepare
from tivgan.shards.writing.vectors import StoredVectors
from tivgan.trainer.iteration.timing import frames_to_load
from tivgan.trainer.progress import Progress
from tivgan.trainer.settings.config import Experiment
from tivgan.trainer.storage.ownership import DEMO_SET

log = logging.getLogger(__name__)

_UNLIKE_RATES = 1.05


def open_datasets(given: Sequence[str], stored: Sequence[str], run: object) -> list[Dataset]:
    """Those that the user named or, failing that, those that `run` has stored."""
    if given:
        return [Dataset(location) for location in given]
    try:
        return [Dataset(location) for location in stored]
    except DataError as error:
        raise DataError(f"The data of {run} cannot be opened: {error} If it has moved, name it with --data.") from error


def demo_set_of(header: Header, run: Path) -> Dataset | None:
    """The very files that a run began with, if they are still in its folder."""
    for folder in sorted(run.glob(f"{DEMO_SET}*")):
        with suppress(DataError):
            if [(dataset := Dataset(folder)).manifest.fingerprint] == header.data.fingerprints:
                return dataset
    return None


def demo_folder(parent: Path, size: FrameSize, iterations: Sequence[int], stride: int, draw: bool) -> Path:
    """Where the demo set for this schedule lies. With `draw`, it is drawn unless it is there."""
    plan = demo.demo_plan(size, window_span(1 << (len(iterations) - 1), stride))
    folder = parent / f"{DEMO_SET}{plan.digest[:8]}"
    if draw:
        prepare(plan, folder, StoredVectors(demo.VECTORS))
    return folder


def identify(clips: ClipSet, is_demo: bool) -> TrainingData:
    datasets = [
        StoredDataset(fingerprint=dataset.manifest.fingerprint, location=None if is_demo else dataset.store.address)
        for dataset in clips.datasets
    ]
    return TrainingData(datasets=datasets, clips=len(clips), splits=clips.splits, encoder=clips.encoder)


def require_size(clips: ClipSet, size: FrameSize) -> None:
    for dataset in clips.datasets:
        stored = dataset.manifest.size
        if size not in stored.reductions():
            raise DataError(
                f"{dataset.store.location} has frames of {stored} px, and this model needs {size} px. They can be read "
                f"at {', '.join(map(str, stored.reductions()))}. Prepare the data with --size {size}, or start a run "
                "with one of those as its --size."
            )


def require_fit(clips: ClipSet, size: FrameSize, experiment: Experiment) -> None:
    require_size(clips, size)
    span = window_span(experiment.frames, experiment.stride)
    short = int((clips.lengths < span).sum())
    if 2 * short > len(clips):
        raise DataError(
            f"The clips of {clips.location} are too short: the last step needs {span} frames ({experiment.frames} at "
            f"stride {experiment.stride}), and {short} of {len(clips)} clips have fewer; a typical one has "
            f"{int(np.median(clips.lengths))}. Give --iterations fewer steps, or lower --stride."
        )
    if experiment.pairing and len(clips) == 1:
        raise DataError(f"{clips.location} has one clip, and pairing needs two. Add clips, or pass --no-pairing.")
    if short:
        log.warning(
            "%d of %d clips have under %d frames, and sit out the steps that need more.", short, len(clips), span
        )
    if clips.caption_count == 1:
        log.warning("Every clip has the same caption, so the wrong-pair term is left out of the loss.")
    rates = [dataset.manifest.fps for dataset in clips.datasets]
    if max(rates) > _UNLIKE_RATES * min(rates):
        log.warning(
            "The datasets' frame rates run from %.4g to %.4g; `prepare --fps` makes them equal.", min(rates), max(rates)
        )


def batches_from(
    clips: ClipSet, spec: ModelSpec, experiment: Experiment, progress: Progress, places: range, workers: int, pin: bool
) -> Generator[Batch]:
    """This rank's part of every batch from `progress` to the end of the run."""

    def requests(progress: Progress) -> Iterator[Request]:
        while not progress.done:
            iteration, frames = progress.iteration, progress.advanced().frames
            yield Request(iteration, frames, places, frames_to_load(spec, experiment, places, iteration, frames))
            progress = progress.advanced()

    sampler_for = partial(
        Sampler,
        clips,
        seed=experiment.seed,
        batch_size=experiment.batch_size,
        stride=experiment.stride,
        balance=experiment.balance,
    )
    return load(Batches(clips, spec.size, sampler_for), requests(progress), workers, pin)
