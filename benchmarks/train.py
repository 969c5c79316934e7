"""One training iteration of the default recipe against the literal one, on the same networks and losses."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal
from unittest.mock import patch

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import literal
from benchmarks.race import OURS, Row, Work, device, race, rows_for
from tivgan.base.precision import DTYPES, native_precision
from tivgan.models.weights import trained
from tivgan.shards.reading.loader import Batch, Batches, Request
from tivgan.shards.reading.sampler import Sampler
from tivgan.shards.writing import demo
from tivgan.trainer.costs import warm_up
from tivgan.trainer.engines.interface import ADAM_BETAS
from tivgan.trainer.engines.orthogonal import Rule
from tivgan.trainer.iteration.batching import share_of
from tivgan.trainer.iteration.inputs import micro_batches
from tivgan.trainer.loop import Trainer
from tivgan.trainer.settings.config import Footage, Preset
from tivgan.trainer.setup import open_trainer
from tivgan.trainer.watching.stopping import StopRequests


def usual_batch(step: int) -> int:
    """On a CPU the later steps take smaller batches, or the baselines would need minutes an iteration."""
    return 32 if device().type == "cuda" else max(32 >> step, 4)


@contextmanager
def trainer_at(preset: Preset, step: int, batch: int, precision: str = "auto", **options: Any) -> Iterator[Trainer]:
    """On one demo clip a caption, which is quick to draw."""
    with (
        tempfile.TemporaryDirectory() as out,
        patch.object(demo, "demo_plan", partial(demo.demo_plan, clips_a_caption=1)),
    ):
        given = {"preset": preset, "iterations": (0,) * step + (10**9,), "batch_size": batch, "precision": precision}
        with open_trainer(given | options | {"out": out, "trackers": ()}, StopRequests()) as trainer:
            yield trainer


def ours(preset: Preset, step: int, batch: int, footage: Footage = "plain", **launch: Any) -> Work:
    """The trainer's own loop, so loading the batch counts here, and not for the baselines."""
    with trainer_at(preset, step, batch, footage=footage, **launch) as trainer:
        yield from (None for _ in trainer.iterations())


def baseline(
    preset: Preset, step: int, batch: int, footage: Footage, kind: Literal["plain", "eager", "compiled"]
) -> Work:
    with trainer_at(preset, step, batch, "fp32" if kind == "plain" else "auto", footage=footage) as trainer:
        job, networks = trainer.job, trainer.networks
        experiment, text = job.experiment, job.text
        networks.enter(trainer.progress.advanced())
        generator = networks.generator.module
        discriminators = {name: learner.module for name, learner in networks.discriminators.items()}
        rule = Rule(1e-4, experiment.orthogonal_gain, DTYPES[experiment.precision])
        optimizers = {
            name: torch.optim.Adam(trained(module).values(), rule.rate, ADAM_BETAS, fused=kind != "plain")
            for name, module in {"generator": generator, **discriminators}.items()
        }

        def step_network(name: str, _: nn.Module) -> None:
            literal.optimizer_step(optimizers[name], rule)

        passes: Any = literal.PASSES
        if kind == "compiled":
            torch._dynamo.config.recompile_limit = 64
            passes = tuple(torch.compile(function, dynamic=False) for function in passes)
        share, known = share_of(batch, 1, 0, None), text.projected.to(device())
        sampler_for = partial(Sampler, job.clips, seed=0, batch_size=batch, stride=1, balance=False)
        loaded = Batches(job.clips, job.spec.size, sampler_for)[Request(0, 1 << step, share.places)]
        assert isinstance(loaded, Batch)
        [inputs] = micro_batches(loaded, share, job.spec, text.projection, experiment, 0, 1 << step, device())
        while True:
            literal.iteration(generator, discriminators, inputs, known, experiment, step_network, passes)
            networks.update_average(1)
            yield None


def operations(preset: Preset, step: int, batch: int, footage: Footage) -> Work:
    """Yields the floating-point operations of our iteration, in place of its seconds."""
    work = ours(preset, step, batch, footage)
    with FlopCounterMode(display=False) as counter:
        next(work)
    work.close()
    while True:
        time.sleep(1)
        yield counter.get_total_flops()


def matrix_products(side: int) -> Work:
    matrix = torch.randn(side, side, device=device(), dtype=DTYPES[native_precision(device())])
    while True:
        matrix @ matrix
        yield None


def run(
    preset: Preset = "base",
    footage: Footage = "plain",
    steps: tuple[int, ...] = (0, 1, 2, 3, 4),
    batch_size: int | None = None,
    compile_at: tuple[int, ...] = (0, 1, 2, 3, 4),
    rounds: int = 5,
) -> list[Row]:
    """`tuned` has bf16 autocast, channels-last and fused Adam. `plain` is eager fp32, and runs at the last step.

    Where the hardware has no bf16, emulating it is several times slower, so ours and `tuned` are both in fp32. On a
    GPU, ours is replayed as a graph.

    Args:
        preset: The networks.
        footage: Whose parts of the recipe are on.
        steps: One case each.
        batch_size: Left out, 32 on a GPU, and on a CPU 32, 16, 8, 4 and 4 by step.
        compile_at: Steps at which `tuned` is the faster of eager and `torch.compile`. Compiling is not counted.
        rounds: Turns of each rival.
    """
    side, rows = 8192 if device().type == "cuda" else 2048, []
    matrix_rate = 2 * side**3 / race({"": partial(matrix_products, side)}, rounds=3)[""].seconds
    for step in steps:
        case = preset, step, batch_size or usual_batch(step), footage
        kinds: Any = ["eager"] + ["compiled"] * (step in compile_at) + ["plain"] * (step == steps[-1])
        rivals = {OURS: partial(ours, *case), **{kind: partial(baseline, *case, kind) for kind in kinds}}
        if device().type == "cuda":
            rivals |= {OURS: partial(ours, *case, cuda_graphs=True), "ours with no graph": rivals[OURS]}
        timings = race(rivals, rounds, warm_up(device()))
        tuned = {kind: timings.pop(kind) for kind in kinds if kind != "plain"}
        best = min(tuned, key=lambda kind: tuned[kind].seconds)
        share = race({"": partial(operations, *case)}, 1)[""].seconds / timings[OURS].seconds / matrix_rate
        notes = {"batch": case[2], "precision": native_precision(device()), "tuned_is": best}
        notes |= {"share_of_matrix_rate": share}
        notes |= {f"{kind}_seconds": timing.seconds for kind, timing in tuned.items()}
        rows += rows_for(f"step {step}", {"tuned": tuned[best], **timings}, **notes)
    return rows
