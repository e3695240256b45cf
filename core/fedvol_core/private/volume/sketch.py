"""The sketch of a table's cells, as integers.

A public hash gives each cell one of K buckets and a sign. The cell adds its sign times the length
of its vector q there, so two sketches' inner product estimates what their tables share.

A term has one entry, WEIGHT · LENGTH · ⌊|q|⌋, which is at most WEIGHT · LENGTH² in size. That holds
whatever the hash does, so privacy does not rest on it.
"""

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.private.grams import LENGTH
from fedvol_core.utilities.hashing import row_hashes

WEIGHT = 7  # beside those in `grams`, it sets the sketch's part of the message's budget
LONGEST = WEIGHT * LENGTH**2
# More would see a little more of large tables' overlap, but each takes a draw of noise.
MOST_BUCKETS = 4_096


def sketch_of(cells: Floats, vectors: Floats, buckets: int) -> Ints:
    """(K,) for the (n, d) whole numbers that name cells, and their (n, w) integer vectors."""
    hashes = row_hashes(cells.astype(np.int64).view(np.uint64))
    bucket = ((hashes >> np.uint64(32)) * np.uint64(buckets)) >> np.uint64(32)
    sign = np.where(hashes & np.uint64(1), 1.0, -1.0)
    lengths = np.floor(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))
    sums = np.bincount(bucket.astype(np.int64), sign * lengths, buckets)
    return WEIGHT * LENGTH * sums.astype(np.int64)
