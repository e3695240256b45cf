"""The three sums of a private study, and the noise that each needs. Only the terms decide them."""

from dataclasses import dataclass
from functools import cached_property

from fedvol_core.arrays import Floats
from fedvol_core.private.accounting import Noise, Privacy
from fedvol_core.private.grams import GramSums
from fedvol_core.private.moments import MomentSums
from fedvol_core.terms import Terms
from fedvol_core.utilities import Features, utility_of
from fedvol_core.utilities.influence import SHAPE_BOUND, Bound


@dataclass(frozen=True)
class Mechanism:
    terms: Terms
    privacy: Privacy

    @property
    def features(self) -> Features:
        return utility_of(self.terms).features

    @property
    def sums_rows(self) -> bool:
        """Whether each row adds a term, copies included, rather than each occupied cell.

        A model must see how often each outcome occurs, which removing repeats would change.
        """
        return utility_of(self.terms).fits

    @cached_property
    def moments(self) -> MomentSums:
        return MomentSums.of(self.terms)

    @cached_property
    def shape(self) -> GramSums:
        return GramSums(self.features.width, SHAPE_BOUND, is_shape=True)

    def blocks(self, whitening: Floats | None) -> GramSums:
        """Its size and sensitivity are the same for every whitening."""
        bound = Bound(self.terms.max_influence or 1.0, whitening)
        return GramSums(self.features.width, bound, is_shape=False)

    def size(self, kind: str) -> int:
        """How many integers a kind of message holds."""
        return self._layouts[kind].size

    def noise(self, kind: str) -> Noise:
        return self.privacy.noise(kind, self._layouts[kind].sensitivity)

    @cached_property
    def _layouts(self) -> dict[str, MomentSums | GramSums]:
        return {"enrolment": self.moments, "shape": self.shape, "blocks": self.blocks(None)}
