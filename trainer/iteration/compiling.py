"""One step's update with its networks under `torch.compile`, once that has matched an eager update."""

import logging
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tivgan.base.errors import first_line
from tivgan.models.discriminator import Discriminator
from tivgan.models.feature_heads import WithFeatures
from tivgan.models.frames import FrameGenerator
from tivgan.models.resnet import ResNet
from tivgan.trainer.engines.interface import ADAM_BETAS, Engine, Learner
from tivgan.trainer.iteration.capture import Update
from tivgan.trainer.iteration.inputs import MicroBatch
from tivgan.trainer.iteration.proof import TOLERANCE
from tivgan.trainer.iteration.snapshot import Snapshot
from tivgan.trainer.iteration.update import Outcome

log = logging.getLogger(__name__)

BACKEND = "inductor"
_NETWORKS = (FrameGenerator, Discriminator, WithFeatures, ResNet)
_MOST_SHAPES = 256  # For one network, over all steps and micro-batches.


class CompiledUpdate:
    """Stands in for `update`. The compiled result of the check is kept, so that a resumed run has the same bits."""

    def __init__(self, update: Update, learners: Sequence[Learner[Any]], engine: Engine, precision: str) -> None:
        self._update, self._learners, self._engine, self._tolerance = update, learners, engine, TOLERANCE[precision]
        parts = (part for learner in learners for part in learner.module.modules() if isinstance(part, _NETWORKS))
        self._forwards: dict[nn.Module, Any] = {
            part: torch.compile(part.forward, dynamic=False, backend=BACKEND) for part in parts
        }
        self._chosen: Update = self._check

    def __call__(self, batches: Sequence[MicroBatch]) -> Outcome:
        return self._chosen(batches)

    def _check(self, batches: Sequence[MicroBatch]) -> Outcome:
        log.info("Compiling this step's networks.")
        before, moments = Snapshot(self._learners), self._first_moments()

        def gradients() -> list[Tensor]:
            """Each network's in the latest update, up to a factor."""
            return [new - ADAM_BETAS[0] * old for new, old in zip(self._first_moments(), moments, strict=True)]

        self._update(batches)
        expected, outcome, reason = gradients(), None, "its gradients differ from an eager update's"
        before.restore()
        try:
            outcome = self._compiled(batches)
        except Exception as error:  # Of any kind, from generated code too. The same update has just run eagerly.
            reason = first_line(error)
        pairs = zip(gradients(), expected, strict=True)
        alike = all((found - wanted).norm() <= self._tolerance * wanted.norm() for found, wanted in pairs)
        if self._engine.anyone(outcome is None or not alike) or outcome is None:
            log.warning("This step runs without torch.compile: %s", reason)
            before.restore()
            self._chosen = self._update
            return self._update(batches)
        self._chosen = self._compiled
        return outcome

    def _compiled(self, batches: Sequence[MicroBatch]) -> Outcome:
        """Only for this long, so that a copy or a sample of a network is never compiled."""
        for part, forward in self._forwards.items():
            part.forward = forward
        try:
            with torch._dynamo.config.patch(recompile_limit=_MOST_SHAPES):
                return self._update(batches)
        finally:
            for part in self._forwards:
                del part.forward

    def _first_moments(self) -> list[Tensor]:
        states = (learner.adam_state() for learner in self._learners)
        return [torch.cat([state[key].flatten() for key in state if key.endswith(".exp_avg")]) for state in states]
