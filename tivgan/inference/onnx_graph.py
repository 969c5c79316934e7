"""A generator as one ONNX file, for any batch and any length. See docs/sharing.md."""

import copy
import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from tivgan.base.errors import ConfigError, first_line
from tivgan.base.randomness import Purpose, uniform
from tivgan.inference.renderer import as_bytes
from tivgan.inference.saved_model import SavedModel
from tivgan.models.generator import Noise

ONNX = "model.onnx"
_INPUTS = ("caption", "scene", "motion")


class _Graph(nn.Module):
    texts: Tensor

    def __init__(self, model: SavedModel) -> None:
        super().__init__()
        self.generator = copy.deepcopy(model.generator).cpu()
        self.register_buffer("texts", model.text.projected)

    def forward(self, caption: Tensor, scene: Tensor, motion: Tensor) -> Tensor:
        latents = self.generator.latents(self.texts[caption], Noise(scene, motion))
        frames = as_bytes(self.generator.frame_generator(latents.flatten(0, 1)))
        return frames.reshape(*latents.shape[:2], *frames.shape[1:])


def require_exporter() -> None:
    if not (find_spec("onnxscript") and find_spec("onnxruntime")):
        raise ConfigError("--onnx needs two more packages. Install them with `pip install onnxscript onnxruntime`.")


def write_onnx(model: SavedModel, path: Path) -> None:
    graph, batch, time = _Graph(model).eval(), torch.export.Dim("batch"), torch.export.Dim("time")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It lists the torchvision operators that it lacks.
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                graph,
                _inputs(model, batch=2, frames=3),
                input_names=_INPUTS,
                output_names=["video"],
                dynamic_shapes=({0: batch}, {0: batch}, {0: batch, 1: time}),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ConfigError(
            f"This generator cannot be written as ONNX: {first_line(error.__cause__ or error)}"
        ) from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.model.metadata_props.update(captions=json.dumps(model.text.captions), fps=str(model.header.fps))
    program.save(path, external_data=False)
    _require_same_frames(graph, path, _inputs(model, batch=3, frames=5))


def _inputs(model: SavedModel, batch: int, frames: int) -> tuple[Tensor, ...]:
    draws = uniform(0, Purpose.SAMPLING, 0, range(batch), model.spec.noise_draws(frames))
    noise = model.spec.noise(draws, torch.device("cpu"))
    return torch.tensor(model.text.first_rows(batch)), *(part.contiguous() for part in noise)


@torch.no_grad()
def _require_same_frames(graph: _Graph, path: Path, inputs: tuple[Tensor, ...]) -> None:
    """The exporter can translate an operator wrongly, and say nothing."""
    from onnxruntime import InferenceSession

    session = InferenceSession(path, providers=["CPUExecutionProvider"])
    [drawn] = session.run(None, {name: value.numpy() for name, value in zip(_INPUTS, inputs, strict=True)})
    if (most := int((torch.from_numpy(drawn).int() - graph(*inputs)).abs().max())) > 1:
        raise ConfigError(
            f"As ONNX this generator draws other frames, by up to {most} grey levels, so nothing was exported. "
            "Try other versions of torch and onnxscript."
        )
