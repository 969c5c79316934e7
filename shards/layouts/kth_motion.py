"""What KTH's annotations leave out, read from the footage: when the person is in view, and which way they go."""

import numpy as np
from numpy.typing import NDArray

DIRECTIONS = ("left to right", "right to left")

_CONTRAST = 25  # Grey levels between a pixel of the person and the background.
_IN_VIEW = 0.5  # Of the area that the person covers when whole.
_LEAST_TRAVEL = 0.15  # Of the frame's width.


def foreground(frames: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """(time, height, width, 3) -> where each frame differs from the median one."""
    grey = frames[..., 1].astype(np.float32)
    grey -= np.median(grey, axis=(1, 2), keepdims=True)  # The camera's exposure drifts.
    return np.abs(grey - np.median(grey, axis=0)) > _CONTRAST


def crossing(frames: NDArray[np.uint8]) -> tuple[range, str] | None:
    """The frames in which a person crosses the picture, and in which direction. None if nobody does."""
    columns = foreground(frames).sum(1)
    area = columns.sum(1)
    [seen] = np.nonzero(area > _IN_VIEW * np.quantile(area, 0.8))
    if len(seen) < 2:
        return None
    centres = columns[seen] @ np.linspace(0, 1, columns.shape[1]) / area[seen]
    travel = np.polyfit(seen, centres, 1)[0] * (seen[-1] - seen[0])
    if abs(travel) < _LEAST_TRAVEL:
        return None
    return range(seen[0], seen[-1] + 1), DIRECTIONS[int(travel < 0)]
