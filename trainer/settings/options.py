"""From what the user gave, in a TOML file and as flags, to checked settings."""

import difflib
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from tivgan.base.errors import ConfigError
from tivgan.models.architecture import Architecture
from tivgan.trainer.settings.config import Experiment, KeptLaunch, Launch

# What users can set. The rest follows from that when a run starts.
_DERIVED = ("caption_head", "average_age", "losses")
FIELDS = {
    name: field
    for settings in (Launch, Experiment, Architecture)
    for name, field in settings.model_fields.items()
    if name not in _DERIVED
}
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_MAX_FILE_BYTES = 2**20


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_typed(value: object) -> str:
    """A setting's value as it is written after its flag."""
    return " ".join(map(str, value)) if isinstance(value, tuple) else "none" if value is None else str(value)


def read_config_file(path: Path, known: Collection[str] = FIELDS) -> dict[str, Any]:
    """Keys are the flags' names, with dashes or underscores."""
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ConfigError(f"{path} is larger than 1 MiB, so it is not a settings file.")
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from error
    given = {key.replace("-", "_"): value for key, value in table.items()}
    require_known(given, known, f"{path} has an unknown key")
    return given


def require_known(given: Iterable[str], known: Collection[str], complaint: str) -> None:
    for key in (key for key in given if key not in known):
        close = difflib.get_close_matches(key, known, 1)
        hint = f"Did you mean {close[0]}?" if close else "`tivgan train --help` lists the settings."
        raise ConfigError(f"{complaint}, {key!r}. {hint}")


def launch_from(given: Mapping[str, Any], kept: KeptLaunch | None = None) -> Launch:
    """`kept` fills in what is left out."""
    earlier = dict(kept or {})
    if given.get("backend", earlier.get("backend")) != "deepspeed":
        earlier.pop("zero_stage", None)
    return checked(Launch, {**earlier, **given})


def seconds(duration: str) -> float:
    """The length of a `time_limit` or a `budget`. Without a unit it is read as sbatch reads --time."""
    if duration[-1] in _UNITS:
        return float(duration[:-1]) * _UNITS[duration[-1]]
    parts = [float(part) for part in re.split("[-:]", duration)]
    units = "dhms" if "-" in duration else "hms" if len(parts) == 3 else "ms"
    return sum(part * _UNITS[unit] for part, unit in zip(parts, units, strict=False))


def checked[Settings: BaseModel](model: type[Settings], given: Mapping[str, Any]) -> Settings:
    try:
        return model.model_validate({name: value for name, value in given.items() if name in model.model_fields})
    except ValidationError as error:
        problem = error.errors()[0]
        name, reason = str((*problem["loc"], "model")[0]), problem["msg"].removeprefix("Value error, ")
        if not problem["loc"] and problem["type"] == "value_error":  # Options that do not go together.
            raise ConfigError(f"{reason}.") from error
        if problem["type"] == "string_pattern_mismatch":
            reason = "write it like 90s, 45m, 12h or 04:00:00"
        raise ConfigError(f"{flag(name)} cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}.") from error
