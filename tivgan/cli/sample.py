"""`tivgan sample`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from tivgan.base.errors import ConfigError
from tivgan.base.wording import clean_caption
from tivgan.cli.display import progress_display, say

if TYPE_CHECKING:
    from tivgan.inference.folder import Sampled
    from tivgan.inference.saved_model import SavedModel

_MAX_PROMPT_BYTES = 2**26
_MAX_COUNT, _MAX_SCALE = 10**6, 16
_MAX_FILE_PIXELS = 2**29
_FILES_OF_PROMPTS = (".txt", ".csv", ".tsv", ".json", ".jsonl")


@dataclass(frozen=True)
class Options:
    """Make videos from captions."""

    run: tyro.conf.Positional[str]
    """A run's folder, one checkpoint, an export, or a model on the Hugging Face hub."""
    captions: tyro.conf.Positional[list[str]]
    """What each video shows. Put each caption in quotes."""
    out: str
    """An .mp4, .gif or .webp with a grid of videos; a .png with a row of frames each; or FOLDER/, for a file each."""
    prompts: Path | None = None
    """A text file of more captions, one a line."""
    count: int | None = None
    """How many videos in all. They take the captions in turn or, if none is given, the training captions."""
    nearest: bool = False
    """For a prompt that the model cannot draw, draw its nearest caption and do not refuse."""
    seed: int = 0
    """Video i is drawn from seed + i."""
    frames: int | None = None
    """Left out, the length that the model was trained to. Clips can be longer."""
    truncation: float = 1
    """Scales the noise. Below 1, videos are more typical and less varied."""
    then: Annotated[tuple[str, ...], tyro.conf.arg(metavar="FRAME PROMPT [FRAME PROMPT ...]")] = ()
    """Change the prompt at these frames, while the scene holds."""
    blend_prompt: str | None = None
    """Blend each caption with this one."""
    blend_seed: int | None = None
    """Blend video i's noise with that of this seed + i."""
    blend: float | None = None
    """How far towards the other prompt or seed, from 0 to 1. Left out, halfway."""
    motion_seed: int | None = None
    """Keep each scene, and draw its motion from this seed + i."""
    loop: bool = False
    """Bend each clip back to its first frame."""
    format: Literal["mp4", "gif", "webp", "png"] | None = None
    """Of the files in a folder. Left out, mp4. png gives each clip a folder of frames."""
    scale: int = 1
    """Enlarge this many times."""
    labels: bool = False
    """Write each caption below its video."""
    best: bool = False
    """Take the run's best checkpoint, and not its newest."""
    revision: str | None = None
    """For a model on the hub: a branch, tag or commit."""

    @property
    def to_folder(self) -> bool:
        return self.out.endswith(("/", os.sep)) or Path(self.out).is_dir()

    def direction(self) -> dict[str, Any]:
        """As `Pipeline` takes it."""
        frames, prompts = self.then[::2], self.then[1::2]
        if len(frames) != len(prompts) or not all(map(str.isdecimal, frames)) or len(set(frames)) < len(frames):
            raise ConfigError('--then takes pairs of a frame and a prompt, each frame once: --then 8 "a person waves".')
        given = {name: getattr(self, name) for name in ("blend_prompt", "blend_seed", "blend", "motion_seed", "loop")}
        given["then"] = {int(frame): prompt for frame, prompt in zip(frames, prompts, strict=True)} or None
        return {name: value for name, value in given.items() if value is not None and value is not False}


