"""Semivalues estimated from samples, in rounds, with the error of the shares that they give.

Where a sampler has control variates, they take most of the noise out. Their coefficients never come
from the sample that they correct, so they add no bias and the samples' spread is the real error.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games import cost
from fedvol_core.games.game import Game, Sampler, Samples
from fedvol_core.games.semivalues import Semivalue, log_counts
from fedvol_core.games.work import Work

FOLDS = 8
# Where every sample is the same, the fit would otherwise explain rounding by rounding.
DAMPING = 1e-8
# The error is itself estimated. So sampling aims a little past the size that should meet the
# tolerance, and a round adds at most this many times the samples so far, in so many tasks.
OVERSHOOT, MOST_GROWTH, ROUND_TASKS = 1.1, 3, 4096
# These bound memory: the values in one task's samples, and in all groups.
TASK_VALUES, GROUP_VALUES = 1 << 15, 1 << 22
MOST_GROUPS = 256


class FlipSampler(Sampler):
    """For any game: a random coalition, and those that differ from it in one player.

    Each difference is what one player adds to some others. Weighted by the inverse of the chance of
    seeing that, it is an unbiased estimate. What a player adds varies most in small coalitions, so
    those are drawn most often, and what each player is worth alone is computed outright.
    """

    def __init__(self, game: Game, semivalue: Semivalue) -> None:
        players, rivals = game.players, game.players - game.among_peers
        self._game, self.first_evaluations, self.evaluations = game, players, players + 1
        weights = semivalue.size_weights(rivals)
        self._alone = weights[0] * game.values(np.eye(players))
        self._chances = np.zeros(players + 1)
        self._chances[1:rivals] = weights[1:] / np.arange(1, rivals)
        self._chances /= self._chances.sum()
        with np.errstate(divide="ignore"):
            each = np.log(self._chances) - log_counts(players)
        # What i adds to some others is seen if they are drawn, either with i or without.
        seen = np.logaddexp(each[:-1], each[1:])
        sizes = np.flatnonzero(self._chances)
        self._factors = np.zeros(players)
        self._factors[sizes] = np.exp(semivalue.log_weights(rivals)[sizes] - seen[sizes])

    def draw(self, random: np.random.Generator, count: int) -> Samples:
        game, players = self._game, self._game.players
        values = np.empty((count, game.rows, players))
        for number, size in enumerate(random.choice(players + 1, count, p=self._chances)):
            inside = random.permutation(players) < size
            found = game.values(np.abs(inside[:, None] - np.eye(players, players + 1)))
            factors = np.where(inside, -self._factors[size - 1], self._factors[size])
            values[number] = self._alone + factors * (found[:, :-1] - found[:, -1:])
        if game.among_peers:
            values *= 1 - np.eye(players)
        return Samples(values, np.empty((count, 0, players)), np.ones(count))


@dataclass(frozen=True)
class Estimate:
    values: Floats  # (R, P) semivalues
    error: Floats  # (P,) half of a 95% interval for a share
    samples: int
    needed: int  # further samples, to reach the tolerance or the most that are allowed


def estimates(
    game: Game, sampler: Sampler, seed: int, first: int, most: int, tolerance: float, work: Work
) -> Iterator[Estimate]:
    """Ever better estimates, from `first` samples to at most `most`. The last needs no more."""
    size = game.rows * game.players
    step = max(1, min(int(cost.TASK / game.sample_work), TASK_VALUES // size))

    def tasks(start: int, stop: int) -> list[range]:
        return [range(at, min(at + step, stop)) for at in range(start, stop, step)]

    done, groups = 0.2, _Groups(game, min(MOST_GROUPS, GROUP_VALUES // size))
    drawn = [*work.part(0, done).map(partial(_draw, sampler, seed), tasks(0, first))]
    values, weights, coefficients = work.part(done, done).here(cross_fit, drawn)
    groups.add(values, weights)
    while True:
        mean, error = work.part(done, done).here(groups.estimate)
        count, shortfall = groups.samples, float(error.max() / tolerance)
        needed = int(min(most, OVERSHOOT * count * shortfall**2)) - count if shortfall > 1 else 0
        yield Estimate(mean, error, count, needed)
        if not needed:
            return
        more = min(needed, MOST_GROWTH * count, ROUND_TASKS * step)
        before, done = done, done + 0.95 * (1 - done) * more / needed
        task = partial(_corrected, sampler, seed, coefficients)
        for outcome in work.part(before, done).map(task, tasks(count, count + more)):
            groups.add(*outcome)


def _draw(sampler: Sampler, seed: int, numbers: range) -> Samples:
    return sampler.draw(np.random.default_rng([seed, numbers.start]), len(numbers))


def _corrected(
    sampler: Sampler, seed: int, coefficients: Floats, numbers: range
) -> tuple[Floats, Floats]:
    """Samples' values less what (R, C) `coefficients` explain, and their weights."""
    values, controls, weights = _draw(sampler, seed, numbers)
    return values - coefficients @ controls, weights


