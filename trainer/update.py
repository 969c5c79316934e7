"""One iteration: the discriminators learn, then R and G learn against the updated ones, on the same noise.

This computes the paper's iteration with less work. G runs once for both halves, only one frame of the second
rollout is drawn, real and fake samples share one pass, and the wrong pair reuses the real pair's features.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tivgan.models.discriminator import Discriminator, stack_frames
from tivgan.models.generator import Fakes, VideoGenerator, pick_frame
from tivgan.trainer.engines.interface import Learner
from tivgan.trainer.inputs import MicroBatch
from tivgan.trainer.losses import discriminator_losses, generator_losses
from tivgan.trainer.progress import IMAGE

GENERATOR = "generator"


class Outcome(NamedTuple):
    losses: dict[str, Tensor]  # This rank's part of each term's mean over the global batch.
    skipped: dict[str, Tensor]  # By network: 1 where a non-finite gradient left it as it was.


def update(
    generator: Learner[VideoGenerator],
    discriminators: Mapping[str, Learner[Discriminator]],
    batches: Sequence[MicroBatch],
    *,
    pairing: bool,
    dtype: torch.dtype,
) -> Outcome:
    outcome = Outcome({}, {})
    autocast = torch.autocast(batches[0].video.device.type, dtype, enabled=dtype == torch.bfloat16)

    def generate(network: nn.Module, batch: MicroBatch) -> dict[str, Tensor]:
        with autocast:
            fakes: Fakes = network(batch.text, batch.noise, batch.frame if pairing else None)
        return {name: view(name, *fakes, batch.frame) for name in discriminators}

    def view(name: str, video: Tensor, partner: Tensor, frame: Tensor) -> Tensor:
        """What a discriminator sees: the whole clip, or frame k and, with pairing, its partner."""
        if name != IMAGE:
            return stack_frames(video)
        picked = pick_frame(video, frame)
        return stack_frames(torch.stack([picked, partner], dim=1) if pairing else picked[:, None])

    def total(prefix: str, terms: dict[str, Tensor], batch: MicroBatch) -> Tensor:
        sums = torch.stack(list(terms.values())).sum(1) * batch.weight
        for term, value in zip(terms, sums.detach(), strict=True):
            key = f"{prefix}_{term}"
            outcome.losses[key] = outcome.losses[key] + value if key in outcome.losses else value
        return sums.sum()

    # With one micro-batch, G's graph is kept for its own update. With several it would not fit, and is made again.
    kept = generate(generator.network, batches[0]) if len(batches) == 1 else None

    for batch in batches:
        with torch.no_grad():
            fakes = kept or generate(generator.module, batch)
        for name, discriminator in discriminators.items():
            real = view(name, batch.video, batch.partner, batch.frame).float().div_(127.5).sub_(1).to(dtype)
            both = torch.cat([real, fakes[name].detach()])
            with discriminator.accumulating(last=batch is batches[-1]):
                with autocast:
                    scores = discriminator.network(both, batch.text.repeat(2, 1), batch.wrong_text)
                discriminator.backward(total(f"d_{kind(name)}", discriminator_losses(scores, batch.has_wrong), batch))
    for name, discriminator in discriminators.items():
        outcome.skipped[name] = discriminator.step()
        discriminator.module.advance_spectral_norms()

    with frozen(discriminator.module for discriminator in discriminators.values()):
        for batch in batches:
            with generator.accumulating(last=batch is batches[-1]):
                losses = []
                for name, fake in (kept or generate(generator.network, batch)).items():
                    with autocast:
                        scores = discriminators[name].module(fake, batch.text)
                    losses.append(total(f"g_{kind(name)}", generator_losses(scores), batch))
                generator.backward(torch.stack(losses).sum())
    outcome.skipped[GENERATOR] = generator.step()
    return outcome


def kind(discriminator: str) -> str:
    """`image` or `step`, so that a loss keeps its name from step to step."""
    return discriminator.partition("_")[0]


@contextmanager
def frozen(modules: Iterable[nn.Module]) -> Iterator[None]:
    """G's loss passes through these modules and must leave no gradient in them."""
    parameters = [parameter for module in modules for parameter in module.parameters()]
    for parameter in parameters:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in parameters:
            parameter.requires_grad_(True)
