"""Shared cells' sums for a whole cube of coalitions at once, by subset transforms.

A *cube* is the 2^L coalitions that agree on all but the first L providers. Summing over thousands
of holder sets for each would be slow, but every sum needed has the form Σ_R a_R · f(|R ∩ C|) over
sets R. Newton's formula turns that into a sum over the subsets T of C, of Δ^|T| f times the sum of
a_R over the supersets of T, and both sums take one pass over the cube.
"""

import math
from functools import cache

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.games import cost
from fedvol_core.trusted.game.holdings import Holdings

STEP_BITS = 4
MOST_BITS, MOST_NUMBERS = 16, 1 << 23  # these bound the memory of a cube


def cube_plan(holdings: Holdings, own_work: float) -> tuple[int, float]:
    """The bits of a cube, and the work of a coalition in it, of which `own_work` is not shared."""
    if not holdings.sets or holdings.providers > 62:
        return 0, np.inf
    # The transforms count only cells of one row, and coalitions that need more go the long way. A
    # typical one has half of the providers' own cells, and three quarters of those held by two.
    typical = holdings.own_tallies[0].sum() / 2 + holdings.pattern_cells.sum() * 3 / 4
    if not holdings.rho.singles_suffice(np.array([typical]))[0]:
        own_work += len(holdings.pattern_cells)
    entries = len(holdings.own_grams)
    in_memory = (MOST_NUMBERS // entries).bit_length() - 1
    bits = cost.task_bits(own_work / 2, min(holdings.providers, MOST_BITS, in_memory))
    # Each entry takes four passes over the cube, and two over the parts.
    return bits, own_work + entries * (4 + (cost.CALL + 2 * len(holdings.parts.block)) / 2**bits)


class Cube:
    """For at most 62 providers."""

    def __init__(self, holdings: Holdings, bits: int) -> None:
        self._holdings, self.bits = holdings, bits
        parts = holdings.parts
        masks = _masks(parts.set, parts.owner)[parts.set]
        # A holder i of the set S gives its part the weight [i ∈ C] / |S ∩ C|, which is
        # H(|S ∩ C|) - H(|(S - i) ∩ C|) for the harmonic numbers H.
        self._gram_sets = np.concatenate((masks, masks ^ (1 << parts.owner)))
        self._gram_blocks = np.tile(parts.block, 2)
        self._gram_weights = np.concatenate((parts.fraction, -parts.fraction))

        self._cell_sets = _masks(holdings.entry_pattern, holdings.entry_holder)
        # A cell has one row in C if C meets S, but not S - i, for a holder i of one row.
        single = holdings.entry_rows == 1
        masks = self._cell_sets[holdings.entry_pattern[single]]
        cells = holdings.pattern_cells[holdings.entry_pattern[single]]
        self._single_sets = np.concatenate((masks, masks ^ (1 << holdings.entry_holder[single])))
        self._single_weights = np.concatenate((cells, -cells))

    def grams(self, start: int, members: Floats) -> Floats:
        """(E, 2^L) like `Holdings.grams`, for the cube whose first bit mask is `start`."""
        result: Floats = self._holdings.own_grams @ members
        size = 1 << self.bits
        fixed = np.bitwise_count(self._gram_sets & start).astype(np.int64)
        where = fixed * size + (self._gram_sets & (size - 1))
        levels = int(fixed.max()) + 1
        differences = _harmonic_differences(levels, self.bits)[:, _sizes(self.bits)]
        for entry, blocks in zip(result, self._holdings.shared_grams, strict=True):
            amounts = blocks[self._gram_blocks] * self._gram_weights
            spread = np.bincount(where, amounts, levels * size).reshape(levels, size)
            above = _transform(spread, self.bits, subsets=False)
            entry += _transform(np.einsum("kt,kt->t", above, differences), self.bits, subsets=True)
        return result

    def tallies(self, start: int, members: Floats) -> Floats:
        """(depth + 1, 2^L) like `Holdings.tallies`."""
        holdings = self._holdings
        tallies: Floats = holdings.own_tallies @ members + holdings.rho.from_singles(
            self._meeting(start, self._cell_sets, holdings.pattern_cells),
            self._meeting(start, self._single_sets, self._single_weights),
        )
        rest = ~holdings.rho.singles_suffice(tallies[0])
        tallies[:, rest] = holdings.tallies(members[:, rest])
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
def _sizes(bits: int) -> Ints:
    return np.bitwise_count(np.arange(1 << bits)).astype(np.int64)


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


@cache
def _inclusion(bits: int, subsets: bool) -> Floats:
    masks = np.arange(1 << bits)
    contains: Floats = ((masks[:, None] & masks) == masks).astype(np.float64)
    return contains if subsets else np.ascontiguousarray(contains.T)


def _transform(table: Floats | Ints, bits: int, subsets: bool) -> Floats:
    """Sums over the subsets, or the supersets, of each bit mask along the last axis.

    A product with a small matrix of ones and zeros does several bits in one pass, at BLAS speed.
    """
    result = np.asarray(table, dtype=np.float64)
    for done in range(0, bits, STEP_BITS):
        step = min(STEP_BITS, bits - done)
        matrix = _inclusion(step, subsets)
        if done:
            result = matrix @ result.reshape(-1, 1 << step, 1 << done)
        else:
            result = result.reshape(-1, 1 << step) @ matrix.T
    return result.reshape(table.shape)
