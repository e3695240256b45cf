"""Semivalues: φ_i = Σ_S p(|S|) · (v(S + i) - v(S)), over the coalitions S of the others.

From Dubey, Neyman and Weber, "Value Theory Without Efficiency" (1981). Each is a mean, over a
chance q, of what a provider adds when every other one is present with chance q.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError
from fedvol_core.terms import Terms

# The most chances in a quadrature. It is exact for twice as many providers.
MOST_CHANCES = 256


class Semivalue(ABC):
    """How much the coalitions of each size weigh. `semivalue_of` makes it from the terms."""

    last_only = False  # whether it needs no more than all providers, and all but each

    @abstractmethod
    def log_weights(self, providers: int) -> Floats:
        """(M,) the log weight of what a provider adds to one coalition of 0 … M - 1 others."""

    @abstractmethod
    def quadrature(self, providers: int) -> tuple[Floats, Floats]:
        """Chances q, and their weights, which sum to 1."""

    def size_weights(self, providers: int) -> Floats:
        """(M,) the weight of all coalitions of 0 … M - 1 others together. They sum to 1."""
        weights: Floats = np.exp(self.log_weights(providers) + log_counts(providers - 1))
        return weights


@dataclass(frozen=True)
class Beta(Semivalue):
    """q has the Beta(b, a) density, as in Kwon and Zou's "Beta Shapley" (AISTATS 2022).

    A larger `a` favours small coalitions, and (1, 1) is the Shapley value.
    """

    a: float
    b: float

    def log_weights(self, providers: int) -> Floats:
        weights = [_log_beta(k + self.b, providers - 1 - k + self.a) for k in range(providers)]
        return np.array([weight - _log_beta(self.a, self.b) for weight in weights])

    def quadrature(self, providers: int) -> tuple[Floats, Floats]:
        """Gauss's rule: exact up to 512 providers, and beyond that for any smooth game."""
        a, b = self.a, self.b
        # Golub and Welsch: the nodes are the eigenvalues of the Jacobi polynomials' recurrence.
        n = np.arange(1, min(providers // 2 + 1, MOST_CHANCES))
        s = 2 * n + a + b - 2
        centres = np.concatenate(([(b - a) / (a + b)], (b - a) * (a + b - 2) / (s * (s + 2))))
        links = 2 / s * np.sqrt(n * (n + a - 1) * (n + b - 1) * (n + a + b - 2) / (s * s - 1))
        nodes, vectors = np.linalg.eigh(np.diag(centres) + np.diag(links, -1))
        return (1 + nodes) / 2, vectors[0] ** 2


class Banzhaf(Semivalue):
    """q = ½, so every coalition weighs the same."""

    def log_weights(self, providers: int) -> Floats:
        return np.full(providers, -(providers - 1) * math.log(2))

    def quadrature(self, providers: int) -> tuple[Floats, Floats]:
        return np.array([0.5]), np.ones(1)


class LeaveOneOut(Semivalue):
    """q = 1, so only what a provider adds to all the others counts."""

    last_only = True

    def log_weights(self, providers: int) -> Floats:
        return np.append(np.full(providers - 1, -np.inf), 0.0)

    def quadrature(self, providers: int) -> tuple[Floats, Floats]:
        return np.ones(1), np.ones(1)


SHAPLEY = Beta(1.0, 1.0)


def semivalue_of(terms: Terms) -> Semivalue:
    """The semivalue that the terms name."""
    semivalues = {
        "shapley": SHAPLEY,
        "banzhaf": Banzhaf(),
        "beta": Beta(*terms.beta),
        "leave-one-out": LeaveOneOut(),
    }
    return semivalues[terms.value]


def log_counts(players: int) -> Floats:
    """(P + 1,) the logarithm of the number of coalitions of each size."""
    betas: Floats = np.array([_log_beta(k + 1, players + 1 - k) for k in range(players + 1)])
    return -betas - math.log(players + 1)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def members_of(start: int, bits: int, providers: int) -> Floats:
    """(M, 2^bits) ones and zeros for the bit masks from `start`, a multiple of their number.

    Provider i is bit i.
    """
    members = np.empty((providers, 1 << bits))
    members[:bits] = _counting(bits)
    members[bits:] = (start >> np.arange(bits, providers) & 1)[:, None]
    return members


@cache
def _counting(bits: int) -> Floats:
    return (np.arange(1 << bits) >> np.arange(bits)[:, None] & 1).astype(np.float64)


def contributions(values: Floats, members: Floats, weights: Floats) -> Floats:
    """(U, M) what coalitions with (U, K) `values` add to each provider's semivalue."""
    sizes = members.sum(axis=0).astype(np.int64)
    padded = np.concatenate(([0.0], weights, [0.0]))
    inside, outside = values * padded[sizes], values * padded[sizes + 1]
    result: Floats = (inside + outside) @ members.T - outside.sum(axis=1, keepdims=True)
    return result


def shapley(values: Floats) -> Floats:
    """(M,) Shapley values of a game given as (2 ** M,) values, indexed by bit mask."""
    values = np.asarray(values, dtype=np.float64)
    providers = values.size.bit_length() - 1
    if values.ndim != 1 or providers < 1 or values.size != 1 << providers:
        raise InputError(f"A game of M providers has 2 ** M values, not the shape {values.shape}.")
    weights = np.exp(SHAPLEY.log_weights(providers))
    bits = min(providers, 14)
    step, result = 1 << bits, np.zeros(providers)
    for start in range(0, len(values), step):
        members = members_of(start, bits, providers)
        result += contributions(values[None, start : start + step], members, weights)[0]
    return result
