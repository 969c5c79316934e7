"""The settings of an evaluation."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from tivgan.base.errors import ConfigError
from tivgan.trainer.settings.config import MAX_EVALUATED, MIN_EVALUATED, Launch

_IN_TRAINING = Launch()
_MAX_SEED = 2**32
_QUICK_COUNT = 64


def cache_folder() -> Path:
    """Where the real clips' features are kept."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tivgan")
    return Path(os.environ.get("TIVGAN_CACHE") or usual)


@dataclass(frozen=True)
class Options:
    count: int = _IN_TRAINING.evaluate_count
    """How many generated clips are scored, against as many real windows."""
    quick: bool = False
    """Generate only 64 clips, against the same real windows, and write no report unless one is named."""
    seed: int = 0
    """Decides the real windows, the noise and the bootstrap."""
    extractor: str = _IN_TRAINING.extractor
    """The image network whose features are compared: a Hugging Face name or a folder."""
    matcher: str = _IN_TRAINING.matcher
    """The X-CLIP model that judges captions."""
    matcher_frames: Literal[2, 4, 8] = 2
    """How many frames of a clip it sees. 8 is X-CLIP as published: a little more accurate, at four times the cost."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """Of those two networks. auto takes bf16 where the hardware has it."""
    inception: Path | None = None
    """Add FID, from the usual inception-2015-12-05.pt. TorchScript is code: name only a file that you trust."""
    i3d: Path | None = None
    """Add FVD, from the usual i3d_torchscript.pt. TorchScript is code: name only a file that you trust."""

    @classmethod
    def during(cls, launch: Launch) -> Self:
        return cls(launch.evaluate_count, extractor=launch.extractor, matcher=launch.matcher)

    @property
    def generated(self) -> int:
        return min(self.count, _QUICK_COUNT) if self.quick else self.count

    def __post_init__(self) -> None:
        if not MIN_EVALUATED <= self.count <= MAX_EVALUATED:
            raise ConfigError(f"--count must be between {MIN_EVALUATED} and {MAX_EVALUATED}, not {self.count}.")
        if not 0 <= self.seed <= _MAX_SEED:
            raise ConfigError(f"--seed must be between 0 and {_MAX_SEED}, not {self.seed}.")
