"""From the loader's batch to what one update reads: frames on the device, projected text, and keyed noise."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tivgan.models.architecture import Architecture
from tivgan.models.noise import Noise
from tivgan.models.text_projection import TextProjection
from tivgan.randomness import Purpose, uniform
from tivgan.shards.loader import Batch
from tivgan.trainer.batching import Share


class MicroBatch(NamedTuple):
    video: Tensor  # uint8 (batch, time, 3, height, width)
    partner: Tensor  # uint8 (batch, 3, height, width)
    frame: Tensor  # (batch,)
    text: Tensor  # (batch, text_size)
    wrong_text: Tensor
    has_wrong: Tensor  # bool (batch,)
    noise: Noise  # With pairing, twice the batch: the second rollouts follow the first.
    weight: float  # Of each sample in the loss.


def micro_batches(
    batch: Batch,
    share: Share,
    projection: TextProjection,
    architecture: Architecture,
    *,
    seed: int,
    iteration: int,
    pairing: bool,
    device: torch.device,
) -> list[MicroBatch]:
    count = Noise.draws(architecture, batch.video.shape[1])
    purposes = (Purpose.NOISE, Purpose.PARTNER_NOISE) if pairing else (Purpose.NOISE,)
    draws = [uniform(seed, purpose, iteration, share.places, count) for purpose in purposes]
    on_host = (
        batch.video.movedim(-1, -3),
        batch.partner.movedim(-1, -3),
        batch.frame,
        projection(batch.vector),
        projection(batch.wrong_vector),
        batch.has_wrong,
    )
    video, partner, frame, text, wrong_text, has_wrong = (tensor.to(device, non_blocking=True) for tensor in on_host)
    return [
        MicroBatch(
            video[part],
            partner[part],
            frame[part],
            text[part],
            wrong_text[part],
            has_wrong[part],
            Noise.from_uniform(np.concatenate([rollouts[part] for rollouts in draws]), architecture, device),
            weight,
        )
        for part, weight in zip(share.parts, share.weights, strict=True)
    ]
