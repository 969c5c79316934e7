"""An ablation's table and plots."""

import json
import statistics
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from tivgan.base.files import write_atomically
from tivgan.base.wording import shown
from tivgan.evaluation.ablation.runner import Ablation
from tivgan.evaluation.ablation.variants import FULL
from tivgan.evaluation.report.charts import Row, loss, loss_chart, variant_chart
from tivgan.formats.scores import protocol_name
from tivgan.trainer.storage.metrics import read_rows

_SCORES = ("video_kernel_distance", "frame_kernel_distance", "caption_accuracy", "diversity")
_ROWS_AT_A_CHANGE = 5


def write_results(ablation: Ablation, variants: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    """Writes results.json, results.md and the plots, and returns the table. Every run must have its scores."""
    folder, seeds = ablation.folder, ablation.seeds
    rows = {name: [read_rows(ablation.run_folder(name, seed).metrics) for seed in seeds] for name in variants}
    results: dict[str, dict[str, list[float]]] = {name: {} for name in variants}
    for name, changes in variants.items():
        for seed, metrics in zip(seeds, rows[name], strict=True):
            facts = ablation.scores(name, changes, seed)
            assert facts is not None
            for key, value in (facts["scores"] | {"loss_jump": _loss_jump(metrics)}).items():
                results[name].setdefault(key, []).extend([] if value is None else [value])
    columns = (*_SCORES, "loss_jump")
    table = [["variant", "iterations", *columns]]
    for name, changes in variants.items():
        table.append([name, " ".join(map(str, changes["iterations"])), *(_summary(results[name][c]) for c in columns)])
    assert facts is not None
    table.append(["real clips", "", *(shown(facts["floors"][score]) for score in _SCORES), ""])

    lines = [f"| {' | '.join(cells)} |" for cells in (table[0], ["---"] * len(table[0]), *table[1:])]
    note = f"Mean ± standard deviation over the seeds {', '.join(map(str, seeds))}, at equal training time."
    note += f"\nScored by {protocol_name(facts)}."
    write_atomically(folder / "results.md", "\n".join([*lines, "", note, ""]))
    content = {"seeds": list(seeds), "variants": variants, "results": results}
    write_atomically(folder / "results.json", json.dumps(content, indent=1) + "\n")
    panels = {score: {name: results[name][score] for name in variants} for score in _SCORES}
    write_atomically(folder / "scores.svg", variant_chart(panels, facts["floors"]))
    if "no-grow" in variants:
        curves = {name: (rows[name][0], "d_step") for name in (FULL, "no-grow")}
        chart = loss_chart({f"Loss of the step discriminator, seed {seeds[0]}": curves}, variants[FULL]["iterations"])
        write_atomically(folder / "growth.svg", chart)
    return table


def _loss_jump(rows: Sequence[Row]) -> float | None:
    """How much the step discriminator's loss rises, on average, when it is replaced."""
    by_step: dict[int, list[float]] = {}
    for row in (row for row in rows if row["step"] and not row["skipped"]):
        by_step.setdefault(row["step"], []).append(loss(row, "d_step"))
    jumps = [
        statistics.mean(after[:_ROWS_AT_A_CHANGE]) - statistics.mean(before[-_ROWS_AT_A_CHANGE:])
        for before, after in pairwise(by_step.values())
    ]
    return statistics.mean(jumps) if jumps else None


def _summary(values: Sequence[float]) -> str:
    mean = shown(statistics.mean(values) if values else None)
    return f"{mean} ± {shown(statistics.stdev(values))}" if len(values) > 1 else mean
