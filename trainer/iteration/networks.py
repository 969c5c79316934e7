"""The networks under training: how they start, how the step discriminator is replaced, and their tensors."""

import copy
import gc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tivgan.base.precision import DTYPES
from tivgan.base.randomness import Purpose
from tivgan.formats.checkpoint import ADAM, AVERAGE, GENERATOR
from tivgan.formats.tensors import under, within
from tivgan.models.generator import VideoGenerator
from tivgan.models.spec import ModelSpec
from tivgan.models.weights import FROZEN, load_weights, trained, weights_of
from tivgan.trainer.engines.interface import Engine, Learner
from tivgan.trainer.engines.orthogonal import Rule
from tivgan.trainer.iteration.seeding import seeded
from tivgan.trainer.progress import IMAGE, Progress
from tivgan.trainer.settings.config import Experiment


class Origin(NamedTuple):
    """What networks start from. With no tensors, from the seed."""

    tensors: dict[str, Tensor]
    step: int = 0  # Whose discriminator is taken from them.
    borrowed: bool = False  # From another run, whose discriminators may have a head more or less.


class Networks:
    def __init__(self, spec: ModelSpec, experiment: Experiment, engine: Engine, origin: Origin) -> None:
        self._spec, self._experiment, self._engine = spec, experiment, engine
        builders = {IMAGE: partial(spec.image_discriminator, image_frames(experiment))}
        if origin.step:
            builders[f"step_{origin.step}"] = partial(spec.step_discriminator, 1 << origin.step)
        with seeded(experiment.seed, Purpose.WEIGHTS, 0):
            generator = _built(GENERATOR, spec.generator, origin)
            discriminators = {name: _built(name, build, origin) for name, build in builders.items()}

        self._average = None
        if experiment.average_decay:
            shared = {id(parameter): parameter for parameter in generator.parameters() if not parameter.requires_grad}
            self._average = copy.deepcopy(generator, shared)
            if saved_average := within(origin.tensors, AVERAGE):
                load_weights(self._average, saved_average)
            self._average.to(engine.device)
        self.generator = self._attach(GENERATOR, generator, origin)
        self.discriminators = {name: self._attach(name, module, origin) for name, module in discriminators.items()}

    @property
    def sampled(self) -> VideoGenerator:
        """The generator that users get."""
        return self._average or self.generator.module

    def enter(self, progress: Progress) -> None:
        """Hold the discriminators that `progress` lists: grow the step's own from the last, and drop that one."""
        if tuple(self.discriminators) == progress.discriminators:
            return
        *_, last = self.discriminators
        with seeded(self._experiment.seed, Purpose.WEIGHTS, progress.step):
            # One that reads changes can take nothing over from one that reads pictures.
            unlike = last == IMAGE and (self._spec.step_frames or self._spec.features)
            if self._experiment.grow and not unlike:
                grown = self._spec.grow(self.discriminators[last].module, progress.frames)
            else:
                grown = self._spec.step_discriminator(progress.frames)
        if last != IMAGE:
            self.discriminators.pop(last).release()
            gc.collect()  # Hooks tie a backend's objects into cycles, and the longer clips need the memory now.
        name = progress.discriminators[1]
        self.discriminators[name] = self._attach(name, grown, Origin({}))

    @torch.no_grad()
    def update_average(self, iteration: int) -> None:
        if self._average is None:
            return
        # A young average forgets faster, so that it soon stops being mostly the first weights.
        age = self._experiment.average_age + iteration
        decay = min(self._experiment.average_decay, age / (age + 9))
        torch._foreach_lerp_(list(trained(self._average).values()), list(self.generator.parameters.values()), 1 - decay)
        for kept, latest in zip(self._average.buffers(), self.generator.module.buffers(), strict=True):
            kept.copy_(latest)

    def tensors(self) -> dict[str, Tensor]:
        """Live tensors, not copies. Every rank must call this together."""
        tensors = {} if self._average is None else under(AVERAGE, weights_of(self._average))
        for name, learner in self.learners().items():
            tensors |= under(name, weights_of(learner.module)) | under(f"{ADAM}.{name}", learner.adam_state())
        return tensors

    def checksums(self) -> Tensor:
        """One for each trained parameter: the sum of its bit patterns, which no processor rounds."""
        parameters = [parameter for learner in self.learners().values() for parameter in learner.parameters.values()]
        return torch.stack([parameter.detach().view(torch.int32).sum(dtype=torch.int64) for parameter in parameters])

    def release(self) -> None:
        for learner in self.learners().values():
            learner.release()
        gc.collect()

    def learners(self) -> dict[str, Learner[Any]]:
        return {GENERATOR: self.generator, **self.discriminators}

    def _attach[Module: nn.Module](self, name: str, module: Module, origin: Origin) -> Learner[Module]:
        return self._engine.attach(module, rule_of(name, self._experiment), within(origin.tensors, f"{ADAM}.{name}"))


def image_frames(experiment: Experiment) -> int:
    """How many the image discriminator reads."""
    return 2 if experiment.pairing else 1


def rule_of(network: str, experiment: Experiment) -> Rule:
    rate = experiment.generator_lr if network == GENERATOR else experiment.discriminator_lr
    return Rule(rate, experiment.orthogonal_gain, DTYPES[experiment.precision])


def _built[Module: nn.Module](name: str, build: Callable[[], Module], origin: Origin) -> Module:
    """On the CPU, so that it is the same on every rank and device."""
    module, saved = build(), within(origin.tensors, name)
    if origin.borrowed:
        load_weights(module, {key: saved.get(key, new) for key, new in weights_of(module).items()})
    elif origin.tensors:
        load_weights(module, saved)
    elif FROZEN in (weights := weights_of(module)):
        load_weights(build(), weights)  # Frozen parts that differ from build to build must fail now, not at a resume.
    return module
