"""`python -m benchmarks.launches [--json]`: how many operators one eager iteration dispatches, views left out."""

import json
from typing import Annotated, Any

import torch
import tyro
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from benchmarks.race import Row
from benchmarks.train import trainer_at
from tivgan.base.wording import table
from tivgan.trainer.settings.config import Footage, Preset

_PRODUCTS = ("convolution", "convolution_backward", "mm", "addmm", "bmm", "baddbmm", "baddbmm_")


class Counter(TorchDispatchMode):
    operators = 0

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        self.operators += function.namespace == "aten" and not function.is_view
        if function.overloadpacket.__name__ in _PRODUCTS and arguments[0].dtype == torch.bfloat16:
            return _in_fp32(function, arguments, options or {})
        return function(*arguments, **options or {})


def _in_fp32(function: Any, arguments: Any, options: Any) -> Any:
    """A CPU without bf16 would take minutes to emulate it."""
    wide_arguments, wide_options = tree_map_only(Tensor, Tensor.float, (arguments, options))
    result = function(*wide_arguments, **wide_options)
    if function._schema.is_mutable:
        return options.get("out", arguments[0]).copy_(result)
    return tree_map_only(Tensor, Tensor.bfloat16, result)


def operators(preset: Preset, step: int, **options: Any) -> int:
    """In bf16, with the inputs and the weight average. The batch's size changes nothing."""
    with trainer_at(preset, step, 1, "bf16", **options) as trainer:
        iterations = trainer.iterations()
        for _ in range(2):  # The first also builds what is kept.
            with Counter() as counter:
                next(iterations)
    return counter.operators


def main(
    preset: Preset = "base",
    footage: Footage = "plain",
    steps: tuple[int, ...] = (0, 1, 2, 3, 4),
    as_json: Annotated[bool, tyro.conf.arg(name="json")] = False,
) -> None:
    rows: list[Row] = [{"step": step, "operators": operators(preset, step, footage=footage)} for step in steps]
    lines = [["step", "operators"], *([str(value) for value in row.values()] for row in rows)]
    print(json.dumps(rows, indent=1) if as_json else table(lines))


if __name__ == "__main__":
    tyro.cli(main)
