"""First weights with which a GRU's state swings for ever, where the usual ones let it come to rest in a few frames."""

import math

import numpy as np
import torch
from torch import nn

SWING = 0.3  # About the standard deviation at which the state settles.
_SHORTEST, _LONGEST = 24, 96  # Periods, in frames.
_GROWTH = 1.025  # Of a small swing in one frame. The tanh stops it.
_INPUT_GAIN = 0.25


@torch.no_grad()
def start_swinging(gru: nn.GRU) -> None:
    """Each two units become an oscillator with a period of its own. The first state gives its phase.

    With both gates at a half, a small state h becomes (I / 2 + W / 4) h, and W makes that a rotation.
    """
    size = gru.hidden_size
    weights = dict(gru.named_parameters())
    for name in ("weight_hh_l0", "bias_hh_l0", "bias_ih_l0"):
        weights[name].zero_()
    weights["weight_ih_l0"].mul_(_INPUT_GAIN)
    periods = np.geomspace(_SHORTEST, _LONGEST, (size + 1) // 2).tolist()
    turns = [2 * math.pi / period for period in periods]
    rotations = [torch.tensor([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]]) for turn in turns]
    rotation = torch.block_diag(*rotations)[:size, :size]
    weights["weight_hh_l0"][2 * size :] = 4 * _GROWTH * rotation - 2 * torch.eye(size)
