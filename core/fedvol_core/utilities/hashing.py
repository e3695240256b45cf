"""A quick hash that brings equal rows together. It protects nothing.

Sketches of different providers must agree on it, so it is part of the protocol.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]


def row_hashes(words: Words) -> Words:
    """One 64-bit hash for each row of an (n, k) array."""
    # Round floats differ only in their high bits, which multiplying alone would lose.
    folded = words >> np.uint64(32)
    folded ^= words
    return _mixed(np.einsum("ij,j->i", folded, _weights(words.shape[1])))


@cache
def _weights(width: int) -> Words:
    steps = np.arange(1, width + 1, dtype=np.uint64)
    return _mixed(steps * np.uint64(0x9E3779B97F4A7C15)) | np.uint64(1)


def _mixed(words: Words) -> Words:
    """The last step of SplitMix64, in place: every bit comes to depend on every other."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    words ^= words >> np.uint64(31)
    return words
