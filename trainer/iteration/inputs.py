"""From the loader's batch to what one update reads: frames on the device, projected text, and keyed noise."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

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

CPU = torch.device("cpu")


class MicroBatch(NamedTuple):
    video: Tensor  # uint8 (batch, time, height, width, 3)
    picture: Tensor | None  # uint8 (batch, height, width, 3): the `frame`, where `video` has only those that are seen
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
    frames: int,
    device: torch.device,
) -> list[MicroBatch]:
    seed, reach = experiment.seed, experiment.jitter
    count = spec.noise_draws(frames + latest_start(experiment, frames))
    purposes = (Purpose.NOISE, Purpose.PARTNER_NOISE) if experiment.pairing else (Purpose.NOISE,)
    [place] = uniform(seed, Purpose.AUGMENTATION, iteration, range(1), 2)
    down, right = (below(draw, 2 * reach + 1) - reach for draw in place)
    draws = [uniform(seed, purpose, iteration, share.places, count) for purpose in purposes]
    on_host = batch._replace(vector=projection(batch.vector), wrong_vector=projection(batch.wrong_vector))
    video, frame, partner, text, wrong_text, has_wrong, picture = sent(on_host, device)
    timings = timing_draws(seed, iteration, share.places)
    warps = sent(torch.from_numpy(uniform(seed, Purpose.WARP, iteration, share.places, WARP_DRAWS)), device)
    mirrored = uniform(seed, Purpose.MIRROR, iteration, share.places, 1)[:, 0] < 0.5
    return [
        MicroBatch(
            video[part],
            None if picture is None else picture[part],
            partner[part],
            frame[part],
            text[part],
            wrong_text[part],
            has_wrong[part],
            sent(spec.noise(np.concatenate([rollouts[part] for rollouts in draws]), CPU), device),
            (down, right),
            weight,
            sent(timing_from(timings[part], frames, spec, experiment), device),
            warp_from(warps[part], spec, experiment) if spec.features else None,
            sent(torch.from_numpy(mirrored[part]), device) if experiment.mirror else None,
        )
        for part, weight in zip(share.parts, share.weights, strict=True)
    ]


def sent[Holder](tensors: Holder, device: torch.device) -> Holder:
    """Without waiting for the device's earlier work, which takes pinned memory."""

    def send(tensor: Tensor) -> Tensor:
        if device.type == "cuda":
            tensor = tensor.contiguous().pin_memory()
        return tensor.to(device, non_blocking=True)

    return tree_map_only(Tensor, send, tensors)
