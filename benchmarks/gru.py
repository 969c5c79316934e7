"""The recurrent unit of `base`, forward and backward over 16 frames."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks import train
from benchmarks.race import OURS, Row, Work, device, race, rows_for
from tivgan.models.gru.recurrence import Recurrence, stock_gru
from tivgan.trainer.costs import warm_up
from tivgan.trainer.settings.starting import new_settings

_FRAMES = 16


def cell_loop(gru: nn.GRU, inputs: Tensor, state: Tensor) -> Tensor:
    return torch.stack([state := torch.gru_cell(step, state, *gru.parameters()) for step in inputs.unbind(1)], dim=1)


def passes(batch: int, baseline: Callable[[nn.GRU, Tensor, Tensor], Tensor] | None) -> Work:
    architecture = new_settings({"preset": "base"}).spec
    recurrence = Recurrence(architecture.text_size + architecture.noise_size, architecture.hidden_size).to(device())
    inputs = torch.randn(batch, _FRAMES, recurrence.gru.input_size, device=device())
    initial = torch.randn(batch, architecture.hidden_size, device=device())
    while True:
        (baseline(recurrence.gru, inputs, initial) if baseline else recurrence(inputs, initial)).sum().backward()
        yield None


def run(batches: tuple[int, ...] = (32, 64, 128, 256), rounds: int = 5) -> list[Row]:
    """On CUDA, ours is the fused kernel and `nn.GRU` is cuDNN. On a CPU ours is `nn.GRU` itself.

    Args:
        batches: One case each.
        rounds: Turns of each rival.
    """
    batch = train.usual_batch(step=4)
    # With pairing, each sample of an iteration has two rollouts.
    parts = race(
        {"gru": partial(passes, 2 * batch, None), "all": partial(train.ours, "base", 4, batch)}, 1, warm_up(device())
    )
    share, rows = parts["gru"].seconds / parts["all"].seconds, []
    for batch in batches:
        rivals = {OURS: None, "nn.GRU": stock_gru, "GRUCell loop": cell_loop}
        timings = race({name: partial(passes, batch, rival) for name, rival in rivals.items()}, rounds, warm_up=3)
        rows += rows_for(f"batch {batch}", timings, share_of_step_4=share)
    return rows
