"""What `tivgan compare` writes: one page, and its table and plots as files of their own."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tivgan.base.errors import ConfigError
from tivgan.base.files import foreign_entries, write_atomically
from tivgan.base.wording import as_text_cell, printable, shown
from tivgan.evaluation.comparison import Comparison, Entry
from tivgan.evaluation.report.charts import score_chart, variant_chart
from tivgan.evaluation.report.html import is_our_page, svg_uri, write_page
from tivgan.evaluation.report.samples import sample_rows
from tivgan.evaluation.report.words import HEADLINES, overlap_lines
from tivgan.evaluation.scores.summary import MEANINGS
from tivgan.formats.run_folder import run_holding
from tivgan.formats.scores import Scored, histories, kept_scores, protocol_name

PAGE = "comparison.html"
_TABLE, _BARS, _HISTORY, _CURVES = _FILES = "scores.csv", "scores.svg", "progress.csv", "progress.svg"
_CLIPS_A_ROW = 8


def require_free(folder: Path) -> None:
    """Only an earlier comparison is replaced."""
    if folder.suffix.lower() in (".html", ".htm", ".csv", ".svg") or (folder.exists() and not folder.is_dir()):
        raise ConfigError(f"--out must name a folder, not {folder}. It will hold {PAGE}, {_TABLE} and the plots.")
    ours = (folder / PAGE).is_file() and is_our_page(folder / PAGE)
    if not ours and (found := foreign_entries(folder, ())):
        raise ConfigError(f"{folder} holds {found[0]}, and is not a comparison. Choose a new or empty --out.")


def table_rows(entries: Sequence[Entry]) -> list[list[str]]:
    """A column for each model, and the last for real clips."""
    first, facts = entries[0].facts, [entry.facts for entry in entries]
    rows = [["", *(entry.name for entry in entries), "real clips"]]
    rows.append(["iteration", *(str(own["protocol"]["iteration"]) for own in facts), ""])
    rows += [[f"{name}?", *(own["verdict"][name]["answer"] for own in facts), ""] for name in first["verdict"]]
    return rows + [
        [name, *(_with_spread(own, name) for own in facts), shown(floor)] for name, floor in first["floors"].items()
    ]


def notes(entries: Sequence[Entry]) -> list[str]:
    frames, names = entries[0].facts["protocol"]["frames"], dict.fromkeys(protocol_name(e.facts) for e in entries)
    lines = [f"Clips of {frames} frame{'s' * (frames > 1)}, by {'; '.join(names)}. ± is the spread."]
    if len(names) > 1:
        lines.append("The protocols differ only in the training clips. The floors are the first model's.")
    if longer := [entry.name for entry in entries if entry.model.header.frames > frames]:
        lines.append(f"Cut to that length: {', '.join(longer)}.")
    return lines + list(dict.fromkeys(line for entry in entries for line in overlap_lines(entry.facts)))


def write_comparison(folder: Path, comparison: Comparison) -> None:
    entries, curves = comparison.entries, _curves(comparison.entries)
    values = {
        name: {e.name: [v for v in [e.facts["scores"][name]] if v is not None] for e in entries} for name in HEADLINES
    }
    files = {
        _TABLE: _csv((entry.name, entry.facts) for entry in entries),
        _BARS: variant_chart(values, entries[0].facts["floors"], rows=2),
    }
    progress = None
    if curves:
        files[_HISTORY] = _csv((name, scored.facts) for name, history in curves.items() for scored in history)
        files[_CURVES] = score_chart(curves, HEADLINES)
        progress = {
            "chart": svg_uri(files[_CURVES]),
            "protocol": protocol_name(next(iter(curves.values()))[0].facts),
            "missing": [entry.name for entry in entries if entry.name not in curves],
        }
    clips = max(min(_CLIPS_A_ROW // (len(entries) + 1), 4), 1)
    write_page(  # First, since it is what marks the folder as ours.
        folder / PAGE,
        "comparison.html",
        name="Comparison",
        rows=table_rows(entries),
        meanings=MEANINGS,
        notes=notes(entries),
        bars=svg_uri(files[_BARS]),
        progress=progress,
        titles=[entry.name for entry in entries],
        samples=list(sample_rows([entry.model for entry in entries], comparison.reference, clips)),
    )
    for name in _FILES:
        if name in files:
            write_atomically(folder / name, files[name])
        else:
            (folder / name).unlink(missing_ok=True)


def _with_spread(facts: dict[str, Any], name: str) -> str:
    value, spread = (facts[part].get(name) for part in ("scores", "spreads"))
    return shown(value) if spread is None else f"{shown(value)} ± {shown(spread)}"


def _curves(entries: Sequence[Entry]) -> dict[str, list[Scored]]:
    """Under the one protocol that most runs have a curve in."""
    by_protocol: dict[str, dict[str, list[Scored]]] = {}
    for entry in entries:
        for history in histories(kept_scores(run_holding(Path(entry.name)))):
            if len(so_far := [s for s in history if s.iteration <= entry.model.header.iteration]) > 1:
                by_protocol.setdefault(history[0].protocol, {})[entry.name] = so_far
    return max(by_protocol.values(), key=len, default={})


def _csv(scored: Iterable[tuple[str, dict[str, Any]]]) -> str:
    rows, text = [dict(_cells(*pair)) for pair in scored], io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _cells(run: str, facts: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield "run", as_text_cell(printable(run))
    yield from ((name, facts["protocol"][name]) for name in ("iteration", "frames"))
    yield "protocol", protocol_name(facts)
    yield from ((name, as_text_cell(line["answer"])) for name, line in facts.get("verdict", {}).items())
    for prefix, part in (("", facts), ("training_", facts.get("training") or {})):
        for name in part.get("scores", ()):
            for suffix, column in (("", "scores"), ("_spread", "spreads"), ("_floor", "floors")):
                yield prefix + name + suffix, part[column][name]
