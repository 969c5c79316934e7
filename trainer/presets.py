"""Named starting points. A recipe overrides its preset, and the user's settings override both."""

from typing import Any

from tivgan.trainer.config import Preset, Recipe

PRESETS: dict[Preset, dict[str, Any]] = {
    "demo": {
        "size": 32,
        "iterations": (2000, 1000, 1000, 1000),
        "batch_size": 32,
        "generator_lr": 1e-3,
        "discriminator_lr": 1e-3,
        "average_decay": 0.99,
        "width": 32,
        "max_width": 64,
        "residual": False,
        "hidden_size": 64,
        "noise_size": 16,
        "text_size": 8,
    },
    "small": {
        "size": 64,
        "iterations": (3000, 1000, 1000, 1500, 5500),
        "batch_size": 16,
        "generator_lr": 8e-4,
        "discriminator_lr": 1e-3,
        "average_decay": 0.998,
        "width": 32,
        "max_width": 128,
        "residual": False,
        "hidden_size": 64,
        "noise_size": 16,
        "text_size": 16,
    },
    "base": {
        "size": 128,
        "iterations": (40000, 15000, 15000, 15000, 30000),
        "batch_size": 32,
        "generator_lr": 2e-4,
        "discriminator_lr": 4e-4,
        "average_decay": 0.999,
        "width": 64,
        "max_width": 512,
        "residual": True,
        "hidden_size": 256,
        "noise_size": 32,
        "text_size": 64,
    },
}

RECIPES: dict[Recipe, dict[str, Any]] = {"best": {}, "paper": {"average_decay": 0.0, "motion_gain": 1.0}}


def preset_for(data_size: int) -> Preset:
    """The largest preset that the data can feed."""
    return [name for name, preset in PRESETS.items() if preset["size"] <= data_size][-1]
