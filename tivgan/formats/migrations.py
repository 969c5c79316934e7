"""Every migration. Each turns the description of one format version into that of the next; tensors and tars stay.

Names and values are spelt out here as they were at the time. Nothing is taken from today's settings or defaults.
"""

from collections.abc import Callable
from itertools import accumulate
from typing import Any, Literal

from tivgan.base.errors import NewerFormatError

FORMAT_VERSION = 2

Record = dict[str, Any]
Kind = Literal["dataset", "model"]  # A model is the header of a checkpoint or of an export.

# Version 1 stored no launch options, so one that was left out meant these.
_LAUNCH_OF_1 = {
    **dict.fromkeys(("micro_batch_size", "backend", "zero_stage", "workers")),
    "checkpoint_every": 1000,
    "checkpoint_minutes": 10,
    "keep_checkpoints": 3,
    "log_every": 100,
    "sample_every": 1000,
    "trackers": ["tensorboard"],
    "evaluate_every": 0,
    "evaluate_count": 256,
    "deterministic": False,
    "cuda_graphs": False,
    "rank_timeout": 600,
    "extractor": "facebook/dinov2-small",
    "matcher": "microsoft/xclip-base-patch32",
}
# What it had no option for.
_SPEC_OF_1 = {
    "coarse_residuals": 0,
    "linear_output": False,
    "steady_scene": False,
    "features": None,
    "feature_size": 128,
    "step_frames": 0,
    "discriminator_narrowing": 1,
}
_EXPERIMENT_OF_1: Record = {
    "footage": "plain",
    "budget": None,
    "splits": "all",
    "distortion": 0,
    "mirror": False,
    "late_start": 0,
    "motion_weight": 0,
    "average_age": 0,
    "losses": [],
}


def migrated(kind: Kind, record: Record, where: object) -> Record:
    """`record` in today's format. One that is malformed raises whatever its lookups raise."""
    version = record["format_version"]
    require_known_version(version, where)
    for old in range(version, FORMAT_VERSION):
        record = _MIGRATIONS[kind, old](record)
    return record


def require_known_version(version: int, where: object) -> None:
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{where} has format version {version}, and this tivgan reads up to {FORMAT_VERSION}. Upgrade tivgan."
        )


def _model_from_1(old: Record) -> Record:
    config, data = dict(old["config"]), dict(old["data"])
    shapes = "size width max_width residual hidden_size noise_size text_size content_size mapping_layers"
    options = {name: config.pop(name) for name in (*shapes.split(), "noise_gain", "motion_gain", "detail_gain")}
    options["caption_head"] = config["caption_weight"] > 0
    options |= _SPEC_OF_1
    dataset = {"fingerprint": data.pop("fingerprint"), "location": data.pop("location")}
    encoder, fps = _encoder_from_1(data.pop("encoder"), data.pop("encoder_revision")), data.pop("fps")
    # An export stored only its iteration.
    ends = list(accumulate(config["iterations"]))
    step = sum(end < old["iteration"] for end in ends)
    return old | {
        "stage": "done" if old["iteration"] >= ends[-1] else "evolution" if step else "image",
        "step": step,
        "discriminators": ["image", f"step_{step}"] if step else ["image"],
        "permanent": True,  # How many checkpoints its owner wanted was not stored.
        "model": {"name": "tivgan.ModelSpec", "version": 1, "options": options},
        "fps": fps / config["stride"],
        "config": config | _EXPERIMENT_OF_1,
        "launch": _LAUNCH_OF_1,
        "data": data | {"datasets": [dataset], "encoder": encoder},
    }


def _encoder_from_1(name: str | None, revision: str | None) -> Record:
    return {"name": name, "revision": revision, "sha256": None, "pooling": "mean", "prefix": ""}


def _dataset_from_1(old: Record) -> Record:
    return old | {"encoder": _encoder_from_1(**old["encoder"])}


_MIGRATIONS: dict[tuple[Kind, int], Callable[[Record], Record]] = {
    ("dataset", 1): _dataset_from_1,
    ("model", 1): _model_from_1,
}
