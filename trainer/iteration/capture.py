"""One step's update as a CUDA graph: captured once, checked against an eager update, and then only replayed."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from tivgan.base.errors import first_line
from tivgan.models.spec import ModelSpec
from tivgan.trainer.engines.interface import Engine, Learner
from tivgan.trainer.iteration.inputs import MicroBatch, sent
from tivgan.trainer.iteration.snapshot import Snapshot
from tivgan.trainer.iteration.update import Objective, Outcome

log = logging.getLogger(__name__)

Update = Callable[[Sequence[MicroBatch]], Outcome]
Replay = Callable[[], object]

WARM_UP = 2  # Eager iterations, in which kernels are chosen and compiled.
_TOLERANCE = 0.05  # Of an update's size, where kernels are not deterministic.


def cuda_graph(work: Callable[[], Outcome]) -> tuple[Replay, Outcome]:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):  # Libraries set up their workspaces at their first call on a stream.
        work()
    torch.cuda.current_stream().wait_stream(stream)
    # The loader's thread pins memory meanwhile, which is no part of the graph.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        outcome = work()
    return graph.replay, outcome


RECORDERS = {"cuda": cuda_graph}  # By the kind of device.


def can_capture(engine: Engine, objective: Objective) -> bool:
    """If not, the log says why."""
    obstacles = {
        "they need a GPU": engine.device.type not in RECORDERS,
        "DeepSpeed decides on the host whether to step": engine.name != "ddp",
        "code of your own may depend on the host": objective.own_terms or type(objective.spec) is not ModelSpec,
    }
    for reason in (reason for reason, holds in obstacles.items() if holds):
        log.warning("The run is eager, with no CUDA graphs: %s.", reason)
        return False
    return True


class CapturedUpdate:
    """Stands in for `update`. Whatever goes wrong in capturing, the run goes on as an eager one would."""

    def __init__(self, update: Update, learners: Sequence[Learner[Any]], engine: Engine, exact: bool) -> None:
        self._update, self._learners, self._engine, self._exact = update, learners, engine, exact
        self._calls = 0
        self._inputs: list[MicroBatch] = []  # The graph reads these very tensors.
        self._held: list[Tensor] = []  # The same, in a row.
        self._graph: tuple[Replay, Outcome] | None = None

    def __call__(self, batches: Sequence[MicroBatch]) -> Outcome:
        self._calls += 1
        if self._graph:
            return self._replay(self._graph, batches)
        if self._calls == WARM_UP:  # Earlier inputs than those of the check, so that a value baked in shows.
            self._inputs = tree_map_only(Tensor, torch.clone, self._on_device(batches))
            self._held = _tensors_of(self._inputs)
        return self._capture(batches) if self._calls == WARM_UP + 1 else self._update(batches)

    def _capture(self, batches: Sequence[MicroBatch]) -> Outcome:
        before, graph, reason = Snapshot(self._learners), None, "another rank gave way"
        try:
            graph = RECORDERS[self._engine.device.type](lambda: self._update(self._inputs))
        except RuntimeError as error:
            reason = first_line(error)
        before.restore()
        if self._engine.anyone(graph is None) or graph is None:
            return self._give_way(reason, self._update(batches))
        losses = torch.stack(list(self._replay(graph, batches).losses.values()))
        replayed = Snapshot(self._learners)
        before.restore()
        outcome = self._update(batches)
        eager = torch.stack(list(outcome.losses.values()))
        states = zip(before.tensors, replayed.tensors, Snapshot(self._learners).tensors, strict=True)
        triples = [(torch.zeros_like(eager), losses, eager), *states]
        if self._engine.anyone(not all(self._alike(*triple) for triple in triples)):
            return self._give_way("its replay differs from an eager update", outcome)
        self._graph = graph
        log.info("This step's update is replayed as one graph.")
        return outcome

    def _give_way(self, reason: str, outcome: Outcome) -> Outcome:
        log.warning("This step runs eagerly, with no CUDA graph: %s", reason)
        self._inputs, self._held = [], []
        return outcome

    def _replay(self, graph: tuple[Replay, Outcome], batches: Sequence[MicroBatch]) -> Outcome:
        torch._foreach_copy_(self._held, _tensors_of(self._on_device(batches)))
        replay, outcome = graph
        replay()
        return outcome

    def _on_device(self, batches: Sequence[MicroBatch]) -> list[MicroBatch]:
        shift = sent(torch.tensor(batches[0].shift), self._engine.device)
        return [batch._replace(shift=shift) for batch in batches]

    def _alike(self, before: Tensor, replayed: Tensor, eager: Tensor) -> bool:
        if self._exact:
            return torch.equal(replayed, eager)
        return bool((replayed - eager).norm() <= _TOLERANCE * (eager - before).norm() + 1e-5 * eager.norm())


def _tensors_of(batches: Sequence[MicroBatch]) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(batches) if isinstance(leaf, Tensor)]
