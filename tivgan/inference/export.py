"""A folder to share: the generator, what it knows of text, and a model card. See docs/formats.md."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from tivgan.base.errors import ConfigError
from tivgan.formats.checkpoint import Checkpoint
from tivgan.formats.export import ENCODER, write_export
from tivgan.formats.header import Header
from tivgan.inference.media import write_videos
from tivgan.inference.model_card import model_card
from tivgan.inference.onnx_graph import ONNX, require_exporter, write_onnx
from tivgan.inference.renderer import Renderer
from tivgan.inference.saved_model import SavedModel

_SAMPLES = 8
_MODEL_FILES = (".onnx", ".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".pkl", ".h5", ".zip", ".tar", ".gz", ".json")
_ENCODER_FILES = (".json", ".txt", ".model", ".safetensors")


def export_model(model: SavedModel, scores: dict[str, Any] | None, out: Path, onnx: bool = False) -> None:
    """`out` appears whole or not at all, and nothing that is there is replaced."""
    if out.suffix.lower() in _MODEL_FILES:
        raise ConfigError(
            f"An export is a folder, and {out} is named like a file. "
            f"Pass --out {out.with_suffix('')}; with --onnx, it also holds {ONNX}."
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ConfigError(f"{out} already exists. Choose a new --out, or delete it.")
    if onnx:
        require_exporter()
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        folder, header = Path(scratch, "model"), _without_paths(model.header)
        write_export(folder, Checkpoint(header, model.tensors()))
        if header.data.encoder.name == ENCODER:
            _copy_encoder(Path(str(model.header.data.encoder.name)), folder / ENCODER)
        if onnx:
            write_onnx(model, folder / ONNX)
        rows = model.text.first_rows(_SAMPLES)
        clips = Renderer(model)(model.text.projected[rows], 0, header.frames)
        write_videos(clips, folder / "sample.gif", header.fps)
        card = model_card(header, [header.captions[row] for row in rows], scores)
        (folder / "README.md").write_text(card, encoding="utf-8")
        folder.replace(out)


def _without_paths(header: Header) -> Header:
    """Folders and URLs name their owner, and can hold credentials. Only their last part is shared."""

    def last_part(location: str) -> str:
        return re.sub(r"^\w+://[^/]*|[?#].*", "", location).rstrip("/").rpartition("/")[2] or "data"

    encoder = header.data.encoder
    if encoder.name and not encoder.revision and Path(encoder.name).is_absolute():
        header = header.with_encoder_at(ENCODER)
    datasets = [
        dataset.model_copy(update={"location": dataset.location and last_part(dataset.location)})
        for dataset in header.data.datasets
    ]
    config = header.config | {"init_from": header.config["init_from"] and "another run"}
    data = header.data.model_copy(update={"datasets": datasets})
    model, features = header.model, header.model.options["features"]
    if features and Path(features).is_absolute():
        model = model.model_copy(update={"options": model.options | {"features": last_part(features)}})
    return header.model_copy(update={"model": model, "data": data, "config": config, "launch": {}})


def _copy_encoder(source: Path, target: Path) -> None:
    """An encoder that has no name on the hub travels with the model."""
    target.mkdir()
    for path in source.iterdir():
        if path.suffix in _ENCODER_FILES:
            shutil.copyfile(path, target / path.name)
