"""`tivgan evaluate`."""

import json as json_module
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import tyro

from tivgan.base.errors import ConfigError
from tivgan.base.machine import is_first_rank
from tivgan.base.wording import table
from tivgan.cli.display import say, send_messages_to_stderr
from tivgan.evaluation.options import Options


def evaluate(
    run: str,
    /,
    *,
    options: Annotated[Options, tyro.conf.arg(name="")],
    data: tuple[str, ...] = (),
    best: bool = False,
    report: Path | None = None,
    json: bool = False,
) -> None:
    """Score a model against real clips, and write a report.

    Args:
        run: A run's folder, one checkpoint, an export, or a model on the Hugging Face hub.
        data: The prepared clips to compare with. Left out, its own data: the held-out and the training part.
        best: Take the run's best checkpoint, and not its newest.
        report: The HTML file to write. Left out, report.html in a run's folder, and none for any other model.
        json: Print one JSON object: scores, floors, spreads, verdict and protocol.
    """
    if report and (report.suffix.lower() not in (".html", ".htm") or report.is_dir()):
        raise ConfigError(f"--report must name an .html file, not {report}.")
    if json:
        send_messages_to_stderr()
    from tivgan.cli.scoring import scoring
    from tivgan.evaluation.evaluator import evaluate_model
    from tivgan.evaluation.report.html import require_replaceable
    from tivgan.evaluation.saved import find_data, is_writable_run, keep_if_in_a_run
    from tivgan.formats.run_folder import run_holding

    folder = run_holding(Path(run))
    if is_writable_run(folder) and folder.path == Path(run) and not options.quick:
        report = report or folder.report
    if report:
        require_replaceable(report)
    with scoring(best, quiet=json) as (team, load):
        model = load(run)
        found = find_data(model, Path(run), data, team)
        result = evaluate_model(model, found, options, team)
    if result is None:
        return
    if json:
        print(json_module.dumps(result.facts, indent=1), flush=True)
    else:
        say(_describe(result.facts))
    keep_if_in_a_run(folder, result.facts)
    if report:
        from tivgan.evaluation.report.page import write_report

        write_report(report, folder.path.resolve().name, model, found, result, folder)
        if not json:
            say(f"The report is {report}.")


def _describe(facts: dict[str, Any]) -> str:
    from tivgan.evaluation.report.words import next_steps, notes, overlap_lines, score_rows

    verdict = [f"{f'{name}?':14}{line['answer']:14}{line['because']}" for name, line in facts["verdict"].items()]
    advice = [f"Next: {step}" for step in next_steps(facts)]
    parts = (verdict + advice, overlap_lines(facts), [table(score_rows(facts))], notes(facts))
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def main(arguments: Sequence[str]) -> None:
    config = (tyro.conf.DisallowNone, tyro.conf.FlagCreatePairsOff)
    tyro.cli(evaluate, prog="tivgan evaluate", args=arguments, config=config, console_outputs=is_first_rank())
