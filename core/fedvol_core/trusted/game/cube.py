"""Shared cells' sums for a whole cube of coalitions at once, by subset transforms.

A *cube* is the 2^L coalitions that agree on all but the first L providers. Summing over thousands
of holder sets for each would be slow, but every sum needed has the form Σ_R a_R · f(|R ∩ C|) over
sets R. Newton's formula turns that into a sum over the subsets T of C, of Δ^|T| f times the sum of
a_R over the supersets of T, and both sums take one pass over the cube.
"""

import math
from functools import cache

import numpy as np

from fedvol_core.arrays import Floats, Ints, strides
from fedvol_core.games import cost
from fedvol_core.trusted.game.means import Means
from fedvol_core.trusted.game.parts import WORKSPACE

MOST_PROVIDERS = 62  # a set of them is a bit mask
MOST_BITS, MOST_NUMBERS = 16, 1 << 23  # these bound the memory of a cube


class Cube:
    def __init__(self, means: Means, own_tallies: Floats, own_work: float) -> None:
        """`own_work` is that of a coalition without its shared cells."""
        self._means, self._own_tallies = means, own_tallies
        parts, patterns, entries = means.parts, means.patterns, len(means.block_grams)
        # The transforms count only cells of one row, and coalitions that need more go the long way.
        # A typical one has half of the providers' own cells, and three quarters of the shared ones.
        typical = own_tallies[0].sum() / 2 + means.cells.sum() * 3 / 4
        if not means.rho.singles_suffice(np.array([typical]))[0]:
            own_work += len(means.cells)
        most = min(own_tallies.shape[1], MOST_BITS, (MOST_NUMBERS // entries).bit_length() - 1)
        self.bits = cost.task_bits(own_work / 2, most)
        # Each entry takes about a step for each bit, and two passes over the parts.
        each = self.bits + (cost.CALL + 2 * len(parts.block)) / 2**self.bits
        self.work = own_work + entries * each

        masks = _masks(parts.set, parts.owner)[parts.set]
        # A holder i of the set S gives its part the weight [i ∈ C] / |S ∩ C|, which is
        # H(|S ∩ C|) - H(|(S - i) ∩ C|) for the harmonic numbers H.
        self._gram_sets = np.concatenate((masks, masks ^ (1 << parts.owner)))
        self._gram_blocks = np.tile(means.part_block, 2)
        self._gram_weights = np.concatenate((parts.fraction, -parts.fraction))

        self._cell_sets = _masks(patterns.group, patterns.holder)
        # A cell has one row in C if C meets S, but not S - i, for a holder i of one row.
        pattern, holder = patterns.group[means.rows == 1], patterns.holder[means.rows == 1]
        masks, cells = self._cell_sets[pattern], means.cells[pattern]
        self._single_sets = np.concatenate((masks, masks ^ (1 << holder)))
        self._single_weights = np.concatenate((cells, -cells))

    def grams(self, start: int) -> Floats:
        """(E, 2^L) like `Means.grams`, for the cube whose first bit mask is `start`."""
        size = 1 << self.bits
        fixed = np.bitwise_count(self._gram_sets & start).astype(np.int64)
        where = fixed * size + (self._gram_sets & (size - 1))
        levels = int(fixed.max()) + 1
        differences = _harmonic_differences(levels, self.bits)[:, np.bitwise_count(np.arange(size))]
        grams = np.empty((len(self._means.block_grams), size))
        for entry, blocks in zip(grams, self._means.block_grams, strict=True):
            amounts = blocks[self._gram_blocks] * self._gram_weights
            spread = np.bincount(where, amounts, levels * size).reshape(levels, size)
            above = _transform(spread, self.bits, subsets=False)
            entry[:] = _transform((above * differences).sum(axis=0), self.bits, subsets=True)
        return grams

    def tallies(self, start: int, members: Floats) -> Floats:
        """(depth + 1, 2^L) of the own cells and the shared ones together."""
        means, own = self._means, self._own_tallies @ members
        tallies = own + means.rho.from_singles(
            self._meeting(start, self._cell_sets, means.cells),
            self._meeting(start, self._single_sets, self._single_weights),
        )
        rest = np.flatnonzero(~means.rho.singles_suffice(tallies[0]))
        for some in (rest[run] for run in strides(len(rest), means.height, WORKSPACE)):
            tallies[:, some] = own[:, some] + means.tallies(members[:, some])
        return tallies

    def _meeting(self, start: int, sets: Ints, weights: Floats) -> Floats:
        """(2^L,) the weight of the sets that each coalition meets."""
        size, open_ = 1 << self.bits, (sets & start) == 0
        spread = np.bincount(sets[open_] & (size - 1), weights[open_], size)
        missed: Floats = _transform(spread, self.bits, subsets=True)[::-1]
        return float(weights.sum()) - missed


def _masks(group: Ints, holder: Ints) -> Ints:
    masks = np.zeros(group.max() + 1, dtype=np.int64)
    np.bitwise_or.at(masks, group, 1 << holder)
    return masks


@cache
def _harmonic_differences(levels: int, bits: int) -> Floats:
    """(levels, L + 1) the j-th forward difference of the harmonic numbers at k."""
    return np.array(
        [
            [sum(1 / n for n in range(1, k + 1))]
            + [(-1) ** (j - 1) / (j * math.comb(k + j, j)) for j in range(1, bits + 1)]
            for k in range(levels)
        ]
    )


def _transform(table: Floats | Ints, bits: int, subsets: bool) -> Floats:
    """Sums over the subsets, or the supersets, of each bit mask along the last axis."""
    result = np.asarray(table, dtype=np.float64)
    for bit in range(bits):
        pairs = result.reshape(-1, 2, 1 << bit)
        pairs[:, int(subsets)] += pairs[:, 1 - subsets]
    return result
