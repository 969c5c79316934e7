"""What a checkpoint or an export says of itself. It can be read without torch or the weights."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open

from tivgan.base.errors import CheckpointError, DamagedCheckpointError, NewerFormatError
from tivgan.formats.encoder import Encoder
from tivgan.formats.migrations import FORMAT_VERSION, migrated

CHECKSUM = "sha256"
MAX_STEP = 7  # 128 frames.


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class StoredSpec(_Record):
    """A model spec. The name is only ever compared with that of a class in hand; nothing is imported by it."""

    name: str
    version: int
    options: dict[str, Any]


class StoredDataset(_Record):
    fingerprint: str
    location: str | None  # None for the demo set.


class TrainingData(_Record):
    datasets: list[StoredDataset] = Field(min_length=1)
    clips: int  # This and `splits` count only what is trained on.
    splits: dict[str, int]
    encoder: Encoder

    @property
    def fingerprints(self) -> list[str]:
        return [dataset.fingerprint for dataset in self.datasets]

    @property
    def locations(self) -> tuple[str, ...]:
        """Empty for the demo set."""
        return tuple(dataset.location for dataset in self.datasets if dataset.location)

    @property
    def name(self) -> str:
        return " and ".join(self.locations) or "the demo set"


class Header(_Record):
    format_version: int = FORMAT_VERSION  # That it was written in.
    stage: Literal["image", "evolution", "done"]
    step: int = Field(ge=0, le=MAX_STEP)
    iteration: int = Field(ge=0)
    discriminators: list[str]
    permanent: bool  # Later checkpoints never push this one out.
    model: StoredSpec
    fps: float = Field(gt=0)  # Of what the model makes.
    config: dict[str, Any]  # The training settings. Sampling reads none of them.
    launch: dict[str, Any]  # The options of the last launch that the next one keeps.
    data: TrainingData
    captions: list[str]

    @property
    def frames(self) -> int:
        return 1 << self.step

    @property
    def label(self) -> str:
        """Names the checkpoint, and the samples and scores that belong to it."""
        return label(self.iteration, self.step)

    def with_encoder_at(self, name: str) -> Self:
        encoder = self.data.encoder.model_copy(update={"name": name})
        return self.model_copy(update={"data": self.data.model_copy(update={"encoder": encoder})})

    def record(self) -> dict[str, Any]:
        return self.model_dump(mode="json") | {"format_version": FORMAT_VERSION}

    def metadata(self) -> dict[str, str]:
        return {key: value if key == "stage" else json.dumps(value) for key, value in self.record().items()}


def label(iteration: int, step: int) -> str:
    return f"{iteration:09d}-step{step}"


def read_metadata(path: Path) -> dict[str, str]:
    with path.open("rb"):  # safetensors reports a file that may not be read as one that is missing.
        try:
            with safe_open(path, "numpy") as file:
                return file.metadata() or {}
        except SafetensorError as error:
            raise unreadable(path, error) from error


def unreadable(path: Path, error: SafetensorError) -> CheckpointError:
    """A disk that fails to deliver a file says nothing about the file."""
    if "os error" in str(error):
        return CheckpointError(f"Cannot read {path}: {error}.")
    return DamagedCheckpointError(f"{path} is damaged, or is not a checkpoint ({error}).")


def read_header(path: Path) -> Header:
    metadata = read_metadata(path)
    metadata.pop(CHECKSUM, None)
    try:
        record = {key: value if key == "stage" else json.loads(value) for key, value in metadata.items()}
    except (ValueError, RecursionError) as error:
        raise _no_header(path) from error
    return parse_header(record, path)


def parse_header(record: Any, path: Path) -> Header:
    try:
        return Header.model_validate(migrated("model", record, path))
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "extra_forbidden":
                raise _unknown_key(path, problem["loc"][-1]) from error
        raise _no_header(path) from error
    except (LookupError, ValueError, TypeError, ArithmeticError) as error:
        raise _no_header(path) from error


def spelt_out[Stored: BaseModel](kind: type[Stored], values: Mapping[str, Any], where: object) -> Stored:
    """Stored settings. Every value must be there: none is ever taken from today's defaults."""
    if unknown := sorted(values.keys() - kind.model_fields.keys()):
        raise _unknown_key(where, unknown[0])
    if missing := sorted(kind.model_fields.keys() - values.keys()):
        raise CheckpointError(f"{where} does not store the setting {missing[0]!r}, which {kind.__name__} has.")
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        setting = ".".join(map(str, problem["loc"]))
        raise NewerFormatError(
            f"{where} has the {setting} {problem['input']!r}, which this tivgan does not allow. Upgrade tivgan."
        ) from error


def _unknown_key(where: object, key: object) -> NewerFormatError:
    return NewerFormatError(f"{where} has the setting {key!r}, which this tivgan does not know. Upgrade tivgan.")


def _no_header(path: Path) -> DamagedCheckpointError:
    return DamagedCheckpointError(f"{path} is damaged, or is not a tivgan checkpoint.")
