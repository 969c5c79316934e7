"""`tivgan inspect`."""

import json as json_module
from collections.abc import Sequence
from pathlib import Path

import tyro

from tivgan.base.errors import ConfigError
from tivgan.cli.display import say


def inspect(path: str, /, *, best: bool = False, json: bool = False, verify: bool = False) -> None:
    """Describe a run, also while it trains on another machine, or a checkpoint or a prepared dataset.

    Args:
        path: A run's folder, one checkpoint, or a dataset's folder or URL.
        best: Describe the run's best checkpoint.
        json: Print one JSON object, with nothing left out.
        verify: Read every byte, and check it against its checksum.
    """
    from tivgan.formats.run_folder import RunFolder
    from tivgan.formats.scores import best_checkpoint

    local = best_checkpoint(Path(path)) if best else Path(path)
    run = RunFolder(local)
    if (local / "model.safetensors").is_file():
        raise ConfigError(f"{path} is an export. Its README.md describes it.")
    if local.is_file() or run.checkpoint_folder.is_dir() or run.settings.exists():
        facts, text = _run(local, verify)
    elif "://" in path or local.is_dir():
        facts, text = _dataset(path, verify)
    else:
        raise ConfigError(f"{path} does not exist. Name a run, a checkpoint or a prepared dataset.")
    if json:
        print(json_module.dumps(facts, indent=1))
    else:
        say(text + "\nEvery byte matches its checksum." * verify)


def _run(path: Path, verify: bool) -> tuple[object, str]:
    from tivgan.cli.run_report import describe_run
    from tivgan.formats.run_folder import RunFolder

    if verify:
        from tivgan.formats.checkpoint import read_checkpoint

        for file in [path] if path.is_file() else RunFolder(path).checkpoints().values():
            read_checkpoint(file)
    return describe_run(path)


def _dataset(location: str, verify: bool) -> tuple[object, str]:
    from tivgan.cli.data_report import dataset_facts, describe_dataset
    from tivgan.shards.reading.dataset import Dataset

    dataset = Dataset(location)
    if verify:
        dataset.verify()
    return dataset_facts(dataset), describe_dataset(dataset)


def main(arguments: Sequence[str]) -> None:
    tyro.cli(inspect, prog="tivgan inspect", args=arguments, config=(tyro.conf.FlagCreatePairsOff,))
