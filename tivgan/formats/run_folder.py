"""Where things lie in a run's folder, and which checkpoint is the one to use."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tivgan.base.errors import CheckpointError, DamagedCheckpointError

log = logging.getLogger(__name__)


_NAME = re.compile(r"(\d+)-step\d+\.safetensors")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint_folder(self) -> Path:
        return self.path / "checkpoints"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def settings(self) -> Path:
        return self.path / "config.json"

    @property
    def samples(self) -> Path:
        return self.path / "samples"

    @property
    def status(self) -> Path:
        return self.path / "status.json"

    @property
    def lock(self) -> Path:
        return self.path / ".lock"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def scores(self) -> Path:
        return self.path / "scores"

    @property
    def trackers(self) -> Path:
        return self.path / "trackers"

    @property
    def scratch(self) -> Path:
        return self.path / ".scratch"

    def checkpoint_path(self, label: str) -> Path:
        return self.checkpoint_folder / f"{label}.safetensors"

    def checkpoints(self) -> dict[int, Path]:
        """By iteration, oldest first. Files that the user has put there under other names are not ours to touch."""
        named = ((_NAME.fullmatch(path.name), path) for path in self.checkpoint_folder.glob("*.safetensors"))
        return dict(sorted((int(match[1]), path) for match, path in named if match))

    def newest_sound[Loaded](self, read: Callable[[Path], Loaded]) -> Loaded | None:
        """Read the newest checkpoint that is not damaged. None if the run has never saved one."""
        damage = []
        for path in reversed(self.checkpoints().values()):
            try:
                loaded = read(path)
            except DamagedCheckpointError as error:
                damage.append(str(error))
                continue
            except FileNotFoundError:  # A live run has just replaced it with a newer one.
                if path.is_symlink():
                    raise
                return self.newest_sound(read)
            for message in damage:
                log.warning("%s Falling back to %s.", message, path.name)
            return loaded
        if damage:
            raise CheckpointError(
                f"Every checkpoint of {self.path} is damaged. {damage[0]} "
                "Restore one from a backup, or start again with a new --out."
            )
        return None


def run_holding(run_or_file: Path) -> RunFolder:
    in_a_run = run_or_file.is_file() and run_or_file.absolute().parent.name == "checkpoints"
    return RunFolder(run_or_file.absolute().parents[1] if in_a_run else run_or_file)


def read_from[Loaded](run_or_file: Path, read: Callable[[Path], Loaded]) -> Loaded:
    """Read one checkpoint file, or the newest sound one of a run."""
    if run_or_file.is_file():
        return read(run_or_file)
    if not run_or_file.exists():
        raise CheckpointError(f"{run_or_file} does not exist. Name a run's folder or one of its checkpoints.")
    loaded = RunFolder(run_or_file).newest_sound(read)
    if loaded is None:
        raise CheckpointError(f"{run_or_file} has no checkpoint. Name the --out of a `tivgan train` that saved one.")
    return loaded
