"""From the loader's batch to what one update reads: frames on the device, projected text, and keyed noise."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tivgan.base.randomness import Purpose, below, uniform
from tivgan.models.generator import Noise
from tivgan.models.spec import ModelSpec
from tivgan.models.text.projection import TextProjection
from tivgan.shards.reading.loader import Batch
from tivgan.trainer.iteration.batching import Share
from tivgan.trainer.iteration.timing import Timing, latest_start, timing_draws, timing_from
from tivgan.trainer.iteration.warping import WARP_DRAWS, Warp, warp_from
from tivgan.trainer.settings.config import Experiment

Shift = tuple[int, int] | Tensor  # Pixels down and right. A graph needs them on the device.


class MicroBatch(NamedTuple):
    video: Tensor  # uint8 (batch, time, height, width, 3)
    partner: Tensor  # uint8 (batch, height, width, 3)
    frame: Tensor  # (batch,)
    text: Tensor  # (batch, text_size)
    wrong_text: Tensor
    has_wrong: Tensor  # bool (batch,)
    noise: Noise  # With pairing, twice the batch: the second rollouts follow the first.
    shift: Shift  # By which the discriminators see every frame moved.
    weight: float  # Of each sample in the loss.
    timing: Timing
    warp: Warp | None  # For a frozen network.
    mirrored: Tensor | None  # bool (batch,): whose real frames are mirrored


def micro_batches(
    batch: Batch,
    share: Share,
    spec: ModelSpec,
    projection: TextProjection,
    experiment: Experiment,
    iteration: int,
    device: torch.device,
) -> list[MicroBatch]:
    seed, reach = experiment.seed, experiment.jitter
    frames = batch.video.shape[1]
    count = spec.noise_draws(frames + latest_start(experiment, frames))
    purposes = (Purpose.NOISE, Purpose.PARTNER_NOISE) if experiment.pairing else (Purpose.NOISE,)
    [place] = uniform(seed, Purpose.AUGMENTATION, iteration, range(1), 2)
    down, right = (below(draw, 2 * reach + 1) - reach for draw in place)
    draws = [uniform(seed, purpose, iteration, share.places, count) for purpose in purposes]
    on_host = batch._replace(vector=projection(batch.vector), wrong_vector=projection(batch.wrong_vector))
    video, frame, partner, text, wrong_text, has_wrong = (tensor.to(device, non_blocking=True) for tensor in on_host)
    timings = timing_draws(seed, iteration, share.places)
    warps = uniform(seed, Purpose.WARP, iteration, share.places, WARP_DRAWS)
    mirrored = uniform(seed, Purpose.MIRROR, iteration, share.places, 1)[:, 0] < 0.5
    return [
        MicroBatch(
            video[part],
            partner[part],
            frame[part],
            text[part],
            wrong_text[part],
            has_wrong[part],
            spec.noise(np.concatenate([rollouts[part] for rollouts in draws]), device),
            (down, right),
            weight,
            timing_from(timings[part], frames, spec, experiment, device),
            warp_from(warps[part], spec, experiment, device) if spec.features else None,
            torch.from_numpy(mirrored[part]).to(device, non_blocking=True) if experiment.mirror else None,
        )
        for part, weight in zip(share.parts, share.weights, strict=True)
    ]
