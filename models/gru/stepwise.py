"""The GRU in five operators a frame, and three for its gradient. Autograd through `nn.GRU` takes about 35."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def stepwise_gru(gru: nn.GRU, inputs: Tensor, initial: Tensor) -> Tensor:
    """What `gru` returns as its states, from its own weights. Inputs are (batch, time, input_size)."""
    input_weight, hidden_weight, input_bias, hidden_bias = gru.parameters()
    projected = F.linear(inputs.transpose(0, 1), input_weight, input_bias)
    return _Sequence.apply(projected, initial, hidden_weight, hidden_bias).transpose(0, 1)


class _Sequence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, projected: Tensor, initial: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        size, transposed = initial.shape[1], weight.T
        # The reset gate, the update gate, and the state's part in the candidate.
        gates = F.pad(projected[..., : 2 * size], (0, size)) + bias
        candidates = projected[..., 2 * size :].clone()
        states = initial.repeat(len(projected) + 1, 1, 1)
        frames = zip(gates, gates[..., : 2 * size], *gates.split(size, 2), candidates, states, states[1:], strict=False)
        for gate, both, reset, update, recalled, candidate, state, following in frames:
            gate.addmm_(state, transposed)
            both.sigmoid_()
            torch.lerp(candidate.addcmul_(reset, recalled).tanh_(), state, update, out=following)
        context.save_for_backward(weight, states, gates, candidates)
        return states[1:]

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        weight, states, gates, candidates = context.saved_tensors
        reset, update, recalled = gates.chunk(3, 2)
        # How each new state depends on what went into its gates. None of that depends on the gradient.
        by_candidate = torch.ops.aten.tanh_backward(1 - update, candidates)
        by_reset = torch.ops.aten.sigmoid_backward(by_candidate * recalled, reset)
        by_update = torch.ops.aten.sigmoid_backward(states[:-1] - candidates, update)
        d_gates = torch.stack([by_reset, by_update, by_candidate * reset], dim=2)
        d_states = F.pad(upstream, (0, 0, 0, 0, 1, 0))
        for frame in reversed(range(len(upstream))):
            d_state = d_states[frame + 1]
            d_gate = d_gates[frame].mul_(d_state[:, None]).flatten(1)
            d_states[frame].addcmul_(d_state, update[frame]).addmm_(d_gate, weight)
        d_projected = torch.cat([d_gates[:, :, :2].flatten(2), d_states[1:] * by_candidate], dim=2)
        d_recurrent = d_gates.flatten(2).flatten(0, 1)
        return d_projected, d_states[0], d_recurrent.T @ states[:-1].flatten(0, 1), d_recurrent.sum(0)
