"""What each discriminator sees of a clip."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from tivgan.models.convolutions import channels_last
from tivgan.models.discriminator import stack_frames
from tivgan.models.feature_heads import WithFeatures
from tivgan.models.spec import ModelSpec
from tivgan.trainer.iteration.inputs import MicroBatch, Shift
from tivgan.trainer.iteration.warping import warped
from tivgan.trainer.progress import IMAGE

CHANGE_GAIN = 8  # Of small changes. Large ones are compressed, so that the camera's do not drown a person's.
GAP_GAIN = 0.25


class View(NamedTuple):
    frames: Tensor  # (batch, 3 * time, height, width)
    features: tuple[Tensor, ...] = ()  # Of those frames, for a discriminator that reads them.


def stacks(
    names: Iterable[str], video: Tensor, picture: Tensor | None, partner: Tensor | None, frame: Tensor
) -> dict[str, Tensor]:
    """A step discriminator gets the video. The image discriminator gets its frame k, or `picture`, and the partner."""
    clip = stack_frames(video)
    if picture is None:  # Taken from the stack and not the video, so that both gradients meet in one memory order.
        picture = clip.movedim(1, -1).unflatten(3, (-1, 3))[torch.arange(len(frame), device=frame.device), :, :, frame]
    image = channels_last(picture if partner is None else torch.cat([picture, partner], dim=3))
    return {name: image if name == IMAGE else clip for name in names}


def view(name: str, discriminator: nn.Module, stack: Tensor, batch: MicroBatch, spec: ModelSpec) -> View:
    """Real and fake frames are changed alike, which keeps a discriminator from learning the data by heart."""
    if name != IMAGE and spec.step_frames:
        return View(_changes(stack, batch))
    if not isinstance(discriminator, WithFeatures):
        return View(_shifted(stack, batch.shift))
    # The layers that read pixels get them unwarped, since resampling would hide a blur from them.
    assert batch.warp
    frames = rearrange(warped(stack.contiguous().unflatten(1, (-1, 3)), batch.warp), "b t rgb h w -> (b t) h w rgb")
    return View(_shifted(stack, batch.shift), discriminator.resnet(frames))


def joined(real: View, fake: View) -> View:
    """For one pass that teaches the discriminator alone."""
    pairs = zip((real.frames, *real.features), (fake.frames, *fake.features), strict=True)
    frames, *features = (torch.cat([one, other.detach()]) for one, other in pairs)
    return View(frames, tuple(features))


def _changes(stack: Tensor, batch: MicroBatch) -> Tensor:
    """At half the size, how each frame differs from the clip's mean. A level added to all tells their distance."""
    frames = F.avg_pool2d(stack.float(), 2).movedim(1, -1).unflatten(3, (-1, 3))
    changes = torch.asinh(CHANGE_GAIN * (frames - frames.mean(3, keepdim=True))).flatten(3).movedim(-1, 1) / 2
    gap = batch.timing.seen[:, 1] - batch.timing.seen[:, 0]
    halved = batch.shift // 2 if isinstance(batch.shift, Tensor) else (batch.shift[0] // 2, batch.shift[1] // 2)
    return (_shifted(changes, halved) + GAP_GAIN * gap.to(changes.dtype).log()[:, None, None, None]).to(stack.dtype)


def _shifted(frames: Tensor, shift: Shift) -> Tensor:
    """With grey where nothing moves in."""
    down, right = shift
    if not isinstance(shift, Tensor):
        return F.pad(frames, (right, -right, down, -down)) if down or right else frames
    # The same values, more slowly, for a graph that must serve every shift. Row and column 0 are the grey.
    rimmed = F.pad(frames, (1, 0, 1, 0)).movedim(1, -1)
    for axis, pixels in enumerate((down, right), 1):
        sources = torch.arange(1, rimmed.shape[axis], device=frames.device) - pixels
        rimmed = rimmed.index_select(axis, sources.where(sources < rimmed.shape[axis], 0).clamp(min=0))
    return channels_last(rimmed)
