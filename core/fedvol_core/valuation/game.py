"""The cooperative game: what any coalition of providers is worth."""

import numpy as np
from numpy.typing import ArrayLike

from fedvol_core.arrays import Floats
from fedvol_core.cells.ledger import Ledger
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.utilities.regression import Regression
from fedvol_core.valuation import packed
from fedvol_core.valuation.frame import frame_of
from fedvol_core.valuation.holdings import Holdings, by_owner, grand_weights, parts_of

# A coalition whose least whitened eigenvalue is no more than this is worth 0.
SINGULAR = 1e-9
BATCH_NUMBERS = 60_000


class Game:
    """Coalitions' values, relative to the grand coalition's.

    `providers` is their number and `dimension` that of the directions kept.
    """

    def __init__(self, ledger: Ledger) -> None:
        terms, blocks = ledger.terms, ledger.blocks
        if not len(blocks.owner):
            raise InputError("There is nothing to value: no provider has any rows.")
        weights = grand_weights(parts_of(ledger))
        grand = np.tensordot(weights, blocks.gram, 1)
        self.providers = len(ledger.accounts)
        self.utility: str = terms.utility
        self.utilities: tuple[str, ...] = ("volume", "per-dimension")
        self.ridge = terms.ridge
        self.frame = frame_of(ledger, grand)
        self.dimension = self.frame.dimension
        self.regression = Regression(terms, grand, self.frame.whitening) if terms.target else None
        if self.regression:
            self.utilities += ("regression",)
        bases = [self.frame.whitening, *([self.regression.basis] if self.regression else [])]
        grams = np.concatenate([packed.pack(basis.T @ blocks.gram @ basis) for basis in bases])
        self.holdings = Holdings(ledger, grams)

        # A block never weighs less than in the grand coalition, so each member adds at least its
        # portion of the grand matrix to any coalition's. The portions sum to the identity.
        volume = grams[: packed.entries(self.dimension)]
        self.portions = by_owner(blocks.owner, volume * weights, self.providers)
        regular = packed.exceeds(self.portions, self.dimension, 2 * SINGULAR)
        self.regular: Floats = regular.astype(np.float64)

        self._grand = np.zeros((len(self.utilities), 1))
        self._grand = self.evaluate(np.ones((self.providers, 1)))
        self.log_robust_volume = float(
            self._grand[0, 0] + np.log(self.frame.eigenvalues[: self.dimension]).sum() / 2
        )

    def values(self, coalitions: ArrayLike, utility: str | None = None) -> Floats:
        """(K,) for (K, M) booleans, under `utility` or else that of the terms."""
        return np.exp(self.log_values(coalitions, utility))

    def log_values(self, coalitions: ArrayLike, utility: str | None = None) -> Floats:
        """The logarithms of `values`, which do not underflow; minus infinity for 0."""
        utility = utility or self.utility
        if utility not in self.utilities:
            raise InputError(
                f"This study has no utility {quoted(utility)}. It has {listed(self.utilities)}."
            )
        inside = np.asarray(coalitions, dtype=bool)
        if inside.ndim != 2 or inside.shape[1] != self.providers:
            raise InputError(
                f"Coalitions must have one row each and {self.providers} columns, one per "
                f"provider, not the shape {inside.shape}."
            )
        result: Floats = self.evaluate(inside.T.astype(np.float64))[self.utilities.index(utility)]
        return result

    def batches(self, count: int) -> list[slice]:
        """Runs of coalitions short enough that their matrices stay in the processor's cache."""
        fewest = 256 if self.dimension < packed.LAPACK_SIDE else 4 + 2048 // self.dimension
        # An odd length: rows a power of two apart would compete for the same lines of the cache.
        step = max(BATCH_NUMBERS // len(self.holdings.own_grams), fewest) | 1
        return [slice(start, start + step) for start in range(0, count, step)]

    def evaluate(self, members: Floats) -> Floats:
        """(U, K) log values under each of `utilities`, for (M, K) ones and zeros."""
        result = np.empty((len(self.utilities), members.shape[1]))
        for batch in self.batches(members.shape[1]):
            inside = members[:, batch]
            result[:, batch] = self._logs(
                self.holdings.grams(inside), self.holdings.tallies(inside), self.regular @ inside
            )
        return result

    def evaluate_sums(self, grams: Floats, tallies: Floats, regular: Floats) -> Floats:
        """The same from coalitions' sums, for callers with a shorter way to them.

        `regular` is (K,): how many members are enough, alone, to keep a coalition above 0.
        """
        batches = self.batches(len(regular))
        return np.hstack([self._logs(grams[:, b], tallies[:, b], regular[b]) for b in batches])

    def _logs(self, grams: Floats, tallies: Floats, regular: Floats) -> Floats:
        side, filled = self.dimension, tallies[0] > 0.5
        volume = grams[: packed.entries(side)]
        if self.ridge:
            volume = volume / (1 + self.ridge)
            volume[packed.diagonal(side)] += self.ridge / (1 + self.ridge)
        worthy = filled.copy()
        doubtful = filled & (regular == 0)
        if self.ridge <= 2 * SINGULAR and doubtful.any():
            worthy[doubtful] = packed.exceeds(volume[:, doubtful], side, SINGULAR)
        logs = np.full((len(self.utilities), len(filled)), -np.inf)
        if worthy.all():
            logs[0] = packed.half_log_det(volume, side)
        elif worthy.any():
            logs[0, worthy] = packed.half_log_det(volume[:, worthy], side)
        logs[0] += self.holdings.rho.log_product(tallies)
        logs[1] = logs[0] * (2 / side)
        if self.regression and filled.any():
            with np.errstate(divide="ignore"):
                fits = self.regression.r_squared(grams[packed.entries(side) :, filled])
                logs[2, filled] = np.log(fits)
        logs -= self._grand
        return logs
