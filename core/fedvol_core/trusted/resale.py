"""Find two providers that hold the same rows, with or without a little noise.

Take the cells that hold exactly two rows of the two tables together. If the tables are independent
samples, of whatever two populations, the cells with one row from each are on average at most twice
the geometric mean of those with both rows from one or from the other (Cauchy–Schwarz, for Poisson
counts). Resold rows pair up across the tables far more often.

Noise moves most rows out of their cells on the study's grid, so providers send a *sample* of their
cells on a coarser one: those with the lowest tokens, which are the same cells at every provider.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fedvol_core.arrays import Bools, Floats, Ints, totals
from fedvol_core.trusted.tokens import as_int32, cmac_rows, halves
from fedvol_core.utilities.cells import cell_of

Sample = NDArray[np.uint64]  # ascending tokens, whose two lowest bits count rows up to 3

# Noise of 0.05 deviations leaves a row in its cell with chance (1 − 0.8 · 0.05 / side) for each
# feature: four rows in ten, with these. Honest rows would meet too often in coarser cells.
SAMPLE_SIDE, SAMPLE_WIDTH = 0.4, 8
SAMPLE_CELLS = 4096
ERRORS = 4  # standard errors: passed by chance about once in 30,000 pairs


def sample_of(key: bytes, z: Floats, counts: Ints) -> Sample:
    """The sample of (n, k) standardised rows with these `counts`."""
    if not z.size:
        return np.zeros(0, dtype=np.uint64)
    cells = as_int32(cell_of(z, SAMPLE_SIDE)).view(np.uint8)
    # The added byte gives these messages a length that no cell's token has.
    words = halves(cmac_rows(key, np.pad(cells, ((0, 0), (0, 1)))))[:, 0] >> np.uint64(2)
    tokens, cell = np.unique(words, return_inverse=True)
    rows = np.minimum(totals(cell, counts, len(tokens)), 3).astype(np.uint64)
    sample: Sample = (tokens << np.uint64(2) | rows)[:SAMPLE_CELLS]
    return sample


def resales(samples: Sequence[Sample]) -> Ints:
    """(n, 2) the pairs of providers whose samples pair up beyond chance, the lower index first."""
    entries = np.concatenate(samples)
    if not len(entries):
        return np.zeros((0, 2), dtype=np.int64)
    from scipy.sparse import csr_array

    provider = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    tokens, cell = np.unique(entries >> np.uint64(2), return_inverse=True)
    rows, shape = entries & np.uint64(3), (len(samples), len(tokens))
    single, double, occupied = (
        csr_array((np.ones(chosen.sum()), (provider[chosen], cell[chosen])), shape)
        for chosen in (rows == 1, rows == 2, rows > 0)
    )
    # A full sample says nothing of the cells beyond its last.
    ends = [sample[-1] if len(sample) == SAMPLE_CELLS else 2**64 - 1 for sample in samples]
    limits = np.array(ends, dtype=np.uint64) | np.uint64(3)
    doubles = [sample[sample & np.uint64(3) == 2] for sample in samples]
    seen = np.array([np.searchsorted(own, limits, "right") for own in doubles])
    within = seen - (double @ occupied.T).toarray()
    return np.argwhere(np.triu(beyond_chance((single @ single.T).toarray(), within), 1))


def by_chance(within: Floats) -> Floats:
    """(M, M) the most cells that independent tables are expected to have with one row from each.

    At [a, b], `within` has the cells with two rows of a and none of b.
    """
    most: Floats = 2 * np.sqrt((within + 1) * (within.T + 1))
    return most


def beyond_chance(across: Floats, within: Floats) -> Bools:
    """(M, M) where the cells with one row from each, `across`, far exceed `by_chance`."""
    most = by_chance(within)
    # The square root of a Poisson count has variance 1/4, and the bound is itself an estimate.
    error = np.sqrt(1 + most / 4 * (1 / (within + 1) + 1 / (within.T + 1))) / 2
    beyond: Bools = np.sqrt(across) - np.sqrt(most) > ERRORS * error
    return beyond
