"""What a new run reads off its data: whether the footage is varied, and whether its captions name directions."""

import re
from collections.abc import Iterable

import numpy as np
from einops import reduce

from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Window
from tivgan.trainer.settings.config import Footage

VARIED_FROM = 32  # Scenes.
_LOOKED_AT = 256  # Clips.
_CELLS = 8  # Along each side of a thumbnail.
_OTHER_SCENE = 16  # Grey levels, by which most cells of two thumbnails differ.

_DIRECTION = re.compile(
    r"left|right|clockwise|east|west|backhand|forehand|\bport\b|starboard"
    r"|links|recht|uhrzeiger|gauche|droit|horaire|izquierd|derech|esquerd|direit|horario|sinistr|destr|orario",
    re.IGNORECASE,
)


def footage_of(clips: ClipSet) -> Footage:
    return "varied" if count_scenes(clips) >= VARIED_FROM else "plain"


def count_scenes(clips: ClipSet) -> int:
    """Among clips from all over the data. A figure that fills less than half of the frame makes no new scene."""
    numbers = np.unique(np.linspace(0, len(clips) - 1, _LOOKED_AT).astype(int)).tolist()
    middles = (clips.lengths[numbers] // 2).tolist()
    windows = [Window(number, range(middle, middle + 1)) for number, middle in zip(numbers, middles, strict=True)]
    frames = clips.read(windows, clips.sizes[-1]).astype(np.float32)
    thumbnails = reduce(frames, "n (y dy) (x dx) rgb -> n (y x) rgb", "mean", y=_CELLS, x=_CELLS)
    scenes = thumbnails[:1]
    for thumbnail in thumbnails[1:]:
        if np.median(np.abs(scenes - thumbnail).mean(2), axis=1).min() > _OTHER_SCENE:
            scenes = np.concatenate([scenes, thumbnail[None]])
    return len(scenes)


def names_no_direction(captions: Iterable[str]) -> bool:
    """Only if no caption names a side, nor has letters that leave its language in doubt."""
    return not any(_DIRECTION.search(caption) or not caption.isascii() for caption in captions)
