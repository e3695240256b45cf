"""A utility made ready for one ledger, which values many coalitions at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.notes import Note
from fedvol_core.utilities import packed
from fedvol_core.utilities.directions import directions_of
from fedvol_core.utilities.features import Features

if TYPE_CHECKING:
    from fedvol_core.trusted.ledger import Ledger

# A coalition whose least whitened eigenvalue is no more than this spans too few directions.
SINGULAR = 1e-9


@dataclass(frozen=True)
class Sums:
    """What K coalitions hold. A cell that several members occupy counts once."""

    summands: Floats  # (E, K) `Measure.summands`, added over a coalition's blocks
    cells: Floats  # (K,)
    log_rho: Floats  # (K,) the logarithm of Π ρ over those cells
    regular: Floats  # (K,) how many members span every direction on their own


class Measure(ABC):
    """A subclass must give `names` and `log_values`. It is sent to workers, so it keeps no ledger.

    One measure may value coalitions under several utilities, where that costs little more.
    """

    names: tuple[str, ...]  # the U utilities
    factorisations = 1.0  # the cost of a coalition, in Cholesky factorisations of side `dimension`
    # Half the log determinant of the grand matrix, if the first of `names` is robust volume.
    log_volume: float | None = None

    def __init__(self, features: Features, ledger: Ledger, grand: Floats) -> None:
        """`grand` is the (w, w) Gram matrix of all cells, each counted once."""
        terms = ledger.terms
        self.varying = np.flatnonzero(ledger.scale.deviation[: terms.grid_width] > 0)
        self.directions = directions_of(grand, features.made_from(self.varying), terms.components)
        self.dimension: int = self.directions.whitening.shape[1]

    def whitened(self, grams: Floats) -> Floats:
        """(B, w, w) blocks, packed, in the directions where the grand matrix is the identity."""
        return packed.pack_in(self.directions.whitening, grams)

    def summands(self, grams: Floats, whitened: Floats) -> Floats:
        """(E, B) all that `log_values` needs of (B, w, w) blocks. It must be linear in them."""
        return whitened

    @abstractmethod
    def log_values(self, sums: Sums) -> Floats:
        """(U, K) logarithms of the coalitions' worth, in any unit; minus infinity for 0."""

    def misfit(self, alone: Floats) -> float | None:
        """How far the providers' own fits are from the best, given their (U, M) values, or None.

        It is None if nothing is fitted. `merge_error` grows with it.
        """
        return None

    def thick_dimension(self) -> int:
        """The directions left without the thin ones in which noise might earn a share."""
        return self.dimension

    def thin_warnings(self, ledger: Ledger, move: float) -> list[Note]:
        """What to say if a share moves by more than `move` in `thick_dimension` directions."""
        return []

    def column_warnings(self, ledger: Ledger) -> list[Note]:
        """What every provider should know about the columns."""
        terms = ledger.terms
        constant = np.flatnonzero(ledger.scale.deviation[: terms.grid_width] == 0)
        names = [terms.features[index] for index in constant]
        return [Note("constant-columns", {"columns": names})] if names else []

    def share_warnings(self, shares: dict[str, Floats]) -> list[Note]:
        """What every provider should know about the (M,) shares under each of `names`."""
        return []

    def flags(self, ledger: Ledger, provider: int, log_alone: Floats) -> list[Note]:
        """What a reader should know of one provider, given its (U,) log values alone."""
        return []
