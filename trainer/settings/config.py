"""The training settings. `Experiment` decides what a run computes; `Launch` only where and how it is carried out.

The networks' own options are in `models/architecture.py`.
"""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from tivgan.base.limits import MAX_SEED
from tivgan.formats.header import MAX_STEP

Preset = Literal["demo", "small", "base"]
Recipe = Literal["best", "paper"]
Footage = Literal["plain", "varied"]

MIN_EVALUATED, MAX_EVALUATED = 16, 8192
MAX_JITTER = 16
_TIME = r"^(\d+(\.\d+)?[smhd]?|(\d+-)?\d+(:\d+){1,2}|\d+-\d+)$"

Count = Annotated[int, Field(ge=0, le=10**12)]
Positive = Annotated[int, Field(ge=1, le=10**12)]
Rate = Annotated[float, Field(gt=0, le=1)]
Duration = Annotated[float, Field(gt=0)]
Time = Annotated[str, Field(pattern=_TIME, coerce_numbers_to_str=True)] | None
Weight = Annotated[float, Field(ge=0, le=1000)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


class Experiment(_Settings):
    """Stored in every checkpoint. Resuming refuses a change to any of these, except a longer `iterations`."""

    preset: Preset
    """Sizes and schedule. demo: 32 px, 8 frames. small: 64 px, 16 frames, fit for a CPU. base: 128 px, 16 frames."""
    recipe: Recipe = "best"
    """paper switches off everything that the paper does not describe."""
    footage: Footage = "plain"
    """plain has a few scenes, varied has many. Each has its own sizes and parts of best. Left out, the data tells."""
    iterations: Annotated[tuple[Count, ...], Field(max_length=MAX_STEP + 1)]
    """One count a step, step 0 first. Step m has 2^m frames, and 0 skips a step."""
    budget: Time = None
    """How long to train, such as 30m or 12h. It chooses the sizes, and scales --iterations to fill that time."""
    batch_size: Annotated[int, Field(ge=1, le=2**16)]
    """The global batch, whatever the number of ranks."""
    stride: Annotated[int, Field(ge=1, le=256)] = 1
    """Distance between the frames of a training window; 1 takes every frame."""
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] = 0
    """Decides the first weights, the order of the data and all noise."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """auto takes bf16 where the hardware has it, and the run remembers the choice. Weights are always fp32."""
    generator_lr: Rate
    """Adam's learning rate for the GRU and the frame generator."""
    discriminator_lr: Rate
    """Adam's learning rate for the discriminators."""
    orthogonal_gain: Annotated[float, Field(ge=0, le=100)] = 2
    """Even out each weight matrix's step over its directions, at this many learning rates. 0 is plain Adam."""
    average_decay: Annotated[float, Field(ge=0, lt=1)]
    """Decay of the generator's weight average, which is what gets sampled. 0 keeps no average."""
    pairing: bool = True
    """Independent samples pairing: the image discriminator sees two samples of a caption at once."""
    grow: bool = True
    """Start each step discriminator from the one before it, and not from random weights."""
    balance: bool = False
    """Draw every caption equally often, instead of every clip."""
    splits: Literal["train", "all"] = "train"
    """train leaves out the clips that the data sets aside for testing. all trains on them too."""
    jitter: Annotated[int, Field(ge=0, le=MAX_JITTER)]
    """The most pixels by which the discriminators see real and fake clips shifted."""
    distortion: Annotated[float, Field(ge=0, le=0.5)] = 0
    """How far the network of --features sees each real and fake sample zoomed and tinted."""
    mirror: bool = False
    """Train on mirrored clips too. For varied footage, it is on unless a caption may name a direction."""
    late_start: Annotated[int, Field(ge=0, le=1024)] = 0
    """Half of the generated windows start up to this many frames into their rollout, so that long clips keep moving."""
    motion_weight: Weight = 0
    """Weight of the generator's loss for a clip that changes more or less than the real one."""
    caption_weight: Weight = 0.3
    """Weight of the generator's loss for a clip whose caption a discriminator cannot pick among all the others."""
    variety_weight: Weight = 100
    """Weight of the generator's loss for two samples of a caption that differ less than real ones. It needs pairing."""
    init_from: str | None = None
    """Start from the weights and shapes of this run or checkpoint, to fine-tune it or to branch from it."""
    average_age: Count = 0
    """How many iterations the weight average counts as having seen when the run starts."""
    losses: tuple[str, ...] = ()
    """The names of the loss terms that were passed to `tivgan.train`."""

    @field_validator("init_from", mode="before")
    @classmethod
    def _one_spelling(cls, path: object) -> object:
        return str(Path(path)) if isinstance(path, str | os.PathLike) else path

    @field_validator("iterations")
    @classmethod
    def _end_on_a_real_step(cls, counts: tuple[int, ...]) -> tuple[int, ...]:
        if not any(counts):
            raise ValueError("at least one step needs iterations")
        return counts[: max(step for step, count in enumerate(counts) if count) + 1]

    @property
    def frames(self) -> int:
        """Of the last step."""
        return 1 << (len(self.iterations) - 1)


