"""One iteration of the paper's Algorithm 1: the discriminators learn, then R and G learn against the updated ones.

It takes less work than the paper's wording would. G runs once for both phases, only one frame of the second rollout is
drawn, real and fake samples share one pass, and the wrong pair reuses the real pair's features.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tivgan.base.precision import DTYPES
from tivgan.formats.checkpoint import GENERATOR
from tivgan.models.generator import Fakes, Noise, Wanted, pick_frames
from tivgan.models.spec import ModelSpec
from tivgan.trainer.engines.interface import Learner
from tivgan.trainer.iteration.inputs import MicroBatch
from tivgan.trainer.iteration.losses import (
    LossTerm,
    discriminator_losses,
    generator_losses,
    motion_loss,
    own_losses,
    variety_loss,
)
from tivgan.trainer.iteration.views import View, joined, stacks, view
from tivgan.trainer.progress import IMAGE
from tivgan.trainer.settings.config import Experiment


class Objective(NamedTuple):
    spec: ModelSpec
    experiment: Experiment
    known_texts: Tensor  # The projected training captions, on the device.
    own_terms: Mapping[str, LossTerm]


class Outcome(NamedTuple):
    losses: dict[str, Tensor]  # This rank's part of each term's mean over the global batch.
    skipped: dict[str, Tensor]  # By network: 1 where a non-finite gradient left it as it was.


class _Shown(NamedTuple):
    video: Tensor
    stacks: dict[str, Tensor]  # By discriminator: the frames that are meant for it.
    views: dict[str, View]  # And how it sees them.


def update(
    generator: Learner[Any],
    discriminators: Mapping[str, Learner[Any]],
    batches: Sequence[MicroBatch],
    objective: Objective,
) -> Outcome:
    iteration = _Iteration(generator, discriminators, batches, objective)
    iteration.teach_discriminators()
    with frozen(discriminators.values(), DTYPES[objective.experiment.precision]):
        iteration.teach_generator()
    return iteration.outcome


class _Iteration:
    def __init__(
        self,
        generator: Learner[Any],
        discriminators: Mapping[str, Learner[Any]],
        batches: Sequence[MicroBatch],
        objective: Objective,
    ) -> None:
        self.outcome = Outcome({}, {})
        self._generator, self._discriminators, self._batches = generator, discriminators, batches
        self._spec, self._experiment, self._known_texts, self._own_terms = objective
        self._dtype = DTYPES[self._experiment.precision]
        self._real_stacks: list[dict[str, Tensor]] = []
        # With one micro-batch, G's graph is kept for its own phase. With several it would not fit, and is made again.
        self._kept = self._draw(batches[0]) if len(batches) == 1 else None

    def teach_discriminators(self) -> None:
        """Each learns to tell real clips from fake ones, and from real ones with a wrong caption."""
        for batch in self._batches:
            with torch.no_grad():
                fakes = self._kept or self._draw(batch)
                reals = self._real(batch)
            self._real_stacks.append(reals.stacks)
            for name, discriminator in self._discriminators.items():
                frames, features = joined(reals.views[name], fakes.views[name])
                with (
                    discriminator.accumulating(batch is self._batches[-1]),
                    discriminator.spectral.applied(self._dtype),
                ):
                    texts = batch.text.repeat(2, 1), batch.wrong_text
                    scores = self._call(discriminator.module, frames, *texts, *features)
                    terms = discriminator_losses(scores, batch, self._known_texts)
                    discriminator.backward(self._total(f"d_{kind(name)}", terms, batch))
        for name, discriminator in self._discriminators.items():
            self.outcome.skipped[name] = discriminator.step()
            discriminator.spectral.advance()

    def teach_generator(self) -> None:
        """R and G learn to pass for real before every discriminator, on the same noise."""
        for batch, reals in zip(self._batches, self._real_stacks, strict=True):
            with self._generator.accumulating(last=batch is self._batches[-1]):
                fakes = self._kept or self._draw(batch)
                groups = self._generator_terms(fakes, reals, batch)
                self._generator.backward(torch.stack([self._total(*group, batch) for group in groups]).sum())
        self.outcome.skipped[GENERATOR] = self._generator.step()

    def _generator_terms(
        self, fakes: _Shown, reals: dict[str, Tensor], batch: MicroBatch
    ) -> Iterator[tuple[str, dict[str, Tensor]]]:
        experiment = self._experiment
        for name, (frames, features) in fakes.views.items():
            scores = self._call(self._discriminators[name].module, frames, batch.text, None, *features)
            terms = generator_losses(scores, batch.text, self._known_texts, experiment.caption_weight)
            if name == IMAGE and experiment.pairing and experiment.variety_weight:
                terms["variety"] = experiment.variety_weight * variety_loss(fakes.stacks[name], reals[name])
            if name != IMAGE and experiment.motion_weight:
                terms["motion"] = experiment.motion_weight * motion_loss(fakes.stacks[name], reals[name])
            yield f"g_{kind(name)}", terms
        if self._own_terms:
            video = self._whole_video(batch) if self._spec.step_frames else fakes.video
            yield "g_own", own_losses(self._own_terms, video.float(), _scaled(batch.video), batch.text)

    def _draw(self, batch: MicroBatch) -> _Shown:
        start, seen = batch.timing
        fakes: Fakes = self._call(
            self._generator.module, batch.text, batch.noise, Wanted(start[:, None] + seen, start + batch.frame)
        )
        return self._shown(fakes.video, stacks(self._discriminators, *fakes, batch.frame), batch)

    def _whole_video(self, batch: MicroBatch) -> Tensor:
        """The first window of each rollout, with a gradient for all of G."""
        count, frames = batch.video.shape[:2]
        noise = Noise(batch.noise.initial[:count], batch.noise.frames[:count, :frames])
        return self._call(self._generator.module, batch.text, noise).video

    def _real(self, batch: MicroBatch) -> _Shown:
        video, picture, partner = batch.video, batch.picture, batch.partner if self._experiment.pairing else None
        if self._spec.step_frames and picture is None:
            video, picture = pick_frames(video, batch.timing.seen), pick_frames(video, batch.frame[:, None])[:, 0]
        reals = {}
        for name, stack in stacks(self._discriminators, video, picture, partner, batch.frame).items():
            if batch.mirrored is not None:
                stack = torch.where(batch.mirrored[:, None, None, None], stack.flip(3), stack)
            reals[name] = _scaled(stack).to(self._dtype)
        return self._shown(video, reals, batch)

    def _shown(self, video: Tensor, stacks: dict[str, Tensor], batch: MicroBatch) -> _Shown:
        views = {
            name: view(name, self._discriminators[name].module, stack.to(self._dtype), batch, self._spec)
            for name, stack in stacks.items()
        }
        return _Shown(video, stacks, views)

    def _call(self, network: nn.Module, *inputs: object) -> Any:
        if self._dtype != torch.bfloat16:
            return network(*inputs)
        with torch.autocast(self._known_texts.device.type, torch.bfloat16):
            return network(*inputs)

    def _total(self, prefix: str, terms: dict[str, Tensor], batch: MicroBatch) -> Tensor:
        """The terms' sum, as this micro-batch's part of the mean. Each term is also noted in the outcome."""
        losses, sums = self.outcome.losses, torch.stack(list(terms.values())).sum(1) * batch.weight
        for term, value in zip(terms, sums.detach(), strict=True):
            key = f"{prefix}_{term}"
            losses[key] = losses[key] + value if key in losses else value
        return sums.sum()


def _scaled(frames: Tensor) -> Tensor:
    """uint8 -> [-1, 1]."""
    return frames.float().div_(127.5).sub_(1)


def kind(discriminator: str) -> str:
    """`image` or `step`, so that a loss keeps its name from step to step."""
    return discriminator.partition("_")[0]


@contextmanager
def frozen(learners: Collection[Learner[Any]], dtype: torch.dtype) -> Iterator[None]:
    """G's loss passes through these networks and must leave no gradient in them. What was frozen stays so."""
    parameters = [parameter for learner in learners for parameter in learner.parameters.values()]
    for parameter in parameters:
        parameter.requires_grad_(False)
    try:
        with ExitStack() as held:
            for learner in learners:
                held.enter_context(learner.spectral.applied(dtype))
            yield
    finally:
        for parameter in parameters:
            parameter.requires_grad_(True)
