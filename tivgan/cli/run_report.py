"""What `tivgan inspect` says of a run. It reads no weights and imports no torch."""

import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from tivgan.base.errors import CheckpointError
from tivgan.base.wording import duration, shown
from tivgan.formats.header import read_header
from tivgan.formats.migrations import FORMAT_VERSION
from tivgan.formats.run_folder import RunFolder, read_from
from tivgan.formats.scores import RANKED_BY, best_kept, protocol_name
from tivgan.trainer.progress import Progress
from tivgan.trainer.storage.ownership import read_options
from tivgan.trainer.storage.status import Status, read_status


def describe_run(path: Path) -> tuple[dict[str, Any], str]:
    """As facts, whose first five are the newest checkpoint's, and as text."""
    run = RunFolder(path)
    status = read_status(run) if path.is_dir() else None
    if status and not run.checkpoints():
        return _before_the_first_checkpoint(run, status)
    file, header, written_at = read_from(path, lambda file: (file, read_header(file), file.stat().st_mtime))
    options = header.config | header.model.options
    saved = Progress(tuple(options["iterations"]), header.iteration)
    facts = header.model_dump(mode="json", exclude={"captions", "permanent"})
    facts |= {"config": options, "training_clips": header.data.clips, "checkpoint": str(file), "best": None}
    lines = [
        f"Checkpoint: {file}, {duration(max(time.time() - written_at, 0))} ago.",
        f"Discriminators: {', '.join(header.discriminators)}.",
        _settings(options),
        f"Data: {header.data.name}, {header.data.clips} clips.",
    ]
    if path.is_file():
        return facts, "\n".join([f"{path}: {_position(saved)}.", *lines])
    for best in best_kept(run)[:1]:
        facts["best"] = str(run.checkpoint_path(best.label))
        lines.append(
            f"Best: {facts['best']}, with {' + '.join(RANKED_BY)} = {shown(best.distance)} "
            f"({protocol_name(best.facts)})."
        )
    if status is None or (status.state == "failed" and saved.done and status.iteration <= header.iteration):
        status = _implied_by(saved)  # What failed came after the last state was saved.
    # Only a launch that is still running is further on than its checkpoint, or on a longer schedule.
    running = status.state == "running"
    progress = Progress(tuple(_options(run)["iterations"]), status.iteration) if running else saved
    return facts | {"status": _facts(status, progress)}, "\n".join([*_headline(path, status, progress), *lines])


def _before_the_first_checkpoint(run: RunFolder, status: Status) -> tuple[dict[str, Any], str]:
    options = _options(run)
    progress = Progress(tuple(options["iterations"]), status.iteration)
    facts = {"format_version": FORMAT_VERSION} | dict.fromkeys(
        ("stage", "step", "iteration", "discriminators", "training_clips", "best")
    )
    return (
        facts | {"config": options, "checkpoint": None, "status": _facts(status, progress)},
        "\n".join([*_headline(run.path, status, progress), "Checkpoint: none yet.", _settings(options)]),
    )


def _options(run: RunFolder) -> dict[str, Any]:
    if options := read_options(run):
        return options
    raise CheckpointError(f"{run.settings} has been changed. The next launch writes it anew.")


def _implied_by(saved: Progress) -> Status:
    return Status(state="done" if saved.done else "stopped", iteration=saved.iteration, slurm_job=None)


def _facts(status: Status, progress: Progress) -> dict[str, Any]:
    return status.model_dump() | {"stage": progress.stage, "step": progress.step, "total": progress.total}


def _headline(path: Path, status: Status, progress: Progress) -> list[str]:
    where = f" on {status.host}" + f" as SLURM job {status.slurm_job}" * bool(status.slurm_job)
    lines = [f"{path}: {status.state}{where * (status.state == 'running')}; {_position(progress)}."]
    if status.reason:
        lines.append(status.reason)
    if status.state != "done" and status.seconds_left is not None:
        lines.append(f"Time left: about {duration(status.seconds_left)} of training.")
    if status.data_wait is not None:
        lines.append(f"Waiting for data: {status.data_wait:.1%} of the time.")
    return lines


def _position(progress: Progress) -> str:
    frames = f"{progress.frames} frame{'s' * (progress.frames > 1)}"
    return (
        f"stage {progress.stage}, step {progress.step} ({frames}), iteration {progress.iteration} of {progress.total}"
    )


def _settings(options: dict[str, Any]) -> str:
    text = "Model: preset {preset}, recipe {recipe}, {size} px, batch {batch_size}, {precision}, seed {seed}."
    return text.format_map(defaultdict(lambda: "unknown", options))
