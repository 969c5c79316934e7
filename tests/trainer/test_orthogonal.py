import copy

import pytest
import torch

from benchmarks import literal
from tivgan.trainer.engines.interface import adam
from tivgan.trainer.engines.orthogonal import Evener, Rule, orthogonalised


def network():
    torch.manual_seed(0)
    linears = (torch.nn.Linear(*sizes) for sizes in [(4, 30), (6, 1), (30, 4), (4, 30), (7, 9)])
    return torch.nn.Sequential(torch.nn.Conv2d(5, 7, 3), *linears).double()


@pytest.mark.parametrize("gain", [0, 2])
def test_a_step_is_that_of_the_plain_newton_schulz_rounds(gain):
    ours, rule = network(), Rule(1e-2, gain, torch.float64)
    plain, start = copy.deepcopy(ours), copy.deepcopy(ours)
    for own, other in zip(ours.parameters(), plain.parameters(), strict=True):
        own.grad = torch.randn_like(own)
        other.grad = own.grad.clone()
    with Evener(ours.parameters(), rule).stepping():
        adam(ours, rule.rate).step()
    literal.optimizer_step(adam(plain, rule.rate), rule)
    torch.testing.assert_close(ours.state_dict(), plain.state_dict(), rtol=0, atol=1e-12)
    moved = (ours[0].weight - start[0].weight).square().mean().sqrt().item()
    assert moved == pytest.approx(rule.rate * (gain or 1), rel=0.3)


def test_a_skipped_step_changes_nothing():
    module = network().float()
    with Evener(module.parameters(), Rule(1e-2, 2, torch.bfloat16)).stepping():
        pass
    torch.testing.assert_close(module.state_dict(), network().float().state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("shape", [(64, 576), (512, 48), (128, 128)])
@pytest.mark.parametrize("rank", [1, 8, 48])
@pytest.mark.parametrize("size", [1e-9, 1e-3])
def test_bf16_rounding_blows_nothing_up(shape, rank, size):
    torch.manual_seed(0)
    step = torch.randn(shape[0], rank) @ torch.randn(rank, shape[1]) * size
    values = torch.linalg.svdvals(orthogonalised(step.bfloat16().flatten(), {shape: 1}, [1]).view(shape).float())
    assert values[0] < 1.5
    assert values[min(rank, 8) - 1] > 0.5


def test_a_channels_last_weight_is_evened_out_as_any_other():
    plain, other = network(), network().to(memory_format=torch.channels_last)
    for module in (plain, other):
        torch.manual_seed(1)
        with Evener(module.parameters(), Rule(1e-2, 2, torch.float64)).stepping(), torch.no_grad():
            module[0].weight += torch.randn(7, 5, 3, 3)
    torch.testing.assert_close(other.state_dict(), plain.state_dict())
