import json
import os
import subprocess
import sys

import pytest
import torch

from tests.processes import ROOT
from tivgan.models.gru import recurrence as gru
from tivgan.models.gru.recurrence import stock_gru
from tivgan.models.gru.stepwise import stepwise_gru

needs_triton = pytest.mark.skipif(sys.platform != "linux", reason="Triton is for Linux")


def checks(*arguments, **variables):
    command = [sys.executable, "-m", "tests.models.gru_checks", *arguments]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@needs_triton
def test_fused_outputs_and_gradients_match_nn_gru():
    assert checks(TRITON_INTERPRET="1").strip() == "fused_gru"


@needs_triton
@pytest.mark.parametrize(("capability", "kilobytes"), [(80, 163), (86, 99), (90, 227)])
def test_kernels_compile_within_each_chips_shared_memory(capability, kilobytes, tmp_path):
    shared = json.loads(checks(str(capability), TRITON_CACHE_DIR=str(tmp_path)))
    assert len(shared) == 4
    assert 0 < max(shared) <= kilobytes * 1024


@needs_triton
@pytest.mark.parametrize("fault", ["cannot run", "wrong result"])
def test_nn_gru_serves_and_the_log_says_so(fault, monkeypatch, caplog):
    if fault == "wrong result":
        monkeypatch.setattr("tivgan.models.gru.fused.fused_gru", lambda *given: 1.01 * gru.stock_gru(*given))
    # Outside its interpreter, Triton cannot run on a CPU.
    assert gru.choose_implementation.__wrapped__(torch.device("cpu"), 16) is gru.stock_gru
    assert "nn.GRU serves" in caplog.text


def test_recurrence_stays_fp32_under_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        assert gru.Recurrence(3, 4)(torch.randn(2, 5, 3), torch.randn(2, 4)).dtype == torch.float32


@pytest.mark.parametrize(("batch", "time", "hidden"), [(1, 1, 1), (3, 7, 5)])
def test_the_stepwise_gru_has_the_states_and_gradients_of_nn_gru(batch, time, hidden):
    torch.manual_seed(0)
    gru = torch.nn.GRU(4, hidden, batch_first=True).double()
    inputs, initial = (torch.randn(*shape).double().requires_grad_() for shape in [(batch, time, 4), (batch, hidden)])
    upstream = torch.randn(batch, time, hidden).double()

    def results(run):
        states = run(gru, inputs, initial)
        return states, *torch.autograd.grad(states, [inputs, initial, *gru.parameters()], upstream)

    torch.testing.assert_close(results(stepwise_gru), results(stock_gru), rtol=0, atol=1e-12)
