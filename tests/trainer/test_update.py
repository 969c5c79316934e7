import copy

import pytest
import torch

from benchmarks import literal
from tivgan.base.precision import DTYPES
from tivgan.models.text.projection import TextProjection
from tivgan.models.weights import trained
from tivgan.shards.reading.loader import Batch
from tivgan.trainer.engines.adam import AdamLearner
from tivgan.trainer.engines.orthogonal import Rule
from tivgan.trainer.iteration.batching import share_of
from tivgan.trainer.iteration.inputs import CPU, micro_batches
from tivgan.trainer.iteration.update import Objective, update
from tivgan.trainer.settings.starting import new_settings


@pytest.fixture(autouse=True)
def in_fp64(monkeypatch):
    """In fp32, rounding can tip an activation over the ReLU's kink, which would call for a loose tolerance."""
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    monkeypatch.setitem(DTYPES, "fp32", torch.float64)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def descend(gradients, name, module):
    """A large plain step, so that G's gradients show whether they came through the updated discriminators."""
    with torch.no_grad():
        for key, parameter in trained(module).items():
            parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            gradients[f"{name}.{key}"] = parameter.grad
            parameter -= 0.05 * parameter.grad
            parameter.grad = None


class Recorder(AdamLearner):
    def __init__(self, name, module, gradients):
        super().__init__(module, Rule(1, 0, torch.float64), {})
        self.name, self.gradients = name, gradients

    def step(self):
        descend(self.gradients, self.name, self.module)
        return torch.zeros(())


@pytest.mark.parametrize("recipe", ["paper", "best", "varied"])
@pytest.mark.parametrize(
    ("frames", "pairing", "residual", "micro_batch", "has_wrong"),
    [
        (1, True, False, None, True),
        (2, True, True, None, True),
        (4, True, False, 2, True),
        (4, False, True, 1, True),
        (8, True, True, None, False),
    ],
)
def test_update_has_the_gradients_of_the_papers_iteration(
    recipe, frames, pairing, residual, micro_batch, has_wrong, resnet
):
    torch.manual_seed(0)
    sizes = {"width": 4, "max_width": 8, "hidden_size": 8, "noise_size": 2, "text_size": 4, "residual": residual}
    size = "48x32" if frames == 2 else 32
    parts = {"recipe": recipe}
    if recipe == "varied":
        parts = {"footage": "varied", "features": resnet, "feature_size": 48, "mirror": True, "late_start": 3}
        parts |= {"discriminator_narrowing": 2, "content_size": 4}
    spec, experiment = new_settings({**parts, "pairing": pairing, "precision": "fp32", "size": size, **sizes})
    generator, discriminators = spec.generator(), {"image": spec.image_discriminator(1 + pairing)}
    if spec.steady_scene:  # Its last layers start at zero, which would hide the gradients before them.
        for parameter in generator.frame_generator.motion.parameters():
            torch.nn.init.normal_(parameter, std=0.3)
    if frames > 1:
        discriminators["step_1"] = spec.step_discriminator(frames)
    pictures = torch.randint(256, (5, frames + 1, *spec.size.shape, 3), dtype=torch.uint8)
    vectors = torch.randn(2, 5, 6)
    batch = Batch(pictures[:, 1:], torch.randint(frames, (5,)), pictures[:, 0], *vectors, torch.full((5,), has_wrong))
    projection = TextProjection.fit(vectors[0], 4)
    known = projection(vectors.flatten(0, 1))

    def inputs(size):
        return micro_batches(batch, share_of(5, 1, 0, size), spec, projection, experiment, frames, frames, CPU)

    expected, found = {}, {}
    copies = copy.deepcopy((generator, discriminators))
    literal.iteration(*copies, *inputs(None), known, experiment, lambda *network: descend(expected, *network))
    learners = {name: Recorder(name, module, found) for name, module in discriminators.items()}
    objective = Objective(spec, experiment, known, {})
    update(Recorder("generator", generator, found), learners, inputs(micro_batch), objective)

    assert found.keys() == expected.keys()
    for name, gradient in expected.items():
        assert (found[name] - gradient).norm() <= 1e-9 * gradient.norm(), name
    assert all(p.grad is None for d in discriminators.values() for p in d.parameters()), "G's loss leaked into a D"
