"""How far a share of volume may be from that of the pooled rows, since blocks mix unlike cells.

The coordinator cannot see how a mixed block's matrix divides among its parts, nor how far apart
the holders' means are in an uneven cell. So it draws truths that agree with the blocks, follows
each to the shares to first order, and reports a high percentile. A coalition is summed up by its
mean eigenvalue t, and taken to be worth t^power.
"""

import numpy as np

from fedvol_core.arrays import Floats, Ints, totals
from fedvol_core.games.semivalues import semivalue_of
from fedvol_core.trusted.game.parts import BlockParts
from fedvol_core.trusted.game.volume import TrustedVolumeGame
from fedvol_core.trusted.ledger import Ledger

# Draws are as many as keep the work near that for this many parts, within these limits.
DRAWN_PARTS = 1 << 21
FEWEST_DRAWS, MOST_DRAWS = 16, 64
FITTING_ROUNDS = 10
# The relative variance of a cell's weight, and how steeply that falls as more providers share it.
CELL_VARIANCE = 2.0
SLOPE, SLOPE_SPREAD = 0.0, 0.8
# The logarithm of an uneven cell's weight over an even one's.
UNEVEN, UNEVEN_SPREAD = -0.5, 1.0
# From the root mean square of the draws to an error that covers nine cases in ten; see
# benchmarks/merge_error.py.
COVER = 1.85


def is_approximate(ledger: Ledger) -> bool:
    """Whether some shared cell is uneven or lies in a mixed block."""
    return len(ledger.blocks.part_block) > len(ledger.blocks.owner) or bool(_uneven(ledger).any())


