"""A ledger as arrays with a row per provider, and the peers that each is compared with."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints, evenly
from fedvol_core.games.flagging import HEAVY_COPYING, expected_repeats
from fedvol_core.notes import Note
from fedvol_core.trusted.census import kept_only
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import utility_of

Flags = Iterator[tuple[int, Note]]  # a provider's index, and a flag for it

PANEL = 8  # peers that stand for all the others where a comparison is costly
SHAPE_WIDTH = 32  # features on which tables' shapes are compared


class Overview:
    """M providers and d features."""

    def __init__(self, ledger: Ledger) -> None:
        profiles, terms = ledger.profiles, ledger.terms
        self.ledger = ledger
        self.overlap = kept_only(ledger.overlap)
        self.size = len(profiles)
        self.rows: Ints = np.array([profile.rows for profile in profiles])
        self.cells: Ints = np.array([max(profile.cells, 1) for profile in profiles])
        self.count: Ints = np.array([profile.moments.count for profile in profiles])  # (M, d)
        # A lower bound if every column has missing values.
        self.distinct: Ints = np.maximum(self.count.max(axis=1), self.cells)
        self.mean: Floats = np.array([profile.moments.mean for profile in profiles])  # unscaled
        squares = np.array([profile.moments.squares for profile in profiles])
        self.deviation: Floats = np.sqrt(squares / np.maximum(self.count, 1))  # unscaled

        self.columns = terms.feature_columns
        self.indicator: Bools = np.array([column.has_levels for column in self.columns])
        # Rare categories come and go by chance, which says nothing of a table's shape.
        numeric = np.flatnonzero((ledger.scale.deviation > 0) & ~self.indicator)
        # Where the fit is judged, an odd shape earns nothing, and the matrices may not show it.
        judged = utility_of(terms).is_judged
        self.shape_features: Ints = evenly(numeric[:0] if judged else numeric, SHAPE_WIDTH)
        numbers = (c for c in terms.read_columns if c.kind in ("number", "date", "embedding"))
        self.bounded = all(None not in (column.min, column.max) for column in numbers)
        self.products = self._products()

    def _products(self) -> Floats:
        """(M, k, k) the mean of μμᵀ over each provider's cells, on `shape_features`.

        Bounded blocks hide the very rows that flags look for, so the shapes stand in for them.
        """
        blocks, places = self.ledger.blocks, self.shape_features
        sums = np.zeros((self.size, len(places), len(places)))
        np.add.at(sums, blocks.owner, blocks.gram[:, places[:, None], places])
        for provider, profile in enumerate(self.ledger.profiles):
            if profile.shape is not None:
                sums[provider] = profile.shape[np.ix_(places, places)]
        return sums / self.cells[:, None, None]

    def copiers(self) -> Bools:
        """(M,) who has far more rows per distinct row than is usual, or than its size explains."""
        repeats = self.rows / self.distinct
        copiers: Bools = repeats >= HEAVY_COPYING * expected_repeats(repeats, self.rows)
        return copiers

    @cached_property
    def crowding(self) -> Floats:
        """(M,) the logarithm of rows per cell. Repeats count, unless they are a copier's."""
        return np.log(np.where(self.copiers(), self.distinct, self.rows) / self.cells)

    def panel(self, eligible: Bools) -> Ints:
        """Up to `PANEL` eligible providers, from across the range of sizes."""
        by_size = np.argsort(self.distinct, kind="stable")
        return evenly(by_size[eligible[by_size]], PANEL)

    def comparison(self, code: str, **facts: object) -> Note:
        """A flag that rests on a comparison with the others, of whom there may be only one."""
        return Note(code, facts | {"only_peer": self.size == 2})
