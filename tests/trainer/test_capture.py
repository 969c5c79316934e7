"""A recording of the operators stands in for a CUDA graph: it too replays them on the same memory, with no Python."""

from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from tests.processes import tivgan
from tests.resnets import varied
from tests.runs import assert_identical, metrics

REPLAYED = "replayed as one graph"


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if function is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("The host waits for the device.")
        inputs = tree_map_only(torch.Tensor, torch.Tensor.detach, (arguments, options or {}))
        outputs = function(*arguments, **options or {})
        if function.namespace == "aten" and not function.is_view and torch.Tag.inplace_view not in function.tags:
            self.calls.append((function, inputs, tree_map_only(torch.Tensor, torch.Tensor.detach, outputs)))
        return outputs

    def replay(self):
        for function, (arguments, options), outputs in self.calls:
            for held, new in zip(tree_leaves(outputs), tree_leaves(function(*arguments, **options)), strict=True):
                if isinstance(held, torch.Tensor) and held.data_ptr() != new.data_ptr():
                    held.copy_(new)


def recorded(work):
    with Recording() as recording:
        outcome = work()
    return recording.replay, outcome


def with_recordings(planted=None):
    from tivgan.trainer.iteration import capture, views

    def shifted(frames, shift, usual=views._shifted):
        if planted == "wait":
            return usual(frames, (int(shift[0]), int(shift[1])))
        return usual(frames, tuple(shift.numpy()) if isinstance(shift, torch.Tensor) else shift)

    capture.RECORDERS["cpu"] = recorded
    if planted:
        views._shifted = shifted


def losses(run):
    return [{name: value for name, value in row.items() if name[:2] in ("d_", "g_")} for row in metrics(run)]


@pytest.mark.parametrize("footage", ["plain", "varied"])
def test_twenty_replays_at_every_step_are_the_eager_iterations(footage, train, resnet, tmp_path):
    options = ["--iterations", *[23] * 5, "--log-every", 1, "--batch-size", 2, "--precision", "bf16"]
    options += varied(resnet) if footage == "varied" else []
    tivgan(*train(tmp_path / "eager", *options)).ok()
    output = tivgan(*train(tmp_path / "graph", *options, "--cuda-graphs"), before=with_recordings).ok().output
    assert output.count(REPLAYED) == 5
    assert losses(tmp_path / "graph") == losses(tmp_path / "eager")
    assert_identical(tmp_path / "graph", tmp_path / "eager")


@pytest.mark.parametrize(("planted", "reason"), [("value", "replay differs"), ("wait", "host waits")])
def test_a_host_value_in_the_update_is_found_and_changes_nothing(planted, reason, train, tmp_path):
    options = ["--iterations", 5, "--jitter", 8]
    tivgan(*train(tmp_path / "eager", *options)).ok()
    arguments = train(tmp_path / "graph", *options, "--cuda-graphs")
    output = tivgan(*arguments, before=partial(with_recordings, planted)).ok().output
    assert reason in output
    assert REPLAYED not in output
    assert_identical(tmp_path / "graph", tmp_path / "eager")


def test_without_a_gpu_the_run_says_why_it_is_eager(train, finished_run, tmp_path):
    assert "need a GPU" in tivgan(*train(tmp_path, "--cuda-graphs")).ok().output
    assert_identical(tmp_path, finished_run)
