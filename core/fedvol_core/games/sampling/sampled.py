"""Values from random orders of arrival, each paired with its reverse.

A pair gives every provider one sample of its value, with a weight. Control variates take most of
the noise out. Their coefficients never come from the pair that they correct, so they add no bias
and the spread of the samples is the real error.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.games import cost
from fedvol_core.games.sampling.chains import Chains
from fedvol_core.games.sampling.controls import Controls
from fedvol_core.games.sampling.orders import Orders
from fedvol_core.games.semivalues import semivalue_of
from fedvol_core.games.work import Work
from fedvol_core.terms import Terms

FOLDS = 8
# Where every pair gives the same sample, the fit would otherwise explain rounding by rounding.
DAMPING = 1e-8
ROUND_TASKS = 4096
# The error is itself estimated. So sampling aims a little past the size that should meet the
# tolerance, and a round adds at most this many times the sample so far.
OVERSHOOT, MOST_GROWTH = 1.1, 3
# Steps of all orders in one task, which bounds its memory.
TASK_STEPS = 1 << 14


@dataclass(frozen=True)
class Estimate:
    """The values of M providers under U utilities, after so many pairs of orders."""

    values: Floats  # (U, M) not yet normalised
    error: Floats  # (M,) half of a 95% interval for a share under the terms' utility
    pairs: int


class Sampler:
    def __init__(self, chains: Chains, terms: Terms, alone: Floats) -> None:
        game = chains.game
        self._providers, self._seed = game.providers, terms.seed
        without = np.exp(chains.without())
        semivalue = semivalue_of(terms)
        self._chains, self._controls = chains, Controls(game, semivalue, alone, without)
        self._orders = Orders(game, without[game.paid])
        self._weights = game.providers * semivalue.size_weights(game.providers)

    def draw(self, pairs: range) -> tuple[Floats, Floats, Floats]:
        """(n, U, M) plain samples, (n, controls, M) the controls less their means, (n,) weights."""
        rng = np.random.default_rng([self._seed, pairs.start])
        forward, weights = self._orders.draw(rng, len(pairs))
        orders = np.vstack([forward, forward[:, ::-1]])
        values, cells = self._chains.walk(orders)
        ranks = np.argsort(forward, axis=1)
        controls = self._by_provider(self._controls.steps(orders, cells), ranks)
        samples = self._by_provider(np.diff(values, prepend=0), ranks)
        return samples, controls - self._controls.known, weights

    def corrected(self, coefficients: Floats, pairs: range) -> tuple[Floats, Floats]:
        """(n, U, M) samples less what (U, controls) `coefficients` explain, and (n,) weights."""
        samples, controls, weights = self.draw(pairs)
        return samples - coefficients @ controls, weights

    def _by_provider(self, steps: Floats, ranks: Ints) -> Floats:
        weighted = steps * self._weights
        paired = (weighted[:, : len(ranks)] + weighted[:, len(ranks) :, ::-1]) / 2
        return np.take_along_axis(paired, ranks[None], axis=2).swapaxes(0, 1)


class RunningError:
    """Running moments of weighted samples, for the error of shares: means over their sum."""

    def __init__(self, first: Floats, weights: Floats, utility: int) -> None:
        self._origin, self._utility = np.average(first, axis=0, weights=weights), utility
        # Values can be so small that their squares would underflow.
        self._unit = float(np.abs(first[:, utility]).max()) or 1.0
        self._count, self._weight, self._sums = 0, 0.0, np.zeros(first.shape[1:])
        # Under squared weights: the sums of 1, x, x², x · total and total².
        self._moments = np.zeros((5, first.shape[2]))
        self.add(first, weights)

    def add(self, samples: Floats, weights: Floats) -> None:
        centred = samples - self._origin
        self._count += len(samples)
        self._weight += weights.sum()
        self._sums += np.tensordot(weights, centred, 1)
        own = centred[:, self._utility] / self._unit
        total = np.broadcast_to(own.sum(axis=1, keepdims=True), own.shape)
        self._moments += weights**2 @ np.array([own**0, own, own * own, own * total, total * total])

    def estimate(self) -> Estimate:
        count, shift = self._count, self._sums / self._weight
        values = self._origin + shift
        total = values[self._utility].sum()
        if not total > 0:
            return Estimate(values, np.full(values.shape[1], np.inf), count)
        shares = values[self._utility] / total
        ones, sums, own, crossed, whole = self._moments
        mean = (shift[self._utility] - shares * shift[self._utility].sum()) / self._unit
        squares = own - 2 * shares * crossed + shares**2 * whole
        squares += mean * (mean * ones - 2 * (sums - shares * sums.sum()))
        variance = np.maximum(squares, 0) / self._weight**2 * count / (count - 1)
        variance += _unseen(variance, shares)
        return Estimate(values, student(count - 1) * np.sqrt(variance) * self._unit / total, count)


def _unseen(variance: Floats, shares: Floats) -> Floats:
    """Variance that a provider's own samples are likely to have missed.

    Where a few places in an order carry most of the noise, most providers have not yet stood in
    one. Those that have pull the mean variance above the median, and all run that risk.
    """
    scale = np.abs(shares) + np.abs(shares).mean()
    relative = variance / scale**2
    result: Floats = max(relative.mean() - np.median(relative), 0) * scale**2
    return result


def student(freedom: int) -> float:
    """The 97.5th percentile of Student's t, to within 0.002 from 10 degrees of freedom on."""
    z = NormalDist().inv_cdf(0.975)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def estimates(
    chains: Chains, terms: Terms, alone: Floats, work: Work
) -> Iterator[tuple[Estimate, int]]:
    """Ever better estimates, each with the pairs still needed. The last one needs none."""
    game = chains.game
    sampler = work.part(0, 0).here(Sampler, chains, terms, alone)
    most, tolerance = cost.most_pairs(game, terms), cost.tolerance_of(terms, game.providers)
    affordable = int(cost.TASK_SECONDS / cost.pair_seconds(game))
    step = max(1, min(affordable, TASK_STEPS // game.providers))

    def tasks(start: int, stop: int) -> list[range]:
        return [range(at, min(at + step, stop)) for at in range(start, stop, step)]

    done = 0.2
    pilot = tasks(0, min(most, cost.pilot_pairs(game)))
    drawn = list(work.part(0, done).map(sampler.draw, pilot))
    samples, weights, coefficients = work.part(done, done).here(_cross_fit, drawn)
    spread = RunningError(samples, weights, game.paid)
    while True:
        estimate = spread.estimate()
        shortfall = float(estimate.error.max() / tolerance)
        goal = int(min(most, OVERSHOOT * estimate.pairs * shortfall**2)) if shortfall > 1 else 0
        needed = max(goal - estimate.pairs, 0)
        yield estimate, needed
        if not needed:
            return
        more = min(needed, MOST_GROWTH * estimate.pairs, ROUND_TASKS * step)
        before, done = done, done + 0.95 * (1 - done) * more / needed
        stage = work.part(before, done)
        task = partial(sampler.corrected, coefficients)
        for outcome in stage.map(task, tasks(estimate.pairs, estimate.pairs + more)):
            spread.add(*outcome)


def _cross_fit(drawn: list[tuple[Floats, Floats, Floats]]) -> tuple[Floats, Floats, Floats]:
    """Samples corrected by fits to the other folds, their weights, and the fit to all folds."""
    samples, controls, weights = (np.concatenate([task[n] for task in drawn]) for n in range(3))
    folds = [slice(fold, None, FOLDS) for fold in range(FOLDS)]
    count = controls.shape[1]
    both: Floats = np.concatenate([controls, samples], axis=1)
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

    corrected = samples.copy()
    for number, fold in enumerate(folds):
        corrected[fold] -= fit(factors[:number] + factors[number + 1 :]) @ controls[fold]
    return corrected, weights, fit(factors)
