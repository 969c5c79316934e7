"""How fast a run goes, and how long it has left."""

import time
from collections.abc import Callable

from tivgan.trainer.progress import Progress

# The part of an iteration's cost that does not grow with the clip, counted in frames. Fitted to the presets on a CPU.
_FIXED_FRAMES = 5
_MEMORY = 200  # Iterations.


class Pace:
    def __init__(self, drawn: Callable[[int], int]) -> None:
        """`drawn` tells how many frames of a clip of some length an iteration draws."""
        self._drawn = drawn
        self._ticked_at = time.monotonic()
        self._step, self._count = -1, 0
        self.iteration_seconds = 0.0

    def tick(self, progress: Progress) -> None:
        now = time.monotonic()
        self._count = self._count + 1 if progress.step == self._step else 0
        # The first iteration of a step pays for its setting up, so the second replaces it.
        weight = 1 / min(max(self._count, 1), _MEMORY)
        self.iteration_seconds += (now - self._ticked_at - self.iteration_seconds) * weight
        self._ticked_at, self._step = now, progress.step

    def seconds_left(self, progress: Progress) -> float:
        work = sum(count * (_FIXED_FRAMES + self._drawn(2**step)) for step, count in enumerate(progress.left_by_step))
        return work * self.iteration_seconds / (_FIXED_FRAMES + self._drawn(progress.frames))
