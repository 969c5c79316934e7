"""Plots, as SVG."""

import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, groupby
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from tivgan.base.wording import printable
from tivgan.formats.scores import Scored, best_of

Row = Mapping[str, Any]

_MOST_POINTS = 600
_LONGEST_LABEL = 48


def loss(row: Row, prefix: str) -> float:
    """The sum of a metrics row's terms that start with `prefix`. NaN if it has none, or one that was not finite."""
    terms = [value for name, value in row.items() if name.startswith(prefix)]
    return float(np.sum(np.array(terms or [None], dtype=float)))


def loss_chart(panels: Mapping[str, Mapping[str, tuple[Sequence[Row], str]]], schedule: Sequence[int]) -> str:
    """A panel's curves are each the rows of a run and a prefix of losses. Dashed lines mark the step changes."""
    figure, all_axes = _panels(panels, height=3.2)
    for axes, curves in zip(all_axes, panels.values(), strict=True):
        for name, (rows, prefix) in curves.items():
            points = np.array([(row["iteration"], loss(row, prefix)) for row in rows]).reshape(-1, 2)
            means = [part.mean(0) for part in np.array_split(points, min(len(points), _MOST_POINTS) or 1) if len(part)]
            axes.plot(*np.reshape(means, (-1, 2)).T, label=name, linewidth=1)
        for step, start in enumerate(accumulate(schedule[:-1]), 1):
            if schedule[step] and start:
                axes.axvline(start, color="grey", linestyle="--", linewidth=0.8)
                top = axes.get_xaxis_transform()
                axes.annotate(f"step {step}", (start, 0.98), xycoords=top, size=7, rotation=90, ha="right", va="top")
        axes.set_xlabel("iteration")
        axes.margins(y=0.15)
        axes.legend(fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False)
    return _svg(figure)


def score_chart(runs: Mapping[str, Sequence[Scored]], names: Sequence[str]) -> str:
    """A panel for each score. A line joins only clips of one length, and a star marks each run's best."""
    figure, all_axes = _panels(names, height=5.5, rows=2)
    for axes, name in zip(all_axes, names, strict=True):
        for number, history in enumerate(runs.values()):
            colour, best = f"C{number}", best_of(history)
            for frames, group in groupby(history, lambda scored: scored.frames):
                points = [(scored.iteration, _value(scored, "scores", name)) for scored in group]
                longest = frames == history[-1].frames
                axes.plot(*zip(*points, strict=True), ".-", color=colour, alpha=1 if longest else 0.45)
                if not longest:
                    axes.annotate(f"{frames}f", points[-1], (3, 3), textcoords="offset points", size=7, color=colour)
            if best:
                axes.plot(best.iteration, _value(best, "scores", name), "*", color=colour, markersize=11)
                axes.axhline(_value(best, "floors", name), color="grey", linestyle="--", linewidth=0.8)
        axes.set_xlabel("iteration")
        axes.margins(0.08, 0.12)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if len(runs) > 1:
        lines = [Line2D([], [], color=f"C{number}") for number in range(len(runs))]
        figure.legend(lines, list(map(_literal, runs)), loc="outside lower center", ncols=3, fontsize=8, frameon=False)
    return _svg(figure)


def variant_chart(
    panels: Mapping[str, Mapping[str, Sequence[float]]], floors: Mapping[str, float | None], rows: int = 1
) -> str:
    """A bar for each variant's mean, a dot for each seed, and a dashed line for real clips."""
    height = rows * (1 + 0.3 * max(map(len, panels.values())))
    figure, all_axes = _panels(panels, height, rows, sharey=True)
    for axes, (name, variants) in zip(all_axes, panels.items(), strict=True):
        if (floor := floors[name]) is not None:
            axes.axvline(floor, color="grey", linestyle="--", linewidth=0.8)
        means = [float(np.mean(values)) if values else np.nan for values in variants.values()]
        axes.barh(range(len(means)), means, color="#a9c7e8", tick_label=list(map(_literal, variants)))
        for row, values in enumerate(variants.values()):
            axes.plot(values, [row] * len(values), "k.")
    all_axes[0].invert_yaxis()
    return _svg(figure)


def _value(scored: Scored, part: str, name: str) -> float:
    value = scored.facts[part].get(name)
    return np.nan if value is None else value


def _literal(name: str) -> str:
    """Between two dollar signs, matplotlib would read a run's name as a formula."""
    return printable(name if len(name) <= _LONGEST_LABEL else f"...{name[-_LONGEST_LABEL:]}").replace("$", r"\$")


def _panels(titles: Iterable[str], height: float, rows: int = 1, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    titles = list(titles)
    figure = Figure((10, height), layout="constrained")
    all_axes = list(figure.subplots(rows, len(titles) // rows, squeeze=False, sharey=sharey).flat)
    for axes, title in zip(all_axes, titles, strict=True):
        axes.set_title(title, size=10)
    return figure, all_axes


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tivgan"}):
        figure.savefig(text, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    return text.getvalue()
