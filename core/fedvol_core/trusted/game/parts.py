"""The parts of blocks, and how much of its block's Gram matrix each is taken to have."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities.directions import COLLINEAR

# The most numbers in one temporary array: 8 MiB.
WORKSPACE = 1 << 20
# The powers of a cell's number of holders that are tried as a first guess of its weight, and the
# rounds of fitting after that. Both were chosen with benchmarks/merge_error.py.
POWERS = tuple(-step / 4 for step in range(13))
FITTING_ROUNDS = 10
TRUSTED_CELLS = 200  # beyond so many, a larger block says no more about the power
TIED = 1e-12  # two variances of logarithms this close are the same
LIGHTEST = 1e-12  # a block's total, over the heaviest one's


def sparse(rows: Ints, columns: Ints, entries: Floats, width: int) -> Any:
    """A matrix given by its entries, with some in its last row. Those in one place add up."""
    from scipy.sparse import csr_array  # slow to load, and needed only where cells are shared

    return csr_array((entries, (rows, columns)), (rows.max() + 1, width))


@dataclass(frozen=True)
class BlockParts:
    """Parts of blocks. Each is taken to have a `fraction` of its block's Gram matrix."""

    block: Ints  # ascending
    owner: Ints
    set: Ints
    fraction: Floats
    holders: Ints  # in its set

    def where(self, chosen: Bools) -> "BlockParts":
        return BlockParts(*(array[chosen] for array in vars(self).values()))


def block_parts(ledger: Ledger) -> BlockParts:
    """Every part of every block. Where a block has several, their weights are fitted."""
    blocks = ledger.blocks
    fraction = _fractions(blocks.part_block, blocks.part_cells.astype(np.float64))
    holders = ledger.overlap.set_size[blocks.part_set]
    owner = blocks.owner[blocks.part_block]
    parts = BlockParts(blocks.part_block, owner, blocks.part_set, fraction, holders)
    if len(parts.block) == len(blocks.owner):
        return parts
    weights = _fitted_weights(ledger, parts)
    return replace(parts, fraction=_fractions(parts.block, blocks.part_cells * weights))


def _fractions(block: Ints, amounts: Floats) -> Floats:
    fractions: Floats = amounts / np.bincount(block, amounts)[block]
    return fractions


def _fitted_weights(ledger: Ledger, parts: BlockParts) -> Floats:
    """(K,) the mean weight of each part's cells: their squared length, once whitened.

    Cells that many hold tend to lie near the centre, so a first guess is a power of their number
    of holders. Their rows would tell as much, but then copying rows would move shares. Beyond
    that, a set's cells weigh much the same at every holder, and holders mix them with different
    sets, so the blocks' totals say much about each. Proportional fitting brings that out.
    """
    overlap, grams, cells = ledger.overlap, ledger.blocks.gram, ledger.blocks.part_cells
    grand = np.tensordot(grand_weights(ledger, parts), grams, 1)
    metric = np.linalg.pinv(grand, COLLINEAR, hermitian=True)
    known = np.tensordot(grams, metric, 2)
    known = np.maximum(known, LIGHTEST * known.max()) if known.max() > 0 else np.ones(len(grams))

    def misfit(weights: Floats) -> Floats:
        """(B,) the logarithm of each block's total over what `weights` make it."""
        return np.log(known / np.bincount(parts.block, cells * weights[parts.set]))

    trust = np.minimum(np.bincount(parts.block, cells), TRUSTED_CELLS)
    guesses: list[Floats] = [overlap.set_size.astype(np.float64) ** power for power in POWERS]
    spreads = np.array([np.cov(misfit(guess), aweights=trust, ddof=0) for guess in guesses])
    # Blocks that mix their sets alike fit every power, and rounding must not choose among those.
    weights = guesses[np.argmax(spreads <= spreads.min() + TIED)]
    weights *= np.exp(np.average(misfit(weights), weights=trust))
    copies = np.maximum(np.bincount(parts.set, cells, len(weights)), 1)
    for _ in range(FITTING_ROUNDS):
        pull = np.bincount(parts.set, cells * misfit(weights)[parts.block], len(weights))
        weights *= np.exp(pull / copies)
    return weights[parts.set]


def grand_weights(ledger: Ledger, parts: BlockParts) -> Floats:
    """(B,) each block's weight in the grand coalition."""
    if ledger.largest_holder_counts:
        weights = parts.fraction * ledger.is_own(parts.set, parts.owner)
    else:
        weights = parts.fraction / parts.holders
    return np.bincount(parts.block, weights).astype(np.float64)
