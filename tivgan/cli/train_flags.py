"""The flags of `tivgan train`, made from the settings so that the two cannot drift apart."""

from collections.abc import Sequence
from dataclasses import field, make_dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Optional

import tyro

from tivgan.base.machine import is_first_rank
from tivgan.trainer.settings.options import FIELDS, as_typed, read_config_file
from tivgan.trainer.settings.presets import PRESETS


class Flag(NamedTuple):
    name: str
    kind: Any
    text: str | None
    default: str = ""


CONFIG = Flag("config", Path, "A TOML file of these settings, such as `batch_size = 64`. Flags override it.")

_TYPED_AS = {"size": str, "features": str, "budget": str}


def setting_flags() -> list[Flag]:
    return [
        Flag(name, _TYPED_AS.get(name, info.annotation), info.description, _default_of(name))
        for name, info in FIELDS.items()
    ]


def parse_flags(arguments: Sequence[str], command: str, description: str, own: Sequence[Flag]) -> dict[str, Any]:
    """Only what the user gave: the config file's settings, overridden by the flags."""
    flags = [*own, CONFIG, *setting_flags()]
    options = make_dataclass(
        "Options",
        [
            (name, Annotated[Optional[kind], tyro.conf.arg(help=text, help_behavior_hint=hint)], field(default=None))  # noqa: UP045
            for name, kind, text, hint in flags
        ],
    )
    parsed: Any = tyro.cli(
        options,
        prog=f"tivgan {command}",
        description=description,
        args=arguments,
        config=(tyro.conf.DisallowNone,),
        console_outputs=is_first_rank(),
    )
    given = {name: value for name, value in vars(parsed).items() if value is not None}
    return (read_config_file(given.pop("config")) if "config" in given else {}) | given


def _default_of(name: str) -> str:
    if name == "preset":
        return "(default: by the data's size)"
    if name in ("footage", "mirror"):
        return "(default: by the data)"
    if FIELDS[name].is_required():
        return "(" + "; ".join(f"{preset}: {as_typed(values[name])}" for preset, values in PRESETS.items()) + ")"
    return "" if FIELDS[name].default in (None, ()) else f"(default: {as_typed(FIELDS[name].default)})"
