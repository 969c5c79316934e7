"""The paper's iteration, written down as it reads, on stock torch operations and the networks' raw weights.

It is both the baseline for speed and the oracle for gradients, so it shares no forward code with the product. Every
rollout is drawn whole, once for each update; every pair has its own pass through a discriminator; and resampling and
convolution are separate steps. It is careful otherwise: frames are drawn in one batch, the discriminators' update
builds no graph for G, and G's update computes no gradient for them. Where the step discriminator
sees a few frames only, no others are drawn, and the wrong pair does not pass the frozen network.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.literal_networks import draw, latents, resnet_convolutions, score, score_features
from tivgan.base.precision import DTYPES
from tivgan.models.spectral import SpectralKernel
from tivgan.trainer.engines.orthogonal import POLYNOMIAL, ROUNDS, Rule
from tivgan.trainer.iteration.inputs import MicroBatch
from tivgan.trainer.iteration.losses import FEATURE_WEIGHT, LEAST_CHANGE, LEAST_SQUARE, MOTION_LEAD
from tivgan.trainer.iteration.views import CHANGE_GAIN, GAP_GAIN
from tivgan.trainer.settings.config import Experiment

PASSES = draw, score, score_features


class Clips(NamedTuple):
    """Each is (batch, frames, 3, height, width)."""

    video: Tensor  # For the step discriminator.
    pictures: Tensor  # For the image discriminator.


class Verdict(NamedTuple):
    patch: Tensor
    text: Tensor
    guess: Tensor
    features: Tensor | None


def loss(logits: Tensor, real: bool) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits.float(), torch.full_like(logits.float(), float(real)))


@torch.no_grad()
def power_iteration(network: nn.Module) -> None:
    for k in (module for module in network.modules() if isinstance(module, SpectralKernel)):
        right = F.normalize(k.left @ k.weight.flatten(1), dim=0, out=k.right.view(-1))
        F.normalize(k.weight.flatten(1) @ right, dim=0, out=k.left)


@torch.no_grad()
def optimizer_step(adam: torch.optim.Adam, rule: Rule) -> None:
    """Adam, and then Newton-Schulz rounds on each matrix's step, as `torch.optim.Muon` runs them."""
    weights = [
        w.view(len(w), -1) for w in adam.param_groups[0]["params"] if rule.orthogonal_gain and 1 < len(w) < w.numel()
    ]
    before = [weight.clone() for weight in weights]
    adam.step()
    adam.zero_grad()
    for weight, old in zip(weights, before, strict=True):
        wide = weight.shape[0] <= weight.shape[1]
        x = (weight - old if wide else (weight - old).T).to(rule.dtype)
        x.div_(x.norm().clamp(min=1e-15))
        for _ in range(ROUNDS):
            gram = x @ x.T
            factor = torch.addmm(gram, gram, gram, beta=POLYNOMIAL[1], alpha=POLYNOMIAL[2])
            x = torch.addmm(x, factor, x, beta=POLYNOMIAL[0])
        torch.add(old, x if wide else x.T, alpha=rule.rate * rule.orthogonal_gain * x.shape[1] ** 0.5, out=weight)


