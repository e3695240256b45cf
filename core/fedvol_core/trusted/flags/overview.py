"""A ledger as arrays with a row per provider."""

from collections.abc import Iterator

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints
from fedvol_core.games.flagging import HEAVY_COPYING, expected_repeats
from fedvol_core.notes import Note
from fedvol_core.trusted.ledger import Ledger

Flags = Iterator[tuple[int, Note]]  # a provider's index, and a flag for it

FEWEST_CELLS = 30  # below this, what a table's cells show is too noisy to compare


class Overview:
    """M providers and d features."""

    def __init__(self, ledger: Ledger) -> None:
        profiles = ledger.profiles
        self.ledger, self.size = ledger, len(profiles)
        self.rows: Ints = np.array([profile.rows for profile in profiles])
        self.cells: Ints = np.array([profile.cells for profile in profiles])
        self.count: Ints = np.array([profile.moments.count for profile in profiles])  # (M, d)
        # A lower bound if every column has missing values.
        self.distinct: Ints = np.maximum(self.count.max(axis=1), self.cells)
        self.mean: Floats = np.array([profile.moments.mean for profile in profiles])  # unscaled
        squares = np.array([profile.moments.squares for profile in profiles])
        self.deviation: Floats = np.sqrt(squares / np.maximum(self.count, 1))  # unscaled
        self.columns = ledger.terms.feature_columns
        self.indicator: Bools = np.array([column.has_levels for column in self.columns])
        # Those with far more rows per distinct row than is usual, or than their size explains.
        repeats = self.rows / self.distinct
        self.copiers: Bools = repeats >= HEAVY_COPYING * expected_repeats(repeats, self.rows)

    def comparison(self, code: str, **facts: object) -> Note:
        """A flag that rests on a comparison with the others, of whom there may be only one."""
        return Note(code, facts | {"only_peer": self.size == 2})
