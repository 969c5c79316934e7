"""Sharing the work on a set of clips among ranks, and leaving it when the job must stop."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import torch
from torch import Tensor

from tivgan.evaluation.features.describer import Features
from tivgan.trainer.engines.interface import Engine

_SECONDS_BETWEEN_ANSWERS = 0.5
_CHUNK = 16  # Fixed, so that a clip meets the same batch, and the same rounding, on any number of ranks.


class InterruptedEvaluation(Exception):
    """A stop was requested. The trainer has a checkpoint to write, and little time."""


@dataclass(frozen=True)
class Team:
    engine: Engine | None = None
    must_stop: Callable[[], object] = lambda: None
    show: Callable[[int, int, str], None] = lambda *_: None

    @property
    def leads(self) -> bool:
        return self.engine is None or self.engine.rank == 0

    def anyone(self, flag: object) -> bool:
        return self.engine.anyone(bool(flag)) if self.engine else bool(flag)

    def barrier(self) -> None:
        if self.engine:
            self.engine.barrier()

    def differ(self, value: int) -> bool:
        return self.engine is not None and not self.engine.agree(torch.tensor(value))

    def check(self) -> None:
        """For work that one rank does alone."""
        if self.must_stop():
            raise InterruptedEvaluation

    def on_first_rank[Done](self, work: Callable[["Team"], Done]) -> Done | None:
        """Every rank calls this. The first works in a thread, and meanwhile keeps answering the others.

        So no rank waits long in one exchange, however long the work takes, and a stop on any rank ends it.
        """
        if self.engine is None or self.engine.ranks == 1:
            return work(self)
        stopped, thread = threading.Event(), ThreadPoolExecutor(1, "scores")
        working = [thread.submit(work, Team(None, stopped.is_set, self.show))] if self.leads else []
        try:
            while self.anyone(wait(working, _SECONDS_BETWEEN_ANSWERS).not_done):
                if self.anyone(self.must_stop()):
                    raise InterruptedEvaluation
        finally:
            stopped.set()
            thread.shutdown(wait=False)
        return working[0].result() if working else None

    def gather(self, count: int, describe: Callable[[range], Features], what: str, chunk: int = _CHUNK) -> Features:
        """Every rank describes some of `count` clips, and gets the features of all."""
        rank, ranks = (self.engine.rank, self.engine.ranks) if self.engine else (0, 1)
        chunks = [range(start, min(start + chunk, count)) for start in range(0, count, chunk)]
        whole: Features = {}
        for first in range(0, len(chunks), ranks):
            if self.anyone(self.must_stop()):
                raise InterruptedEvaluation
            self.show(chunks[first].start, count, what)
            mine = chunks[first + rank : first + rank + 1]
            for rows in mine or ([] if whole else chunks[:1]):  # A rank with no share still needs the shapes.
                for name, values in describe(rows).items():
                    if name not in whole:
                        whole[name] = values.new_zeros(count, *values.shape[1:])
                    if mine:
                        whole[name][rows.start : rows.stop] = values
        return {name: self._sum(values) for name, values in whole.items()}

    def _sum(self, values: Tensor) -> Tensor:
        return self.engine.sum(values.to(self.engine.device)).cpu() if self.engine else values
