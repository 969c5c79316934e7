"""`python -m benchmarks.launches [--json]`: how many operators one eager iteration dispatches, views left out."""

import json
from typing import Annotated, Any

import tyro
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.race import Row
from benchmarks.train import trainer_at
from tivgan.base.wording import table
from tivgan.trainer.settings.config import Footage, Preset


class Counter(TorchDispatchMode):
    operators = 0

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        self.operators += function.namespace == "aten" and not function.is_view
        return function(*arguments, **options or {})


def operators(preset: Preset, step: int, **options: Any) -> int:
    """In bf16, with the inputs and the weight average. The batch's size changes nothing."""
    with trainer_at(preset, step, 1, "bf16", **options) as trainer:
        iterations = trainer.iterations()
        next(iterations)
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