class KeptLaunch(_Settings):
    """Any of these may change when a run is resumed. One that is left out stays as the last launch had it."""

    micro_batch_size: Positive | None = None
    """The most samples that a rank takes at once. Left out, its whole share of the batch."""
    backend: Literal["ddp", "deepspeed"] | None = None
    """Left out, deepspeed if the Accelerate config asks for it, and otherwise ddp."""
    zero_stage: Literal[1, 2] | None = None
    """DeepSpeed's ZeRO stage. Left out, the Accelerate config's, and otherwise 2."""
    deterministic: bool = False
    """Use only deterministic kernels on a GPU, so that a resumed run is bit-identical. A CPU always is."""
    cuda_graphs: bool = False
    """Replay each step's update as one CUDA graph, once it has matched an eager one. Never yet run on a GPU."""
    workers: Annotated[int, Field(ge=0, le=256)] | None = None
    """Processes that load data for each rank. Left out, chosen from the free cores and where the data lies."""
    checkpoint_every: Positive = 1000
    """Iterations between checkpoints. The end of each step and the last state are always saved."""
    checkpoint_minutes: Duration = 10
    """Save when this many minutes have passed without a checkpoint."""
    keep_checkpoints: Positive = 3
    """How many recent checkpoints to keep, besides the end of each step and each state that was final."""
    log_every: Positive = 100
    """Iterations between rows of metrics.jsonl."""
    sample_every: Positive = 1000
    """Iterations between fixed-noise sample clips."""
    trackers: tuple[str, ...] = ("tensorboard",)
    """Accelerate's trackers to log to, such as tensorboard and wandb. The flag with no names turns them off."""
    evaluate_every: Count = 0
    """Iterations between evaluations, with one more at the end. With 0, there are none."""
    evaluate_count: Annotated[int, Field(ge=MIN_EVALUATED, le=MAX_EVALUATED)] = 256
    """How many generated clips an evaluation scores."""
    extractor: str = "facebook/dinov2-small"
    """The image network whose features an evaluation compares: a Hugging Face name or a folder."""
    matcher: str = "microsoft/xclip-base-patch32"
    """The X-CLIP model that judges captions in an evaluation."""
    rank_timeout: Duration = 600
    """Seconds to wait for another rank before ending the job."""

    def kept(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(KeptLaunch.model_fields))


class Launch(KeptLaunch):
    data: tuple[str, ...] = ()
    """Prepared shards: one or more folders or URLs. Left out, the run's own; for a new run, the demo set."""
    out: Path = Path("runs/demo")
    """The run's folder. If it holds a run, that is resumed."""
    stop_after: Positive | None = None
    """Save and exit 0 after this many iterations of this launch."""
    time_limit: Time = None
    """Save and exit 0 after this long: 90s, 45m, 12h, 2d, or as SLURM writes it (04:00:00, 1-12:00). 0 is no limit."""
    compile: bool = False
    """Run the networks under torch.compile, once that has matched an eager update. Each step first compiles them."""
    requeue_file: Path | None = None
    """Created when a signal or the time limit stops an unfinished run. The SLURM scripts requeue on it."""

    @field_validator("data", mode="before")
    @classmethod
    def _one_or_more(cls, data: object) -> object:
        places = data if isinstance(data, list | tuple) else [data]
        return [os.fspath(place) if isinstance(place, os.PathLike) else place for place in places]
