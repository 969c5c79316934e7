"""A device proves itself before it trains: one update of a narrow model there must equal the CPU's.

A faulty kernel raises no error. It gives a wrong gradient, and the run trains on for days.
"""

import logging

import torch
from torch import Tensor, nn

from tivgan.base.errors import TrainingError
from tivgan.base.randomness import Purpose
from tivgan.formats.checkpoint import GENERATOR
from tivgan.models.spec import ModelSpec
from tivgan.models.text.projection import TextProjection
from tivgan.shards.reading.loader import Batch
from tivgan.trainer.engines.adam import AdamLearner
from tivgan.trainer.engines.orthogonal import Rule
from tivgan.trainer.iteration.batching import share_of
from tivgan.trainer.iteration.inputs import CPU, micro_batches
from tivgan.trainer.iteration.networks import image_frames, rule_of
from tivgan.trainer.iteration.seeding import seeded
from tivgan.trainer.iteration.update import Objective, update
from tivgan.trainer.progress import IMAGE
from tivgan.trainer.settings.config import Experiment

log = logging.getLogger(__name__)

TRUSTED = ("cpu",)  # The kinds of device that need no proof.

_CLIPS, _FRAMES, _WIDTH = 4, 4, 8
_RATE = 1e-3  # Large enough that a step stands clear of the weights' rounding.
# The most by which a result may differ, as a share of its size. See docs/gpus.md for what rounding gives.
TOLERANCE = {"fp32": 0.05, "bf16": 0.7}
_SMALL = {"fp32": 0.01, "bf16": 0.5}  # A result is held to at least this share of the network's typical size.

Results = dict[tuple[str, str, str], Tensor]  # By "gradient" or "step", network and parameter.


def prove(device: torch.device, spec: ModelSpec, experiment: Experiment) -> None:
    """In fp32, which shows small faults, and then in the run's own precision, which has other kernels."""
    narrow = spec.model_copy(update={"width": min(spec.width, _WIDTH), "max_width": min(spec.max_width, 2 * _WIDTH)})
    with seeded(0, Purpose.USER_CODE, 0):
        state = torch.get_rng_state()
        expected = one_update(CPU, narrow, experiment.model_copy(update={"precision": "fp32"}))
        draws_at_random = not torch.equal(state, torch.get_rng_state())
    if draws_at_random:  # As dropout does. Each device has random numbers of its own.
        log.warning("%s draws random numbers, so %s is proved with the built-in networks.", type(spec).__name__, device)
        prove(device, ModelSpec(**{name: getattr(spec, name) for name in ModelSpec.model_fields}), experiment)
        return
    for precision in dict.fromkeys(("fp32", experiment.precision)):
        found = one_update(device, narrow, experiment.model_copy(update={"precision": precision}), expected)
        errors = differences(found, expected, precision)
        (what, network, parameter), worst = max(errors.items(), key=lambda item: item[1])
        if worst > TOLERANCE[precision]:
            raise TrainingError(
                f"{device} computes a wrong result, so nothing was trained. In one update in {precision}, the {what} "
                f"of {network}.{parameter} differs from the CPU's by {worst:.0%}. Try another version of torch "
                f"than {torch.__version__}{', or --precision fp32' * (precision != 'fp32')}, or another device."
            )


def differences(found: Results, expected: Results, precision: str) -> dict[tuple[str, str, str], float]:
    """As shares of the expected size. A gradient whose terms nearly cancel is all rounding, hence the least size."""

    def size(values: Tensor) -> float:
        return float(values.square().mean().sqrt().nan_to_num(torch.inf))

    sizes = {key: size(values) for key, values in expected.items()}
    errors = {}
    for key, own in sizes.items():
        typical = float(torch.tensor([value for other, value in sizes.items() if other[:2] == key[:2]]).median())
        errors[key] = size(found[key].cpu() - expected[key]) / max(own, _SMALL[precision] * typical, 1e-30)
    return errors


def one_update(
    device: torch.device,
    spec: ModelSpec,
    experiment: Experiment,
    expected: Results | None = None,
) -> Results:
    """Every gradient and every step of an iteration with both discriminators, on made-up clips."""
    experiment = experiment.model_copy(update={"seed": 0, "generator_lr": _RATE, "discriminator_lr": _RATE})
    with seeded(0, Purpose.WEIGHTS, 0):
        modules = {
            GENERATOR: spec.generator(),
            IMAGE: spec.image_discriminator(image_frames(experiment)),
            "step": spec.step_discriminator(_FRAMES),
        }
        pictures = torch.randint(256, (_CLIPS, _FRAMES + 1, *spec.size.shape, 3), dtype=torch.uint8)
        vectors = torch.randn(2, _CLIPS, spec.text_size)
    frame, has_wrong = torch.arange(_CLIPS) % _FRAMES, torch.ones(_CLIPS, dtype=torch.bool)
    batch = Batch(pictures[:, 1:], frame, pictures[:, 0], vectors[0], vectors[1], has_wrong)
    unchanged = TextProjection(torch.zeros(spec.text_size), torch.eye(spec.text_size))
    [inputs] = micro_batches(batch, share_of(_CLIPS, 1, 0, None), spec, unchanged, experiment, 0, _FRAMES, device)
    inputs = inputs._replace(shift=(experiment.jitter, -experiment.jitter))

    results: Results = {}
    learners = {
        name: _Witness(name, module.to(device), rule_of(name, experiment), results, expected)
        for name, module in modules.items()
    }
    objective = Objective(spec, experiment, vectors.flatten(0, 1).to(device), {})
    update(learners.pop(GENERATOR), learners, [inputs], objective)
    return results


class _Witness(AdamLearner[nn.Module]):
    """Notes each gradient, and then steps by the expected one: Adam's first step would magnify mere rounding."""

    def __init__(self, name: str, module: nn.Module, rule: Rule, results: Results, expected: Results | None) -> None:
        super().__init__(module, rule, {})
        self._name, self._results, self._expected = name, results, expected

    def step(self) -> Tensor:
        before = {name: parameter.detach().clone() for name, parameter in self.parameters.items()}
        for name, parameter in self.parameters.items():
            if parameter.grad is not None:
                self._results["gradient", self._name, name] = parameter.grad.clone()
                if self._expected:
                    parameter.grad.copy_(self._expected["gradient", self._name, name])
        skipped = super().step()
        for name, parameter in self.parameters.items():
            self._results["step", self._name, name] = parameter.detach() - before[name]
        return skipped
