"""What each two providers share, from their sketches. Nothing here bears on privacy.

A sketch of N cells in K buckets, with noise σ, has a squared length of about V = N + Kσ². The
cosine of two sketches estimates their common cells over √(V₁V₂). Its inverse hyperbolic tangent,
the *reading*, is nearly normal with the variance 1 / K (Fisher, 1921).

Overlap is of two kinds. Narrow tables meet *by chance*, a little in every pair: too little to see
in one, but all pairs together show its level, and so do the rows that share a cell within a table.
A pair whose reading is far above that level is *found*, and is taken at its reading.
One that is not found moves no share, but what it may hide widens the errors.

Cells count by their squared length here, the longest as 1.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints, evenly

FEWEST_BUCKETS = 32  # so that a reading is nearly normal
FALSE_ALARMS = 0.01  # the chance that some pair of tables with nothing in common is found

# A level is the part of a small table that the largest meets by chance, while that is small. The
# first is no overlap at all, and at the last every table holds all smaller ones.
LEVELS = np.append(0, np.geomspace(2e-3, 30, 60))
# What is believed before the sketches are read.
UNCROWDED = 0.7  # the chance that no two rows of a table share a cell
CROWDING_SPREAD = 0.5  # how far one table's crowding strays from the level, as a part of it
STRAY = 0.02  # the chance of any other crowding, for each factor of e
# Tables meet each other about as their own rows do if they are alike, and less if they are not.
ALIKE, ALIKE_LEVELS, UNLIKE_LEVELS = 0.5, 0.2, 1.0  # that chance, and deviations of the logarithm
UNRELATED = 0.1  # the chance that the one says nothing of the other
RESOLD = 0.1  # the chance that some pair shares more than the level, by any amount
LEAST_ODDS = 0.1  # of that, for one pair; much less could not bear on a 95% interval
# How far one pair strays from the level: a little always, and more the further the level lies under
# that within tables, since the tables must then differ.
ALIKE_SPREAD, UNLIKE_SPREAD = 0.25, 0.35
_MOST_PAIRS = 5_000  # that are asked for the level


@dataclass(frozen=True)
class Crowding:
    """One account of how many rows chance has put in a cell with another of their own table."""

    rows: Floats  # (M,)
    error: float
    chance: float  # that this account is the right one

    def belief(self, sizes: Floats, cells: Floats) -> Floats:
        """The chance of each of `LEVELS` being that at which the rows of one table meet."""
        loads = np.maximum(LEVELS[:, None] * sizes / sizes.max(), 1e-12)
        expected = (np.expm1(loads) / loads - 1) * cells
        error = np.hypot(self.error, CROWDING_SPREAD * expected)
        fit = np.exp(-(((self.rows - expected) / error) ** 2) / 2) / error
        fit += STRAY / (np.abs(self.rows) + self.error)
        prior = np.where(LEVELS == 0, UNCROWDED, (1 - UNCROWDED) / (len(LEVELS) - 1))
        return _chances(np.log(prior) + np.log(fit).sum(axis=1))


@dataclass(frozen=True)
class EstimatedOverlap:
    """Among M providers. Arrays of the shape (P,) have an entry for each pair."""

    sketches: Floats  # (M, K)
    noise: float  # σ
    sizes: Floats  # (M,) N
    cells: Floats  # (M,)
    crowdings: tuple[Crowding, ...]

    def common(self, random: np.random.Generator | None = None) -> Floats:
        """(M, M) the best estimate, or with `random` one truth that the sketches allow."""
        level, is_apart = self._level, self._found
        if random:
            level = random.choice(LEVELS, p=self._belief)
            is_apart = random.random(len(is_apart)) < self._apart
        pairs = slice(None) if level else np.flatnonzero(is_apart)
        expected, spread = self._by_chance(level, pairs)
        trust = np.where(is_apart[pairs], 1, spread**2 / (spread**2 + self._error**2))
        reading = expected + trust * (self._readings[pairs] - expected)
        if random:
            reading += random.normal(size=len(trust)) * self._error * np.sqrt(trust)
        return self._matrix(reading, pairs)

    def beyond_chance(self) -> Floats:
        """(M, M) for found pairs, the part of i that j holds beyond what chance gives.

        It is a part of all i's cells: on a grid that is nearly full, noise decides the few others.
        """
        # If all tables are one, the level is high, though the rows within each do not meet.
        # If rows repeat within tables, chance may be at work even where the level is low.
        likely, most = LEVELS[np.searchsorted(self._belief_within.cumsum(), (0.75, 0.99))]
        level = float(np.clip(self._level, likely, 2 * most))
        pairs = np.flatnonzero(self._above(level))
        chance = self._matrix(self._by_chance(level, pairs)[0], pairs)
        seen = self._matrix(self._readings[pairs], pairs)
        return (seen - chance) / self.sizes[:, None]

    @cached_property
    def _pairs(self) -> tuple[Ints, ...]:
        return np.triu_indices(len(self.sizes), 1)

    @cached_property
    def _smaller(self) -> Floats:
        smaller: Floats = np.minimum(*self.sizes[np.array(self._pairs)])
        return smaller

    @cached_property
    def _larger(self) -> Floats:
        larger: Floats = np.maximum(*self.sizes[np.array(self._pairs)])
        return larger

    @cached_property
    def _unit(self) -> Floats:
        """(P,) the common cells that would give a cosine of 1."""
        lengths = np.sqrt(self.sizes + self.sketches.shape[1] * self.noise**2)
        unit: Floats = np.multiply(*lengths[np.array(self._pairs)])
        return unit

    @cached_property
    def _readings(self) -> Floats:
        lengths = np.linalg.norm(self.sketches, axis=1, keepdims=True)
        directions = self.sketches / np.maximum(lengths, 1e-300)
        return _reading((directions @ directions.T)[self._pairs])

    @property
    def _error(self) -> float:
        return 1 / math.sqrt(max(self.sketches.shape[1] - 1.5, 1))

    @cached_property
    def _threshold(self) -> float:
        """In errors. A reading's tails fall as cosh^-K does, a little slower than normal ones."""
        normal = -NormalDist().inv_cdf(FALSE_ALARMS / max(len(self._readings), 1))
        return math.acosh(math.exp((normal * self._error) ** 2 / 2)) / self._error

    def _matrix(self, readings: Floats, pairs: Ints | slice) -> Floats:
        common = np.zeros((len(self.sizes), len(self.sizes)))
        amounts = np.clip(np.tanh(readings) * self._unit[pairs], 0, self._smaller[pairs])
        common[self._pairs[0][pairs], self._pairs[1][pairs]] = amounts
        return common + common.T

    def _by_chance(self, level: float, pairs: Ints | slice) -> tuple[Floats, Floats]:
        """The readings that chance gives these pairs, and how far one may stray."""
        small, large, unit = self._smaller[pairs], self._larger[pairs], self._unit[pairs]
        met = _met(small, large, level / self.sizes.max())
        within = _met(small, large, max(level, self._within) / self.sizes.max())
        variance = ALIKE_SPREAD**2 * met**2 * (1 - met / small)
        variance += UNLIKE_SPREAD**2 * met * (within - met)
        return _reading(met / unit), np.sqrt(np.maximum(variance, 0)) / unit

    @cached_property
    def _belief(self) -> Floats:
        """The chance of each of `LEVELS`. A pair that is found says nothing more of them."""
        pairs, logs = evenly(np.arange(len(self._readings)), _MOST_PAIRS), np.log(self._prior())
        # Pairs that share cells err together, which inflates the variance of their mean reading.
        cosine = math.tanh(max(self._readings.sum(), 0) / max(len(self._readings), 1))
        together = ((1 + (len(self.sizes) - 1) * cosine) / (1 + cosine)) ** 2
        inflation = 1 + (together - 1) * len(pairs) / max(len(self._readings), 1)
        for number, level in enumerate(LEVELS):
            expected, spread = self._by_chance(level, pairs)
            error = np.hypot(spread, self._error)
            off = np.minimum((self._readings[pairs] - expected) / error, self._threshold)
            logs[number] -= (off**2 / 2 + np.log(error)).sum() / inflation
        return _chances(logs)

    def _prior(self) -> Floats:
        logs, within = np.log(LEVELS[1:]), self._belief_within
        above = logs[:, None] - logs
        alike = np.exp(-((above / ALIKE_LEVELS) ** 2) / 2)
        unlike = np.exp(-((above / UNLIKE_LEVELS) ** 2) / 2) * (above <= 0)
        given = ALIKE * alike / alike.sum(axis=0) + (1 - ALIKE) * unlike / unlike.sum(axis=0)
        related = np.append(within[0], given @ within[1:])
        prior: Floats = (1 - UNRELATED) * related + UNRELATED / len(LEVELS)
        return prior

    @cached_property
    def _belief_within(self) -> Floats:
        beliefs = [one.chance * one.belief(self.sizes, self.cells) for one in self.crowdings]
        total: Floats = np.sum(beliefs, axis=0)
        return total

    @cached_property
    def _within(self) -> float:
        return _median(self._belief_within)

    @cached_property
    def _level(self) -> float:
        return _median(self._belief)

    @cached_property
    def _found(self) -> Bools:
        return self._above(self._level)

    def _above(self, level: float) -> Bools:
        expected, spread = self._by_chance(level, slice(None))
        return self._readings - expected > self._threshold * np.hypot(spread, self._error)

    @cached_property
    def _apart(self) -> Floats:
        """(P,) the chance that a pair shares more than the level, given its reading."""
        expected, spread = self._by_chance(self._level, slice(None))
        error, whole = np.hypot(spread, self._error), _reading(self._smaller / self._unit)
        above = np.minimum((self._readings - expected) / error, 20)
        shifts = np.linspace(0.125, 0.875, 4)[:, None] * (whole - expected) / error
        odds = RESOLD / len(above) * np.exp(shifts * (above - shifts / 2)).mean(axis=0)
        return np.where(odds > LEAST_ODDS, odds / (1 + odds), 0)


def _chances(logs: Floats) -> Floats:
    """Chances that sum to 1, from their logarithms up to a constant."""
    chances: Floats = np.exp(logs - logs.max())
    return chances / float(chances.sum())


def _median(belief: Floats) -> float:
    """Of `LEVELS`. It is 0 unless there is more evidence for chance overlap than against."""
    return float(LEVELS[np.searchsorted(belief.cumsum(), 0.5)])


def _met(small: Floats, large: Floats, rate: float) -> Floats:
    """The cells that tables of these sizes share, if they are samples of one population.

    n rows fill about log(1 + rate · n) / rate cells, as in Fisher's logarithmic series. So two
    tables' cells tell their rows, and those tell the cells of their union.
    """
    if not rate:
        return np.zeros(len(small))
    met: Floats = small - np.log1p(-np.exp(rate * (small - large)) * np.expm1(-rate * small)) / rate
    return met


def _reading(cosines: Floats) -> Floats:
    return np.arctanh(np.clip(cosines, -1 + 1e-9, 1 - 1e-9))
