"""How a budget is split: a base, a part by size, and the rest by value.

A negative share of variety counts as 0. docs/reference/results.md gives the whole rule.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games import Pool, Valuation
from fedvol_core.games.prediction.resampling import data_error
from fedvol_core.notes import Note
from fedvol_core.results.result import Flag
from fedvol_core.results.sizes import sizes_of
from fedvol_core.results.steadying import Steadying
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of


@dataclass(frozen=True)
class Split:
    """Arrays are (P,), for the paid providers. The three parts are of the budget, and sum to 1."""

    sizes: Floats
    base: Floats
    by_size: Floats
    by_value: Floats  # under prediction, what the evidence adds to the part by size or takes off
    error: Floats  # of the three parts' sum
    measured_part: float  # of the budget: what differences in measured value decide

    @property
    def paid(self) -> Floats:
        return np.maximum(self.base + self.by_size + self.by_value, 0)


def starts_from_size(terms: Terms) -> bool:
    """Whether pay follows value only as far as evidence goes. Earlier terms agreed otherwise."""
    return utility_of(terms).is_judged and not terms.is_from_earlier_release


def is_held_to_its_share(flags: Iterable[Note | Flag]) -> bool:
    """Whether a table's target goes with its columns far less than elsewhere."""
    return any(one.code == "unusual-target-relation" and one.facts["ratio"] < 1 for one in flags)


def split_of(pool: Pool, valuation: Valuation) -> Split:
    """By the terms, and the same on every machine."""
    terms, sizes, rest = pool.terms, sizes_of(pool), pool.terms.value_part
    base = np.full(len(sizes), terms.equal_part / len(sizes))
    by_size = terms.rows_part * sizes / sizes.sum()
    if not (valuation.scoring and starts_from_size(terms)):
        claims = np.maximum(valuation.shares[pool.paid], 0)
        error = valuation.error[pool.paid] / claims.sum()
        return Split(sizes, base, by_size, rest * claims / claims.sum(), rest * error, rest)

    values, redrawn = valuation.scoring.values, valuation.scoring.redrawn
    flagged = np.array([*map(is_held_to_its_share, pool.notes(valuation)[1])])
    rule = Steadying(sizes, flagged[pool.paid], redrawn)
    moves = rest * rule.moves(values)
    error = data_error(map(rule.moves, values + redrawn - redrawn.mean(axis=0)))
    error = rest * np.hypot(error, valuation.sampling_error[pool.paid])
    moved = float(np.abs(moves).sum() / 2)
    return Split(sizes, base, by_size + rest * rule.by_size, moves, error, moved)
