"""`tivgan compare`."""

import json as json_module
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import tyro

from tivgan.base.errors import ConfigError
from tivgan.base.machine import is_first_rank
from tivgan.base.wording import table
from tivgan.cli.display import say, send_messages_to_stderr
from tivgan.evaluation.options import Options


def compare(
    runs: tuple[str, ...],
    /,
    *,
    out: Path = Path("comparison"),
    options: Annotated[Options, tyro.conf.arg(name="")],
    data: tuple[str, ...] = (),
    best: bool = False,
    json: bool = False,
) -> None:
    """Score several models against the same real clips, and put them in one table and one page.

    Args:
        runs: Two or more runs, checkpoints, exports, or models on the Hugging Face hub.
        out: A folder for the page, the table as CSV, and the plots.
        data: The prepared clips to compare with. Left out, the models' own data, which must be the same.
        best: Take each run's best checkpoint, and not its newest.
        json: Print one JSON object, with what `evaluate --json` prints of each model.
    """
    if len(runs) < 2 or len(set(runs)) < len(runs):
        raise ConfigError("Name two or more models, each once. For one alone, use `tivgan evaluate`.")
    if json:
        send_messages_to_stderr()
    from tivgan.cli.scoring import scoring
    from tivgan.evaluation.comparison import compare
    from tivgan.evaluation.report.comparison import PAGE, notes, require_free, table_rows, write_comparison

    require_free(out)
    with scoring(best, quiet=json) as (team, load):
        result = compare({run: load(run) for run in runs}, data, options, team)
    if result is None:
        return
    if json:
        print(json_module.dumps({entry.name: entry.facts for entry in result.entries}, indent=1), flush=True)
    else:
        say("\n".join([table(table_rows(result.entries)), "", *notes(result.entries)]))
    write_comparison(out, result)
    if not json:
        say(f"The page is {out / PAGE}, with the table and the plots beside it.")


def main(arguments: Sequence[str]) -> None:
    config = (tyro.conf.DisallowNone, tyro.conf.FlagCreatePairsOff)
    tyro.cli(compare, prog="tivgan compare", args=arguments, config=config, console_outputs=is_first_rank())
