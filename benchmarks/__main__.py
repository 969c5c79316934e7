"""`python -m benchmarks NAME [--json]`: ours against a baseline, in turns within one run."""

import json
import sys
from importlib import import_module

import tyro

from benchmarks.race import as_table

NAMES = ("train", "gru", "loader", "sample", "checkpoint", "prepare", "scaling", "commands")


def main(arguments: list[str]) -> None:
    name, *options = [argument for argument in arguments if argument != "--json"] or [""]
    if name not in NAMES:
        print(f"usage: python -m benchmarks {{{','.join(NAMES)}}} [--json] [--help]")
        sys.exit(0 if name in ("-h", "--help") else 2)
    rows = tyro.cli(import_module(f"benchmarks.{name}").run, prog=f"python -m benchmarks {name}", args=options)
    print(json.dumps(rows, indent=1) if "--json" in arguments else as_table(rows))


if __name__ == "__main__":
    main(sys.argv[1:])
