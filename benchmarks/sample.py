"""`Pipeline` against drawing frame by frame in eager fp32."""

from functools import partial

import torch

from benchmarks import literal_networks as literal
from benchmarks.race import OURS, Row, Work, device, race, rows_for
from benchmarks.train import trainer_at
from tivgan import Pipeline
from tivgan.inference.saved_model import SavedModel
from tivgan.trainer.settings.config import Preset

_FRAMES = 16


def model_of(preset: Preset) -> SavedModel:
    with trainer_at(preset, step=4, batch=1) as trainer:
        return SavedModel(trainer.header(), trainer.job.spec, trainer.networks.sampled, trainer.job.text)


def ours(preset: Preset, clips: int) -> Work:
    pipeline = Pipeline(model_of(preset))
    while True:
        pipeline(pipeline.captions[:1] * clips)
        yield None


def frame_by_frame(preset: Preset, clips: int) -> Work:
    """Each frame is drawn for all the clips at once."""
    _, sizes, generator, text = model_of(preset)
    texts = text.projected[:1].to(device()).expand(clips, -1)
    while True:
        with torch.no_grad():
            initial = torch.randn(clips, sizes.initial_size, device=device())
            latents = literal.latents(
                generator, texts, initial, initial.new_empty(clips, _FRAMES, sizes.noise_size).normal_()
            )
            frames = [literal.draw(generator.frame_generator, latent) for latent in latents.unbind(1)]
            torch.stack([(frame * 127.5 + 128).byte().movedim(1, -1) for frame in frames], 1).cpu().numpy()
        yield None


def run(
    presets: tuple[Preset, ...] = ("small", "base"), counts: tuple[int, ...] = (1, 64), rounds: int = 3
) -> list[Row]:
    """Clips of 16 frames, from a loaded model to uint8 on the host.

    Args:
        presets: The networks.
        counts: Of the clips that are asked for at once.
        rounds: Turns of each rival.
    """
    rows = []
    for preset in presets:
        for clips in counts:
            rivals = {OURS: partial(ours, preset, clips), "frame by frame": partial(frame_by_frame, preset, clips)}
            rows += rows_for(f"{preset}, {clips} clip{'s' * (clips > 1)}", race(rivals, rounds))
    return rows
