"""From (ε, δ) to the noise on each message, by way of zero-concentrated differential privacy.

Discrete Gaussian noise of scale σ on integers that one unit moves by at most Δ, in Euclidean
length, is ρ-zCDP with ρ = Δ² / 2σ². The ρ of several messages add up, even if each is chosen in the
light of the last. Both are in Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential
Privacy" (NeurIPS 2020).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from fedvol_core.terms import Terms
from fedvol_core.terms.zcdp import rho_of

_MARGIN = 1 + 1e-9  # on σ: more than rounding can take from it


@dataclass(frozen=True)
class Privacy:
    """What all that one provider sends in one study is, taken together."""

    epsilon: float
    delta: float
    unit: Literal["row", "person"]  # what is added or removed between neighbouring tables

    @classmethod
    def of(cls, terms: Terms) -> Self:
        """The guarantee of a private study."""
        assert terms.epsilon and terms.delta
        return cls(terms.epsilon, terms.delta, terms.unit)

    @cached_property
    def rho(self) -> float:
        """The zCDP budget that gives (ε, δ)."""
        return rho_of(self.epsilon, self.delta)

    def noise(self, part: float, sensitivity: float) -> "Noise":
        """The noise for a message that may spend this part of ρ."""
        rho = part * self.rho
        return Noise(sensitivity, _MARGIN * sensitivity / math.sqrt(2 * rho), rho)


@dataclass(frozen=True)
class Noise:
    """The discrete Gaussian that is added to each integer of one message."""

    sensitivity: float  # Δ
    scale: float  # σ
    rho: float  # the most that the message may spend
