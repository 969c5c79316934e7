"""`tivgan export`."""

from collections.abc import Sequence
from pathlib import Path

import tyro

from tivgan.cli.display import say


def export(run: Path, /, *, out: Path, best: bool = False, onnx: bool = False) -> None:
    """Write a model as a folder that can be shared, or uploaded to the Hugging Face hub.

    Args:
        run: A run's folder, or one checkpoint.
        out: A new folder.
        best: Take the run's best checkpoint, and not its newest.
        onnx: Add model.onnx, which runs with onnxruntime and numpy alone.
    """
    from tivgan.formats.run_folder import run_holding
    from tivgan.formats.scores import best_checkpoint, scores_of
    from tivgan.inference.export import export_model
    from tivgan.inference.saved_model import load_model

    model = load_model(best_checkpoint(run) if best else run, "cpu")
    scores = scores_of(run_holding(run), model.header.iteration, model.sha256())
    export_model(model, scores.facts if scores else None, out, onnx)
    say(f"Wrote {out}, from iteration {model.header.iteration}. It lists {len(model.text.captions)} training captions.")
    if scores is None:
        say("Its model card has no scores. For those, run `tivgan evaluate` before exporting.")


def main(arguments: Sequence[str]) -> None:
    tyro.cli(export, prog="tivgan export", args=arguments, config=(tyro.conf.FlagCreatePairsOff,))
