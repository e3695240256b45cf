"""From the judges' values to shares. Every judge has an equal pot."""

import numpy as np

from fedvol_core.arrays import Bools, Floats
from fedvol_core.games.judging.game import LEAST_SCORE


def unhelped(values: Floats) -> Bools:
    """(J,) the judges for whom no player has a positive value."""
    found: Bools = values.max(axis=1) <= LEAST_SCORE
    return found


def is_signed(values: Floats, peers: bool) -> bool:
    """Whether shares keep their signs: under a named judge, if the values' sum is positive."""
    return not peers and values.sum() > LEAST_SCORE


def pots(values: Floats, peers: bool) -> Floats:
    """(J, P) the part of each judge's pot that each player gets. Every row sums to 1.

    Negative values count as 0 unless `is_signed`. A judge whom nobody helps divides equally.
    """
    claims = values if is_signed(values, peers) else np.maximum(values, 0.0)
    others = 1 - np.eye(len(values)) if peers else 1.0
    claims = np.where(unhelped(values)[:, None], others, claims)
    parts: Floats = claims / claims.sum(axis=1, keepdims=True)
    return parts


def shares_of(values: Floats, peers: bool) -> Floats:
    """(P,)"""
    shares: Floats = pots(values, peers).mean(axis=0)
    return shares
