"""The `tivgan` command. Each command imports torch only once its arguments are parsed, so `--help` is quick."""

import os
import signal
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from tivgan.base.errors import TivganError
from tivgan.base.machine import is_first_rank
from tivgan.cli.arguments import each_option_once
from tivgan.cli.display import complain, outlive_the_reader, show_log_messages

COMMANDS = {
    "prepare": "Turn raw videos and captions into shards.",
    "train": "Train a model, or resume a run.",
    "inspect": "Describe a run or a prepared dataset.",
    "sample": "Make videos from captions.",
    "serve": "Make videos as you type, on a local web page.",
    "evaluate": "Score a model against real clips, and write a report.",
    "compare": "Put several models in one table and one page.",
    "ablate": "Run the paper's ablations at equal training time.",
    "export": "Write a model as a folder that can be shared.",
}
_USAGE = "usage: tivgan COMMAND [--help]\n\n" + "\n".join(f"  {name:10}{text}" for name, text in COMMANDS.items())
_SECONDS_FOR_FIRST_RANK = 5


def main(arguments: Sequence[str] | None = None) -> None:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help"):
        print(_USAGE)
        return
    if command == "--version":
        print(import_module("importlib.metadata").version("tivgan"))
        return
    if command not in COMMANDS:
        _fail(f"There is no command {command!r}.\n{_USAGE}")
    outlive_the_reader()
    show_log_messages()
    try:
        import_module(f"tivgan.cli.{command}").main(each_option_once(rest))
    except TivganError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _fail(message: str) -> NoReturn:
    if not is_first_rank():
        # Most errors strike every rank. If this one does, the launcher ends us now and the user reads it once.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        time.sleep(_SECONDS_FOR_FIRST_RANK)
    complain(f"error: {message}")
    if os.environ.get("WORLD_SIZE", "1") != "1":
        os._exit(1)  # An orderly exit would wait for exchanges that the other ranks will never finish.
    sys.exit(1)