def main(arguments: Sequence[str]) -> None:
    config = (tyro.conf.DisallowNone, tyro.conf.FlagCreatePairsOff)
    options = tyro.cli(Options, prog="tivgan sample", args=arguments, config=config)
    captions, out = _captions(options), Path(options.out)
    _check(options, captions)
    import numpy as np

    from tivgan.inference.folder import require_empty, write_folder
    from tivgan.inference.media import require_known_format, write_videos
    from tivgan.inference.provenance import provenance, require_replaceable

    if options.to_folder:
        require_empty(out)
    else:
        require_known_format(out)
        require_replaceable(out)
    from tivgan.formats.scores import best_checkpoint
    from tivgan.inference.saved_model import load_model

    model = load_model(best_checkpoint(Path(options.run)) if options.best else options.run, revision=options.revision)
    captions = list(islice(cycle(captions or model.text.captions), options.count or len(captions)))
    frames = options.frames or model.header.frames
    at_once = 1 if options.to_folder else len(captions)
    if at_once * frames * model.spec.size.pixels * options.scale**2 > _MAX_FILE_PIXELS:
        raise ConfigError(
            "That is too much for one file. Lower --frames or --scale, or name a folder as --out FOLDER/."
        )
    sha256, fps = model.sha256(), model.header.fps
    clips = _sampled(model, sha256, captions, options)
    if options.to_folder:
        with progress_display() as show:
            for count in write_folder(clips, out, options.format or "mp4", fps):
                show(count, len(captions), f"{count}/{len(captions)} videos", False)
    else:
        comment = provenance(sha256, captions, options.seed, options.truncation, options.direction())
        write_videos(np.stack([clip.video for clip in clips]), out, fps, comment)
    say(f"Wrote {out}: {len(captions)} x {frames} frames of {model.spec.size} px.")


def _sampled(model: "SavedModel", sha256: str, captions: list[str], options: Options) -> Iterator["Sampled"]:
    """Every prompt is read here, so that a refusal comes before any file."""
    from tivgan.inference.figures import enlarged, labelled
    from tivgan.inference.folder import Sampled
    from tivgan.inference.pipeline import Pipeline
    from tivgan.inference.provenance import provenance

    direction, truncation = options.direction(), options.truncation
    videos = Pipeline(model).videos(captions, options.seed, options.frames, truncation, options.nearest, **direction)

    def finished() -> Iterator[Sampled]:
        for number, (caption, drawn) in enumerate(zip(captions, videos, strict=True)):
            video, seed = enlarged(drawn, options.scale), options.seed + number
            own = {name: value + number if name.endswith("_seed") else value for name, value in direction.items()}
            comment = provenance(sha256, [caption], seed, truncation, own)
            yield Sampled(labelled(video, caption) if options.labels else video, caption, seed, comment)

    return finished()


def _captions(options: Options) -> list[str]:
    for caption in options.captions:
        if caption.lower().endswith(_FILES_OF_PROMPTS):
            raise ConfigError(f"{caption} names a file, and not what a video shows. Pass it as --prompts {caption}.")
    return [
        clean_caption(caption) for caption in options.captions + (_lines_of(options.prompts) if options.prompts else [])
    ]


def _check(options: Options, captions: list[str]) -> None:
    options.direction()
    if not captions and options.count is None:
        raise ConfigError("Give at least one caption, in quotes, after the run's folder; or --count, for its own.")
    if options.count is not None and not max(len(captions), 1) <= options.count <= _MAX_COUNT:
        raise ConfigError(f"--count is the number of videos in all, so here from {len(captions) or 1} to {_MAX_COUNT}.")
    if not 1 <= options.scale <= _MAX_SCALE:
        raise ConfigError(f"--scale must be between 1 and {_MAX_SCALE}.")
    if options.format and not options.to_folder:
        raise ConfigError("--format is for a folder, named as --out FOLDER/. A file's own name says what it is.")


def _lines_of(path: Path) -> list[str]:
    from tivgan.shards.layouts.text import numbered_lines, read_text

    if path.stat().st_size > _MAX_PROMPT_BYTES:
        raise ConfigError(f"{path} is larger than 64 MiB, which is the most that --prompts takes.")
    if not (lines := [line for _, line in numbered_lines(read_text(path))]):
        raise ConfigError(f"{path} holds no caption.")
    return lines