def iteration(
    generator: Any,
    discriminators: Mapping[str, Any],
    batch: MicroBatch,
    known_texts: Tensor,
    experiment: Experiment,
    step: Callable[[str, nn.Module], None],
    passes: tuple[Callable[..., Any], ...] = PASSES,
) -> None:
    """`step` is handed each network when its gradients are ready. The batch's captions must be among the known."""
    (draw, score, score_features), spec, count = passes, generator.architecture, len(batch.text)
    device, dtype = batch.text.device, DTYPES[experiment.precision]
    autocast = torch.autocast(device.type, torch.bfloat16, enabled=experiment.precision == "bf16")
    samples, labels = torch.arange(count, device=device), torch.cdist(batch.text, known_texts).argmin(1)
    (start, seen), frames = batch.timing, batch.video.shape[1]

    def drawn(latents: Tensor) -> Tensor:
        return draw(generator.frame_generator, latents.flatten(0, 1)).unflatten(0, (count, -1))

    def fakes() -> Clips:
        window = samples[:, None], start[:, None] + torch.arange(frames, device=device)
        noises = zip(*(part.split(count) for part in batch.noise), strict=True)
        rollouts = [latents(generator, batch.text, *noise)[window] for noise in noises]
        if spec.steady_scene and frames == 1:
            rollouts = [F.pad(rollout[..., spec.hidden_size :], (spec.hidden_size, 0)).detach() for rollout in rollouts]
        if not spec.step_frames:
            videos = [drawn(rollout) for rollout in rollouts]
            return Clips(videos[0], torch.stack([video[samples, batch.frame] for video in videos], 1))
        pictures = drawn(torch.stack([rollout[samples, batch.frame] for rollout in rollouts], 1))
        if frames == 1:
            return Clips(pictures, pictures)
        for name, parameter in generator.frame_generator.named_parameters():
            parameter.requires_grad_(name.startswith("motion."))
        video = drawn(rollouts[0][samples[:, None], seen])
        generator.requires_grad_(True)
        return Clips(video, pictures)

    def caption_loss(guess: Tensor) -> Tensor:
        with torch.autocast(guess.device.type, enabled=False):
            return F.cross_entropy(guess.float() @ known_texts.T, labels.repeat_interleave(len(guess) // count))

    def seen_by(name: str, clips: Clips) -> Tensor:
        shown = _shifted(clips.pictures, *batch.shift) if name == "image" else _video(clips.video, batch, spec)
        return _stacked(shown.to(dtype))

    def judged(name: str, d: Any, clips: Clips) -> Verdict:
        patch, text, guess = score(getattr(d, "pixels", d), seen_by(name, clips), batch.text)
        if not hasattr(d, "heads"):
            return Verdict(patch, text, guess, None)
        shown, layers = _warped(clips.pictures, batch), resnet_convolutions(spec.features, device, dtype)
        features, guess = score_features(
            d, layers, shown.flatten(0, 1), batch.text.repeat_interleave(shown.shape[1], 0)
        )
        return Verdict(patch, text, guess, features)

    def wrongly_captioned(name: str, d: Any) -> Tensor:
        return score(getattr(d, "pixels", d), seen_by(name, real), batch.wrong_text)[1]

    real = _real(batch, experiment.pairing)
    with autocast, torch.no_grad():
        fake = fakes()
    for name, d in discriminators.items():
        with autocast:
            true, false = judged(name, d, real), judged(name, d, fake)
            total = loss(true.patch, True) + loss(false.patch, False) + loss(true.text, True)
            if batch.has_wrong.all():
                total = total + (loss(false.text, False) + loss(wrongly_captioned(name, d), False)) / 2
            else:
                total = total + loss(false.text, False)
        if true.features is not None and false.features is not None:
            total = total + FEATURE_WEIGHT * (loss(true.features, True) + loss(false.features, False))
        (total + caption_loss(true.guess) if d.guess is not None else total).backward()
        step(name, d)
        power_iteration(d)

    learning = [parameter for d in discriminators.values() for parameter in d.parameters() if parameter.requires_grad]
    for parameter in learning:
        parameter.requires_grad_(False)
    with autocast:
        fake, terms = fakes(), []
        for name, d in discriminators.items():
            patch, text, guess, features = judged(name, d, fake)
            terms += [loss(patch, True), loss(text, True), experiment.caption_weight * caption_loss(guess)]
            terms += [] if features is None else [FEATURE_WEIGHT * loss(features, True)]
    if experiment.pairing and experiment.variety_weight:
        terms.append(experiment.variety_weight * F.relu(_gap(real.pictures) - _gap(fake.pictures)).mean())
    if experiment.motion_weight and frames > 1:
        squares = (clips.video.diff(dim=1).float().square() for clips in (fake, real))
        made, wanted = ((square + LEAST_CHANGE**2).sqrt().mean((1, 2)) for square in squares)
        whole = [change.mean((1, 2)).log() for change in (made, MOTION_LEAD * wanted)]
        typical = [(change + LEAST_CHANGE).log().mean((1, 2)) for change in (made, wanted)]
        terms += [experiment.motion_weight * F.mse_loss(ours, theirs) for ours, theirs in (whole, typical)]
    torch.stack(terms).sum().backward()
    for parameter in learning:
        parameter.requires_grad_(True)
    step("generator", generator)


def _real(batch: MicroBatch, pairing: bool) -> Clips:
    samples = torch.arange(len(batch.video), device=batch.video.device)
    pictures = torch.stack([batch.video[samples, batch.frame], batch.partner][: 1 + pairing], 1)
    both = [
        frames.movedim(-1, -3) / 127.5 - 1 for frames in (batch.video[samples[:, None], batch.timing.seen], pictures)
    ]
    if batch.mirrored is not None:
        both = [torch.where(batch.mirrored[:, None, None, None, None], x.flip(4), x) for x in both]
    return Clips(*both)


def _warped(x: Tensor, batch: MicroBatch) -> Tensor:
    assert batch.warp
    rows, columns, colours, light = batch.warp
    x = torch.einsum("bdc,btchw->btdhw", colours, x) + light[:, None, None, None, None]
    return torch.einsum("byh,btchx->btcyx", rows, torch.einsum("bxw,btchw->btchx", columns, x))


def _video(x: Tensor, batch: MicroBatch, spec: Any) -> Tensor:
    if not spec.step_frames:
        return _shifted(x, *batch.shift)
    x = F.avg_pool2d(x.flatten(0, 1).float(), 2).unflatten(0, x.shape[:2])
    x = _shifted(torch.asinh(CHANGE_GAIN * (x - x.mean(1, keepdim=True))) / 2, *(n // 2 for n in batch.shift))
    return x + GAP_GAIN * batch.timing.seen.diff()[:, 0].float().log()[:, None, None, None, None]


def _shifted(x: Tensor, down: Any, right: Any) -> Tensor:
    return F.pad(x, (right, -right, down, -down)) if down or right else x


def _stacked(x: Tensor) -> Tensor:
    return x.permute(0, 3, 4, 1, 2).flatten(3).contiguous().permute(0, 3, 1, 2)  # Channels-last.


def _gap(pair: Tensor) -> Tensor:
    return ((pair[:, 0].float() - pair[:, 1].float()).square().mean((1, 2, 3)) + LEAST_SQUARE).sqrt()
