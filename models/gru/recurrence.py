"""The recurrent unit: fused Triton kernels on CUDA; elsewhere a short loop in training, and `torch.nn.GRU`."""

import copy
import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from tivgan.models.gru.stepwise import stepwise_gru

log = logging.getLogger(__name__)

Implementation = Callable[[nn.GRU, Tensor, Tensor], Tensor]


class Recurrence(nn.Module):
    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.gru = nn.GRU(input_size, hidden_size, batch_first=True)

    def forward(self, inputs: Tensor, initial: Tensor) -> Tensor:
        """(batch, time, input_size) and (batch, hidden_size) -> every state, (batch, time, hidden_size)."""
        run: Implementation = stepwise_gru if self.training and torch.is_grad_enabled() else stock_gru
        if inputs.is_cuda:
            run = choose_implementation(inputs.device, self.gru.hidden_size)
        # Always fp32: rounding would build up along the clip, and cuDNN answers a request for bf16 with fp16.
        with torch.autocast(inputs.device.type, enabled=False):
            return run(self.gru, inputs.float(), initial.float())


def stock_gru(gru: nn.GRU, inputs: Tensor, initial: Tensor) -> Tensor:
    return gru(inputs, initial[None])[0]


@cache
def choose_implementation(device: torch.device, hidden_size: int) -> Implementation:
    """The fused kernels if they build on this device and agree with `nn.GRU`; else `nn.GRU`, and the log says why."""
    try:
        from tivgan.models.gru.fused import fused_gru

        _compare_with_stock(fused_gru, device, hidden_size)
    except Exception as error:  # Triton fails in many ways: no package, no C compiler, too old a chip.
        reason = " ".join(str(error).split())[:200]
        log.warning("The fused GRU cannot run here, so nn.GRU serves (%s: %s).", type(error).__name__, reason)
        return stock_gru
    log.info("GRU: fused Triton kernels.")
    return fused_gru


def _compare_with_stock(candidate: Implementation, device: torch.device, hidden_size: int) -> None:
    """Raise unless states and gradients agree. The reference runs on the CPU, where fp32 is not lowered to TF32."""
    with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        gru = nn.GRU(8, hidden_size, batch_first=True)
        inputs, initial, upstream = torch.randn(19, 5, 8), torch.randn(19, hidden_size), torch.randn(19, 5, hidden_size)

        def results(run: Implementation, where: torch.device) -> list[Tensor]:
            moved = copy.deepcopy(gru).to(where)
            with torch.autocast(where.type, enabled=False):
                states = run(moved, inputs.to(where), initial.to(where))
                gradients = torch.autograd.grad(states, list(moved.parameters()), upstream.to(where))
            return [tensor.detach().cpu() for tensor in (states, *gradients)]

        torch.testing.assert_close(
            results(candidate, device), results(stock_gru, torch.device("cpu")), rtol=1e-3, atol=1e-3
        )
