"""When each frame is on screen."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

_MAX_REORDERING = 16  # H.264's limit on how far a frame's timestamp can be from its place.
MAX_STILL_SECONDS = 10.0  # A longer gap between timestamps is a break in the clock, not a still picture.


def in_time_order[T](stamped: Iterable[tuple[float | None, T]], fps: float) -> Iterator[tuple[float, T]]:
    """Frames keep their order and the timestamps are sorted: many AVIs have the first right and the second wrong."""
    waiting: deque[T] = deque()
    times: list[float] = []
    for count, (time, frame) in enumerate(stamped):
        waiting.append(frame)
        heapq.heappush(times, count / fps if time is None else time)
        if len(waiting) > _MAX_REORDERING:
            yield heapq.heappop(times), waiting.popleft()
    yield from zip(sorted(times), waiting, strict=True)


def at_rate[T](timed: Iterable[tuple[float, T]], last_seconds: float, fps: float) -> Iterator[T]:
    """Drop and repeat frames, so that each tick of `fps` gets the frame that is on screen then.

    A frame that no timestamp ends, such as the last one, stays for `last_seconds`.
    """
    clock, ticks = 0.0, 0
    end: list[tuple[float, T | None]] = [(math.inf, None)]
    for (time, frame), (following, _) in pairwise(chain(timed, end)):
        clock += following - time if 0 <= following - time <= MAX_STILL_SECONDS else last_seconds
        # The margin keeps a timestamp that was rounded to a millisecond on its own tick.
        while frame is not None and ticks / fps < clock - 1e-3:
            yield frame
            ticks += 1
