"""Named starting points, read only when a run starts. A recipe overrides its preset, and the user overrides both."""

from typing import Any

from tivgan.base.frame_size import FrameSize
from tivgan.trainer.settings.config import Footage, Preset, Recipe

PRESETS: dict[Preset, dict[str, Any]] = {
    "demo": {
        "size": 32,
        "iterations": (900, 300, 300, 600),
        "batch_size": 32,
        "generator_lr": 1e-3,
        "discriminator_lr": 1e-3,
        "average_decay": 0.99,
        "jitter": 1,
        "width": 32,
        "max_width": 64,
        "residual": False,
        "hidden_size": 64,
        "noise_size": 16,
        "text_size": 8,
    },
    "small": {
        "size": 64,
        "iterations": (1600, 300, 300, 500, 2400),
        "batch_size": 16,
        "generator_lr": 8e-4,
        "discriminator_lr": 1e-3,
        "average_decay": 0.995,
        "jitter": 2,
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
        "jitter": 4,
        "width": 64,
        "max_width": 512,
        "residual": True,
        "hidden_size": 256,
        "noise_size": 32,
        "text_size": 64,
        "content_size": 64,
    },
}

RECIPES: dict[Recipe, dict[str, Any]] = {
    "best": {},
    "paper": {
        "orthogonal_gain": 0.0,
        "average_decay": 0.0,
        "content_size": 0,
        "noise_gain": 1.0,
        "mapping_layers": 0,
        "motion_gain": 1.0,
        "detail_gain": 1.0,
        "jitter": 0,
        "caption_weight": 0.0,
        "variety_weight": 0.0,
        "features": None,
        "linear_output": False,
        "steady_scene": False,
        "coarse_residuals": 0,
        "step_frames": 0,
        "distortion": 0.0,
        "mirror": False,
        "late_start": 0,
        "motion_weight": 0.0,
    },
}

# What `best` changes for varied footage.
_VARIED: dict[str, Any] = {
    "features": "timm/resnet18.a1_in1k",
    "linear_output": True,
    "steady_scene": True,
    "coarse_residuals": 2,
    "step_frames": 4,
    "discriminator_narrowing": 3,
    "distortion": 0.2,
    "late_start": 32,
    "motion_weight": 2.0,
    "caption_weight": 0.6,
    "variety_weight": 2.0,
    "motion_gain": 1.0,
    "noise_gain": 0.3,
    "hidden_size": 32,
    "noise_size": 8,
    "content_size": 16,
    "residual": False,
    "batch_size": 6,
    "generator_lr": 1e-3,
    "discriminator_lr": 1e-3,
}
VARIED: dict[Preset, dict[str, Any]] = {
    "demo": _VARIED
    | {"iterations": (1200, 50, 100, 250), "width": 96, "max_width": 192, "feature_size": 96, "jitter": 3},
    "small": _VARIED
    | {"iterations": (2900, 100, 100, 150, 550), "feature_size": 128, "width": 48, "max_width": 192, "jitter": 6},
    "base": _VARIED
    | {
        "iterations": (70000, 2500, 2500, 5000, 20000),
        "batch_size": 32,
        "generator_lr": 5e-4,
        "discriminator_lr": 5e-4,
        "width": 48,
        "max_width": 384,
        "coarse_residuals": 3,
        "content_size": 64,
        "feature_size": 192,
        "jitter": 12,
    },
}


def defaults_of(preset: Preset, recipe: Recipe, footage: Footage) -> dict[str, Any]:
    varied = VARIED[preset] if (recipe, footage) == ("best", "varied") else {}
    return {"preset": preset, "recipe": recipe, "footage": footage} | PRESETS[preset] | RECIPES[recipe] | varied


def preset_for(data_size: FrameSize) -> Preset:
    """The largest preset that the data can feed."""
    fitting = [name for name, preset in PRESETS.items() if preset["size"] <= min(data_size.shape)]
    return fitting[-1] if fitting else "demo"
