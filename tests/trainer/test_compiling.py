"""With torch's tracing and autograd but not its code generator, which takes minutes on a CPU."""

import shutil
from functools import partial

import pytest
import torch

from tests.processes import tivgan
from tests.runs import assert_identical, checkpoints, metrics

GAVE_WAY = "without torch.compile"


def compiling(fault=None):
    from torch._dynamo.backends.common import aot_autograd

    from tivgan.models import convolutions
    from tivgan.trainer.iteration import compiling

    def box(*arguments, usual=convolutions._box):
        return usual(*arguments) * (2 if torch.compiler.is_compiling() else 1)

    def no_compiler(*_):
        raise RuntimeError("there is no C++ compiler")

    def wrong_strides(*_):
        raise AssertionError("expected another stride")

    failing_later = aot_autograd(fw_compiler=lambda graph, _: graph, bw_compiler=lambda *_: wrong_strides)
    compiling.BACKEND = {"compiler": no_compiler, "backward": failing_later}.get(fault, "aot_eager")
    if fault == "result":
        convolutions._box = box


def test_a_compiled_run_matches_an_eager_one_and_resumes_exactly(train, tmp_path):
    options = ["--iterations", 2, "--precision", "fp32", "--log-every", 1, "--checkpoint-every", 1]
    tivgan(*train(tmp_path / "eager", *options)).ok()
    output = tivgan(*train(tmp_path / "whole", *options, "--compile"), before=compiling).ok().output
    assert "Compiling" in output
    assert GAVE_WAY not in output
    eager, compiled = (metrics(tmp_path / name)[0] for name in ("eager", "whole"))
    assert compiled["g_image_text"] == pytest.approx(eager["g_image_text"], rel=1e-3)
    resumed = shutil.copytree(tmp_path / "whole", tmp_path / "resumed")
    checkpoints(resumed)[-1].unlink()
    assert "iteration 1" in tivgan(*train(resumed, *options, "--compile"), before=compiling).ok().output
    assert_identical(resumed, tmp_path / "whole")


@pytest.mark.parametrize(
    ("fault", "reason"), [("result", "gradients differ"), ("compiler", "backend"), ("backward", "stride")]
)
def test_a_failure_gives_way_to_the_eager_run(fault, reason, train, tmp_path):
    options = ["--iterations", 2, "--precision", "fp32"]
    tivgan(*train(tmp_path / "eager", *options)).ok()
    output = tivgan(*train(tmp_path / "run", *options, "--compile"), before=partial(compiling, fault)).ok().output
    assert GAVE_WAY in output
    assert reason in output
    assert_identical(tmp_path / "run", tmp_path / "eager")