def cross_fit(drawn: list[Samples]) -> tuple[Floats, Floats, Floats]:
    """Values corrected by fits to the other folds, their weights, and the fit to all folds."""
    values, controls, weights = (np.concatenate(arrays) for arrays in zip(*drawn, strict=True))
    if not (count := controls.shape[1]):
        return values, weights, np.empty((values.shape[1], 0))
    folds = [slice(fold, None, FOLDS) for fold in range(FOLDS)]
    both: Floats = np.concatenate([controls, values], axis=1)
    scale = np.maximum(np.abs(both).max(axis=(0, 2)), 1e-150)
    both -= np.average(both, axis=0, weights=weights)
    both *= weights[:, None, None] / scale[:, None]
    # Each fold shrinks to its triangular factor, which has the same least-squares fit.
    tall = (both[fold].swapaxes(1, 2).reshape(-1, len(scale)) for fold in folds)
    factors = [np.asarray(np.linalg.qr(rows, "r"), np.float64) for rows in tall]

    def fit(parts: list[Floats]) -> Floats:
        stack = np.vstack([*parts, DAMPING * np.eye(count, both.shape[1])])
        solution = np.linalg.lstsq(stack[:, :count], stack[:, count:], rcond=1e-6)[0].T
        return np.asarray(solution * scale[count:, None] / scale[:count], float)

    for number, fold in enumerate(folds):
        values[fold] -= fit(factors[:number] + factors[number + 1 :]) @ controls[fold]
    return values, weights, fit(factors)


class _Groups:
    """Samples, dealt out to groups. Leaving out each group in turn gives the jackknife's error."""

    def __init__(self, game: Game, count: int) -> None:
        self._game, self.samples = game, 0
        self._sums, self._weights = np.zeros((count, game.rows, game.players)), np.zeros(count)

    def add(self, values: Floats, weights: Floats) -> None:
        group = (self.samples + np.arange(len(weights))) % len(self._weights)
        np.add.at(self._sums, group, values * weights[:, None, None])
        np.add.at(self._weights, group, weights)
        self.samples += len(weights)

    def estimate(self) -> tuple[Floats, Floats]:
        """The (R, P) mean, and the (P,) error of its shares."""
        total, weight = self._sums.sum(axis=0), self._weights.sum()
        if not (shares := self._game.shares(total / weight)).any():
            return total / weight, np.full(len(shares), np.inf)
        count = min(self.samples, len(self._weights))
        rest = ((total - self._sums[g]) / (weight - self._weights[g]) for g in range(count))
        variance = (count - 1) * np.var([*map(self._game.shares, rest)], axis=0)
        return total / weight, _student(count - 1) * np.sqrt(variance + _unseen(variance, shares))


def _unseen(variance: Floats, shares: Floats) -> Floats:
    """Variance that a provider's own samples are likely to have missed.

    Where a few rare coalitions carry most of the noise, most providers have not yet been in one.
    Those that have pull the mean variance above the median, and all run that risk.
    """
    scale = np.abs(shares) + np.abs(shares).mean()
    relative = variance / scale**2
    result: Floats = max(relative.mean() - np.median(relative), 0) * scale**2
    return result


def _student(freedom: int) -> float:
    """The 97.5th percentile of Student's t, to within 0.002 from 10 degrees of freedom on."""
    z = NormalDist().inv_cdf(0.975)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
