import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities.base import Utility
from fedvol_core.utilities.measure import Measure, Sums


class Spread(Utility):
    """v(S) = the trace of G_S: the sum of its cells' squared distances from the pooled mean."""

    name = "spread"

    def measure(self, ledger: Ledger, grand: Floats) -> Measure:
        return Traces(self.features, ledger, grand)


class Traces(Measure):
    names = ("spread",)

    def summands(self, grams: Floats, whitened: Floats) -> Floats:
        """From (blocks, w, w) Gram matrices to (1, blocks) traces."""
        return np.einsum("bii->b", grams)[None]

    def log_values(self, sums: Sums) -> Floats:
        """From (1, coalitions) sums of traces to their logarithms."""
        with np.errstate(divide="ignore"):
            return np.log(sums.summands)
