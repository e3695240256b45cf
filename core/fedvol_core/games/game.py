"""The cooperative game: what any coalition of providers is worth."""

import dataclasses
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.trusted.game.holdings import Holdings, by_owner
from fedvol_core.trusted.game.parts import grand_weights, parts_of
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import Sums, packed, utility_of
from fedvol_core.utilities.measure import SINGULAR
from fedvol_core.utilities.scale import Scale

# The numbers in one batch of coalitions' matrices: under half a MiB, which fits a core's own cache.
BATCH_NUMBERS = 60_000


class Game:
    """Coalitions' values, relative to the grand coalition's.

    `providers` is their number and `dimension` that of the directions kept. Arrays of values have a
    row for each of `utilities`, and `paid` is the row of the terms' utility.
    """

    def __init__(self, ledger: Ledger) -> None:
        blocks = ledger.blocks
        if not len(blocks.owner):
            raise InputError("There is nothing to value: no provider has any rows.")
        self.parts = parts_of(ledger)
        weights = grand_weights(ledger, self.parts)
        self.providers = len(ledger.accounts)
        self.utility = utility_of(ledger.terms)
        self.measure = self.utility.measure(ledger, np.tensordot(weights, blocks.gram, 1))
        self.utilities, self.dimension = self.measure.names, self.measure.dimension
        self.paid = self.utilities.index(self.utility.name)
        whitened = self.measure.whitened(blocks.gram)
        self.holdings = Holdings(ledger, self.parts, self.measure.summands(blocks.gram, whitened))

        # A block never weighs less than in the grand coalition, so each member adds at least its
        # portion of the grand matrix to any coalition's. The portions sum to the identity.
        self.portions = by_owner(blocks.owner, whitened, weights, self.providers)
        regular = packed.exceeds(self.portions, self.dimension, 2 * SINGULAR)
        self.regular: Floats = regular.astype(np.float64)

        self._grand = np.zeros((len(self.utilities), 1))
        self._grand = self.evaluate(np.ones((self.providers, 1)))
        # Minus infinity where the utility measures no volume.
        self.log_robust_volume = -np.inf
        if self.measure.log_volume is not None:
            self.log_robust_volume = float(self._grand[0, 0] + self.measure.log_volume)

    def values(self, coalitions: ArrayLike, utility: str | None = None) -> Floats:
        """(K,) for (K, M) booleans, under `utility` or else that of the terms."""
        return np.exp(self.log_values(coalitions, utility))

    def log_values(self, coalitions: ArrayLike, utility: str | None = None) -> Floats:
        """The logarithms of `values`, which do not underflow; minus infinity for 0."""
        utility = utility or self.utility.name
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
        fewest = 256 if self.dimension < packed.LAPACK_SIDE else 1 + 2048 // self.dimension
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
        sums = Sums(grams, tallies[0], self.holdings.rho.log_product(tallies), regular)
        logs: Floats = self.measure.log_values(sums) - self._grand
        return logs


def without_features(ledger: Ledger, indices: Iterable[int]) -> Ledger:
    """`ledger` with these of `Terms.features` treated as constant. Cells stay as they were."""
    left_out = np.array(list(indices), dtype=np.int64)
    width = ledger.terms.grid_width
    if ((left_out < 0) | (left_out >= width)).any():
        raise InputError(f"Only features 0 to {width - 1} can be left out, and never the target.")
    deviation, gram = ledger.scale.deviation.copy(), ledger.blocks.gram.copy()
    deviation[left_out] = 0.0
    places = utility_of(ledger.terms).features_of(gram.shape[1]).made_from(left_out)
    gram[:, places, :] = gram[:, :, places] = 0.0
    return dataclasses.replace(
        ledger,
        scale=Scale(ledger.scale.mean, deviation),
        blocks=dataclasses.replace(ledger.blocks, gram=gram),
    )
