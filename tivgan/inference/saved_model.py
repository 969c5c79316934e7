"""A trained generator, read from a run, a checkpoint, an export or the Hugging Face hub. See docs/formats.md."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import torch

from tivgan.base.errors import CheckpointError
from tivgan.formats.checkpoint import AVERAGE, GENERATOR, TEXT, read_checkpoint
from tivgan.formats.export import CONFIG, ENCODER, WEIGHTS, is_export, read_export
from tivgan.formats.header import Header
from tivgan.formats.run_folder import read_from
from tivgan.formats.tensors import checksum, snapshot, under, within
from tivgan.models.generator import VideoGenerator
from tivgan.models.spec import ModelSpec
from tivgan.models.text.conditioning import Text
from tivgan.models.weights import load_weights, weights_of


class SavedModel(NamedTuple):
    header: Header
    spec: ModelSpec
    generator: VideoGenerator
    text: Text

    @property
    def device(self) -> torch.device:
        return next(self.generator.parameters()).device

    def move_to(self, device: str | torch.device) -> None:
        try:
            self.generator.to(device)
        except (RuntimeError, AssertionError) as error:  # torch asserts where it was built without CUDA.
            raise CheckpointError(f"The model cannot be put on {device}: {error}") from error

    def tensors(self) -> dict[str, torch.Tensor]:
        """All that sampling reads."""
        return snapshot(under(GENERATOR, weights_of(self.generator)) | under(TEXT, self.text.tensors()))

    def sha256(self) -> str:
        """The same for a checkpoint and its export."""
        return checksum({}, self.tensors())


def load_model(
    location: str | os.PathLike[str],
    device: str | torch.device | None = None,
    kind: type[ModelSpec] = ModelSpec,
    revision: str | None = None,
) -> SavedModel:
    """The default device is CUDA where there is one."""
    if revision and not _is_hub_id(location):
        raise CheckpointError(f"A revision is for a model on the hub, and {location} is a path.")
    path = _download(str(location), revision) if _is_hub_id(location) else Path(location)
    path = path.parent if path.name == WEIGHTS else path
    header, tensors = read_export(path) if is_export(path) else read_from(path, read_checkpoint)
    spec = kind.from_stored(header.model, location)
    with torch.random.fork_rng(devices=[]):  # Building draws weights; the caller's random state is not ours.
        generator = spec.generator()
    load_weights(generator, within(tensors, AVERAGE) or within(tensors, GENERATOR))
    text = Text.from_tensors(within(tensors, TEXT), header.captions)
    if text.projected.shape != (len(header.captions), spec.text_size):
        raise CheckpointError(f"The captions that {location} lists are not the ones that its weights hold.")
    model = SavedModel(header, spec, generator.eval(), text)
    model.move_to(device or default_device())
    return model


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _is_hub_id(location: str | os.PathLike[str]) -> bool:
    """`runs/tpyo` beside a `runs` folder is a slip, and must not fetch some stranger's model."""
    named = isinstance(location, str) and re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*", location)
    return bool(named and not Path(named[1]).exists())


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=[CONFIG, WEIGHTS, f"{ENCODER}/*"]))
    except Exception as error:  # The hub and its HTTP client each raise their own kinds.
        raise CheckpointError(
            f"{name} does not exist here, and the Hugging Face hub did not give it ({type(error).__name__}). "
            "Name a run, a checkpoint, an export or a model on the hub."
        ) from error
