"""From (ε, δ) to the noise on each message, by way of zero-concentrated differential privacy.

Discrete Gaussian noise of scale σ on integers that one unit moves by at most Δ, in Euclidean
length, is ρ-zCDP with ρ = Δ² / 2σ². The ρ of several messages add up, even if each is chosen in the
light of the last. And for every order α > 1, ρ-zCDP is (ε, δ)-differentially private with

    ε = αρ + log(1 - 1/α) + (log(1/δ) - log α) / (α - 1).

All three are in Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy"
(NeurIPS 2020).
"""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from functools import cached_property
from typing import Literal, Self

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.terms import Terms

_ORDERS = 1 + np.geomspace(1e-3, 1e6, 4000)  # any α is sound; a finer choice only gains a little
_MARGIN = 1 + 1e-9  # on σ: more than rounding can take from it


def epsilon_of(rho: float, delta: float) -> float:
    """The ε that ρ-zCDP gives at this δ."""
    return float((_ORDERS * rho + _slack(delta)).min())


def _slack(delta: float) -> Floats:
    alpha = _ORDERS
    slack: Floats = np.log1p(-1 / alpha) + (-math.log(delta) - np.log(alpha)) / (alpha - 1)
    return slack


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
        """The zCDP budget that gives (ε, δ), rounded down so that every machine finds the same."""
        best = float(((self.epsilon - _slack(self.delta)) / _ORDERS).max())
        return float(Context(prec=4, rounding=ROUND_FLOOR).create_decimal_from_float(best))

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