def volume_error(ledger: Ledger, game: TrustedVolumeGame, shares: Floats, power: float) -> Floats:
    """(M,) under the terms' utility and value."""
    terms, parts, whitening = ledger.terms, game.parts, game.volumes.directions.whitening
    metric = whitening @ whitening.T / game.dimension
    assumed = np.tensordot(ledger.blocks.gram, metric, 2)[parts.block] * parts.fraction
    chances, masses = semivalue_of(terms).quadrature(min(game.players + 16, 96))
    field = _Field(ledger, parts, chances)
    inside, outside, whole = field.around(assumed)
    inside, outside = (np.clip(t / whole, 1e-9, 1) for t in (inside, outside))
    values = masses @ (inside**power - outside**power)
    gain, loss = power * inside ** (power - 1), power * outside ** (power - 1)

    # The variance of a point spread evenly over a cell, in units of t.
    scatter = terms.omega**2 / 12 * float(np.trace(metric))
    cells = ledger.blocks.part_cells
    uneven = cells * (_uneven(ledger) / np.maximum(ledger.overlap.set_cells, 1))[parts.set]
    leaning = np.sqrt(uneven * scatter * np.maximum(assumed, 0) / cells)

    rng, mixing = np.random.default_rng(0), _Mixing(ledger, parts, assumed)
    moves = np.empty((np.clip(DRAWN_PARTS // len(cells), FEWEST_DRAWS, MOST_DRAWS), game.players))
    for move in moves:
        # In an uneven cell the holders' means scatter, which inflates the merged matrix, and the
        # pooled mean leans towards the holder with most rows.
        blurring = uneven * scatter * rng.normal() + leaning * rng.normal(size=len(cells))
        joined, left, _ = field.around(mixing.draw(rng) + blurring)
        move[:] = masses @ (gain * joined - loss * left)

    # Where values of both signs cancel, their sum is this much smaller, and errors that larger.
    magnified = np.abs(shares).sum()
    with np.errstate(all="ignore"):
        total = min(abs(values.sum()), np.abs(values).sum() / magnified)
        errors = (moves - np.outer(moves.sum(axis=1), values / total)) / total
        result: Floats = np.fmin(COVER * np.sqrt(np.mean(errors**2, axis=0)), magnified)
    return result


def _uneven(ledger: Ledger) -> Ints:
    """(S,) the uneven cells of each holder set."""
    overlap = ledger.overlap
    cells = overlap.pattern_cells * (overlap.pattern_even == 0) * (overlap.pattern_size > 1)
    return totals(overlap.pattern_set, cells, len(overlap.set_size))


class _Mixing:
    """Ways in which blocks may divide among their parts.

    A *kind* is the even or the uneven cells of one holder set. It weighs much the same at every
    holder, and holders mix it with different kinds, so their blocks' totals say much about it.
    """

    def __init__(self, ledger: Ledger, parts: BlockParts, assumed: Floats) -> None:
        self._parts, self._assumed, cells = parts, assumed, ledger.blocks.part_cells
        uneven, whole = _uneven(ledger)[parts.set], ledger.overlap.set_cells[parts.set]
        # The plan keeps a kind in one piece, so the size of a part usually tells which it is.
        all_uneven, all_even = cells == uneven, cells == whole - uneven
        share = np.where(all_uneven == all_even, uneven / whole, all_uneven)
        self._kind = np.unique(2 * parts.set + (share == 1), return_inverse=True)[1]
        self._copies = np.bincount(self._kind)
        self._cells, self._uneven, self._holders = map(self._mean, (cells, share, parts.holders))
        self._per_cell = np.bincount(parts.block, assumed) / np.bincount(parts.block, cells)

    def draw(self, rng: np.random.Generator) -> Floats:
        """Each part's true weight less the assumed one. A block's total is known."""
        block, shape = self._parts.block, self._cells / CELL_VARIANCE
        # Cells that many providers share, or that hold unlike rows, tend to lie near the centre,
        # where they weigh little.
        weight = rng.gamma(shape, 1 / shape) * self._holders ** rng.normal(SLOPE, SLOPE_SPREAD)
        weight *= 1 + self._uneven * np.expm1(rng.normal(UNEVEN, UNEVEN_SPREAD))
        for _ in range(FITTING_ROUNDS):
            weight *= self._mean((self._per_cell / self._block_means(weight))[block])
        excess: Floats = self._assumed * (weight[self._kind] / self._block_means(weight)[block] - 1)
        return excess

    def _mean(self, amounts: Floats | Ints) -> Floats:
        """Over the parts of each kind."""
        result: Floats = np.bincount(self._kind, amounts) / self._copies
        return result

    def _block_means(self, weight: Floats) -> Floats:
        means = np.bincount(self._parts.block, weight[self._kind] * self._parts.fraction)
        return np.maximum(means, 1e-150)


class _Field:
    """Means of a sum over parts when each provider is present with chance q, for (Q,) chances."""

    def __init__(self, ledger: Ledger, parts: BlockParts, chances: Floats) -> None:
        overlap = ledger.overlap
        self._parts, self._sets, self._q = parts, len(overlap.set_size), chances[:, None]
        sizes, size_index = np.unique(overlap.set_size, return_inverse=True)
        self._shape = (len(sizes), len(ledger.profiles))
        self._owner_slot = size_index[parts.set] * self._shape[1] + parts.owner
        self._holder_set = np.repeat(np.arange(self._sets), overlap.set_size)
        self._holder_slot = size_index[self._holder_set] * self._shape[1] + overlap.set_holders
        # By the size of a part's set: its mean weight if its owner is in, and what another
        # holder's arrival changes.
        absent = 1 - self._q
        self._weight = (1 - absent**sizes) / (sizes * self._q)
        self._dilution = (absent ** (sizes - 1) - self._weight) / np.maximum(sizes - 1, 1)
        self._sizes = sizes

    def around(self, amounts: Floats) -> tuple[Floats, Floats, float]:
        """(Q, M) means with each provider in and out, and the sum for the grand coalition."""
        slots = self._shape[0] * self._shape[1]
        owned = np.bincount(self._owner_slot, amounts, slots).reshape(self._shape)
        of_sets = np.bincount(self._parts.set, amounts, self._sets)[self._holder_set]
        held = np.bincount(self._holder_slot, of_sets, slots).reshape(self._shape)
        own = self._weight @ owned
        mean = self._q * own.sum(axis=1, keepdims=True)
        step = own + self._dilution @ (held - owned)
        whole = float(owned.sum(axis=1) @ (1 / self._sizes))
        return mean + (1 - self._q) * step, mean - self._q * step, whole
