"""Writes docs/options.md from the settings themselves: `make options`."""

from tivgan.cli.train import DRY_RUN
from tivgan.cli.train_flags import CONFIG, setting_flags
from tivgan.models.architecture import Architecture
from tivgan.trainer.settings.config import Experiment, KeptLaunch, Launch
from tivgan.trainer.settings.options import as_typed, flag
from tivgan.trainer.settings.presets import RECIPES, VARIED

INTRODUCTION = """\
# Training options

Generated from the code by `make options`. Each option is also a keyword of [`tivgan.train`](python.md) and, but for
the first two, a key of `--config`'s TOML file. A switch such as `--pairing` is turned off by `--no-pairing`.
"""


def table(flags):
    lines = ["| Option | Default | Meaning |", "|---|---|---|"]
    for name, _, text, default in flags:
        default = default.strip("()").removeprefix("default: ")
        if name in RECIPES["paper"]:
            default += f"; recipe `paper`: {as_typed(RECIPES['paper'][name])}"
        for_varied = {preset: as_typed(values[name]) for preset, values in VARIED.items() if name in values}
        if len(set(for_varied.values())) == 1 and len(for_varied) == len(VARIED):
            default += f"; varied footage: {for_varied['base']}"
        elif for_varied:
            default += "; varied footage: " + ", ".join(f"{preset} {value}" for preset, value in for_varied.items())
        default = default.removeprefix("; ")
        lines.append(f"| `{flag(name)}` | {default} | {text} |")
    return "\n".join(lines)


def page():
    def section(settings, without=()):
        return table(entry for entry in setting_flags() if entry.name in settings.model_fields.keys() - set(without))

    once = table([DRY_RUN, CONFIG]) + "\n" + section(Launch, KeptLaunch.model_fields).split("\n", 2)[2]
    return (
        f"{INTRODUCTION}\n## This launch\n\n{once}\n\n"
        "## Kept from launch to launch\n\nAny of these may change when a run is resumed. One that is left out stays as "
        f"the last launch had it.\n\n{section(KeptLaunch)}\n\n"
        "## The experiment\n\nThese are stored in every checkpoint. Resuming refuses a change to any, except a longer "
        f"`--iterations`.\n\n{section(Experiment)}\n\n"
        "## The model\n\nThese make up the model spec. They never change within a run, and `--init-from` takes them "
        f"from its source.\n\n{section(Architecture)}\n"
    )


if __name__ == "__main__":
    print(page(), end="")
