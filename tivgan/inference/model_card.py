"""The README of an export."""

import json
import re
from typing import Any

from tivgan.base.wording import printable, shortened, shown
from tivgan.formats.export import CONFIG, ENCODER
from tivgan.formats.header import Header
from tivgan.formats.scores import protocol_name


def model_card(header: Header, captions: list[str], scores: dict[str, Any] | None) -> str:
    """`captions` are those of the clips in sample.gif."""
    config, data = header.config, header.data
    datasets = " and ".join(
        f"{_code(dataset.location or 'the demo set')} (fingerprint {_code(dataset.fingerprint[:12])})"
        for dataset in data.datasets
    )
    splits = ", ".join(f"{_code(name)} {count}" for name, count in data.splits.items())
    lines = [
        "---\nlibrary_name: tivgan\npipeline_tag: text-to-video\n---\n",
        "# A text-to-video GAN trained with tivgan\n",
        f"It makes {header.frames} frames of {header.model.options['size']} px at {header.fps:g} frames a second.\n",
        "![Generated clips](sample.gif)\n",
        *(f"{number}. {_code(caption)}" for number, caption in enumerate(captions, 1)),
        "\n## Use\n",
        "    from tivgan import Pipeline\n",
        '    pipeline = Pipeline.from_pretrained("THIS FOLDER, OR ITS HUB ID")',
        "    videos = pipeline(pipeline.captions[:1], seed=0)\n",
        "## Training\n",
        f"- Data: {datasets}.",
        f"- Trained on {data.clips} clips{f' (by split: {splits})' if splits else ''}. "
        f"{len(header.captions)} captions are listed in `{CONFIG}`.",
        f"- Text encoder: {_encoder(header)}.",
        f"- Preset {config['preset']}, recipe {config['recipe']}, seed {config['seed']}: {header.iteration} of "
        f"{sum(config['iterations'])} iterations at batch {config['batch_size']}.",
        "\n## Scores\n",
    ]
    if scores is None:
        return "\n".join([*lines, "This model has not been evaluated.\n"])
    if verdict := scores.get("verdict"):  # Version 0.1.0 gave none.
        lines += [f"- {name.capitalize()}? **{line['answer']}**. {line['because']}" for name, line in verdict.items()]
        lines.append("")
    lines.append(f"Scored by {protocol_name(scores)}.\n")
    if overlap := scores.get("overlap"):
        lines.append(f"Held-out clips that are not new to training: {len(overlap)}.\n")
    if scores["protocol"]["reference"].get("trained_on"):
        lines.append("These are against the clips that the model was trained on, so none of them is held out.\n")
    lines += ["| Score | Value | Spread | Real clips |", "|---|---|---|---|"]
    for name in scores["scores"]:
        lines.append(f"| {name} | {' | '.join(shown(scores[key][name]) for key in ('scores', 'spreads', 'floors'))} |")
    protocol = "\n".join(f"    {line}" for line in json.dumps(scores["protocol"], indent=1).splitlines())
    return "\n".join([*lines, f"\nThe protocol:\n\n{protocol}\n"])


def _encoder(header: Header) -> str:
    encoder = header.data.encoder
    if encoder.name == ENCODER:
        return f"in `{ENCODER}/`"
    return f"{_code(encoder.name)}, revision {_code(encoder.revision)}" if encoder.name else "not included"


def _code(text: str | None) -> str:
    """As a Markdown code span, in which nothing is markup."""
    plain = printable(shortened(" ".join(str(text).split())))
    fence = "`" * (1 + max(map(len, re.findall("`+", plain)), default=0))
    return f"{fence} {plain} {fence}" if "`" in plain else f"`{plain}`"
