"""Evaluating a model on disk: finding its data, and keeping the scores with its run."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from tivgan.base.errors import ConfigError, DataError
from tivgan.evaluation.options import cache_folder
from tivgan.evaluation.reference import Data
from tivgan.evaluation.team import Team
from tivgan.formats.run_folder import RunFolder, run_holding
from tivgan.formats.scores import keep_scores
from tivgan.inference.saved_model import SavedModel
from tivgan.models.text.conditioning import MAX_KNOWN_CAPTIONS
from tivgan.models.text.fine_tuning import reads_alike
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Dataset
from tivgan.trainer.data import demo_folder, demo_set_of

log = logging.getLogger(__name__)


def find_data(model: SavedModel, run: Path, given: Sequence[str], team: Team) -> Data:
    """The reference is `given`, or else the model's own data: what training set aside, or else what it saw."""
    header, datasets = model.header, [Dataset(location) for location in given]
    wanted, moved = header.data, _if_trained_on(model, datasets)
    training = moved or _training_data(model, run, team)
    if moved or not datasets:
        if training is None:
            raise DataError(f"The data that {run} was trained on is not at {wanted.name}. Name it with --data.")
        return Data.of_training(training, header.frames, header.config["stride"])
    reference = ClipSet(datasets)
    captions = reference.captions[:MAX_KNOWN_CAPTIONS]
    vectors = torch.from_numpy(reference.vectors(range(len(captions))))
    if not reads_alike(model.text, wanted.encoder, captions, vectors, reference.encoder):
        raise ConfigError(
            f"{reference.location} was prepared with another text encoder than the model's, "
            f"{wanted.encoder.name or 'precomputed vectors'}."
        )
    if training is None:
        log.warning("The training data is not at %s, so replays cannot be looked for.", wanted.name)
    return Data(reference, training)


def is_writable_run(run: RunFolder) -> bool:
    return run.checkpoint_folder.is_dir() and os.access(run.path, os.W_OK)


def keep_if_in_a_run(run: RunFolder, facts: dict[str, Any]) -> None:
    if is_writable_run(run):
        keep_scores(run, facts)


def _if_trained_on(model: SavedModel, datasets: Sequence[Dataset]) -> ClipSet | None:
    if sorted(dataset.manifest.fingerprint for dataset in datasets) != model.header.data.fingerprints:
        return None
    return ClipSet(datasets, all_splits=model.header.config["splits"] == "all")


def _training_data(model: SavedModel, run: Path, team: Team) -> ClipSet | None:
    header, config = model.header, model.header.config
    if header.data.locations:
        try:
            return _if_trained_on(model, [Dataset(location) for location in header.data.locations])
        except DataError:
            return None
    if dataset := demo_set_of(header, run_holding(run).path):
        return ClipSet([dataset])
    # The demo set is the same set wherever it is drawn, even if another JPEG library rounds it differently.
    folder = demo_folder(cache_folder(), model.spec.size, config["iterations"], config["stride"], draw=team.leads)
    team.barrier()
    return ClipSet([Dataset(folder)])
