"""Between the terms' (ε, δ) and the ρ of zero-concentrated differential privacy, which adds up.

For every order α > 1, ρ-zCDP is (ε, δ)-differentially private with

    ε = αρ + log(1 - 1/α) + (log(1/δ) - log α) / (α - 1).

See Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy" (NeurIPS 2020).
"""

import math
from decimal import ROUND_FLOOR, Context

import numpy as np

from fedvol_core.arrays import Floats

_ORDERS = 1 + np.geomspace(1e-3, 1e6, 4000)  # any α is sound; a finer choice only gains a little


def epsilon_of(rho: float, delta: float) -> float:
    """The ε that ρ-zCDP gives at this δ."""
    return float((_ORDERS * rho + _slack(delta)).min())


def rho_of(epsilon: float, delta: float) -> float:
    """The ρ that gives (ε, δ), rounded down so that every machine finds the same."""
    best = float(((epsilon - _slack(delta)) / _ORDERS).max())
    return float(Context(prec=4, rounding=ROUND_FLOOR).create_decimal_from_float(best))


def _slack(delta: float) -> Floats:
    alpha = _ORDERS
    slack: Floats = np.log1p(-1 / alpha) + (-math.log(delta) - np.log(alpha)) / (alpha - 1)
    return slack
