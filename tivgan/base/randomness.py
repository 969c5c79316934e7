"""Every random draw, as a pure function of (seed, purpose, iteration, place in the global batch).

Philox is a counter-based generator: any draw is reached without making the ones before it. So a checkpoint holds
no generator state, and a rank draws its own part of a batch alone. Only Philox's raw stream is used, because NumPy
keeps that stable between releases and makes no such promise for its distributions.
"""

from collections.abc import Callable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

_DRAWS_PER_BLOCK = 4


class Purpose(IntEnum):
    """Separates the streams. The numbers are part of what a seed means: never change or reuse one."""

    ORDER = 0
    CLIP = 1
    NOISE = 2
    PARTNER_NOISE = 3
    WEIGHTS = 4
    SAMPLING = 5
    DEMO = 6
    REFERENCE = 7
    BOOTSTRAP = 8
    AUGMENTATION = 9
    USER_CODE = 10
    WARP = 20
    TIMING = 21
    MIRROR = 22


def uniform(seed: int, purpose: Purpose, iteration: int, places: range, count: int) -> NDArray[np.float64]:
    """(len(places), count) draws in the open interval (0, 1)."""
    blocks = -(-count // _DRAWS_PER_BLOCK)
    key = np.array([seed, purpose], dtype=np.uint64)
    counter = np.array([places.start * blocks, iteration, 0, 0], dtype=np.uint64)
    raw = np.random.Philox(key=key, counter=counter).random_raw((len(places), blocks * _DRAWS_PER_BLOCK))
    return _as_uniform(raw[:, :count])


def uniform_stream(seed: int, purpose: Purpose) -> Callable[[int], NDArray[np.float64]]:
    """Each call gives the next so many of the draws that `uniform` has for iteration 0 and place 0."""
    source = np.random.Philox(key=np.array([seed, purpose], dtype=np.uint64))
    return lambda count: _as_uniform(source.random_raw(count))


def _as_uniform(raw: NDArray[np.uint64]) -> NDArray[np.float64]:
    return ((raw >> np.uint64(12)) + 0.5) * 2.0**-52


def permutation(seed: int, purpose: Purpose, iteration: int, length: int) -> NDArray[np.intp]:
    return np.argsort(uniform(seed, purpose, iteration, range(1), length)[0], kind="stable")


def below(draw: float, bound: int) -> int:
    """Turn a uniform draw into an integer in [0, bound)."""
    return int(draw * bound)
