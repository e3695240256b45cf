"""From the answers so far to the next question's figures, and in the end to each table's matrix."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from fedvol_core import limits
from fedvol_core.arrays import Floats
from fedvol_core.private.accounting import Privacy
from fedvol_core.private.grams import COUNT, LENGTH, GramSums
from fedvol_core.private.prediction.histograms import Margins
from fedvol_core.private.prediction.matrices import (
    LEAST,
    Matrices,
    Measured,
    joined,
    moments,
    power,
)
from fedvol_core.private.prediction.scores import LikelyScores
from fedvol_core.private.prediction.sums import (
    HISTOGRAMS,
    SCORE_UNIT,
    SQUARE_UNIT,
    Histograms,
    Pilot,
    Residuals,
    Topics,
)
from fedvol_core.private.prediction.tables import LikelyTables
from fedvol_core.private.questions import Sums
from fedvol_core.private.script import Transcript
from fedvol_core.utilities.prediction import PENALTY, score_units

# A row's vector is shortened to this many times the mean squared length, and its residual to so
# many root mean squares. Both bias a fit, so both are eased where the tables outweigh the noise.
LONGEST, FARTHEST = 1.2, 1.7
AMPLE, MOST_EASE = 25.0, 4.0  # rows for each feature and unit of noise, from which caps are eased
SOFTNESS = 0.5  # a variance added before whitening: what the penalty holds back stays short
CONSTANT, TARGET = 0.3, 0.2  # parts of a whitened vector's squared length
LEAST_WEIGHT = 0.5  # of an average row
SQUARES_VARY = 0.4  # how far a mean squared residual lies from what is expected, as a part of that

_Layout = TypeVar("_Layout", bound=Sums)


@dataclass(frozen=True)
class Sizes:
    """(M,) noisy counts, each at least 1, and the deviation of their noise."""

    rows: Floats
    distinct: Floats
    rows_error: float
    distinct_error: float


@dataclass(frozen=True)
class Estimator:
    topics: Topics
    transcript: Transcript  # as far as the histograms, at least

    def _answered(self, kind: type[_Layout]) -> tuple[_Layout, Floats, float]:
        """A topic's layout, its (M, size) answers, and the scale of their noise."""
        for one in self.transcript:
            if isinstance(one.asked.sums, kind):
                return one.asked.sums, one.answers, one.asked.noise.scale
        raise LookupError(kind)

    @cached_property
    def sizes(self) -> Sizes:
        """Every message counts the rows, and each count weighs by its precision."""
        layout, sums, noise = self._answered(Histograms)
        (distinct, repeats), error = sums[:, :2].T / layout.row_weight, noise / layout.row_weight
        first = self.topics.scaling.estimates(self.transcript)
        counts, variances = [first.rows, distinct + repeats], [first.rows_error**2, 2 * error**2]
        for one in self.transcript:
            if isinstance(one.asked.sums, Pilot | Residuals):
                gram = one.asked.sums.gram
                counts.append(gram.counts(one.answers[:, : gram.size]))
                variances.append((one.asked.noise.scale / (COUNT * LENGTH**2)) ** 2)
        precisions = 1 / (np.array(variances) + LEAST)
        rows = np.clip(precisions @ counts / precisions.sum(), 1, limits.MAX_ROWS)
        variance = float(1 / precisions.sum())
        distinct = np.clip((rows + distinct - repeats) / 2, 1, rows)
        return Sizes(rows, distinct, variance**0.5, (variance / 4 + error**2 / 2) ** 0.5)

    @cached_property
    def _margins(self) -> Margins:
        layout, sums, noise = self._answered(Histograms)
        return Margins.of(layout, self.topics.features, sums, noise, self.sizes.rows)

    @cached_property
    def ease(self) -> float:
        """How many times wider than their tightest the caps are."""
        terms, part = self.topics.terms, HISTOGRAMS * self.topics.scaling.rest
        # The noise that the terms call for, so that a trial on exact sums has the same caps.
        noise = Privacy.of(terms).noise(part, sensitivity=1).scale
        plenty = np.median(self.sizes.rows) / self.topics.inputs / noise
        return float(np.clip(np.sqrt(plenty / AMPLE), 1, MOST_EASE))

    @cached_property
    def _target_units(self) -> Floats:
        """(t, t) from standardised targets to those whose squared error is the score's."""
        scale = self._answered(Histograms)[0].scale
        return score_units(scale.deviation[-self.topics.targets :])

    def pilot_whitening(self) -> Floats:
        """(w, w) from the histograms alone."""
        mean, covariance = moments(self._margins.pooled(self.sizes.rows))
        covariance *= self._margins.same_column
        split = self.topics.inputs - 1
        turn = power(covariance + SOFTNESS * np.eye(len(mean)), -0.5)
        turn[split:, split:] = self._target_units
        inputs, targets = np.split(np.diag(turn.T @ covariance @ turn), [split])
        turn[split:, split:] *= np.sqrt(TARGET * (inputs.sum() + 0.1) / max(targets.sum(), 0.1))
        return self._whitening(mean, covariance, turn)

    def _whitening(self, mean: Floats, covariance: Floats, turn: Floats) -> Floats:
        """The map of [1, x] that centres x and turns it, and under which the cap is at 1."""
        length = max(np.trace(turn.T @ covariance @ turn), 0.1) / (1 - CONSTANT)
        whitening = np.zeros((len(mean) + 1, len(mean) + 1))
        whitening[0], whitening[1:, 1:] = np.append(np.sqrt(CONSTANT * length), -mean @ turn), turn
        found: Floats = whitening / np.sqrt(length * LONGEST * self.ease)
        return found

    @cached_property
    def _pilot(self) -> tuple[Measured, Floats]:
        """The pilot's matrices, and the estimate of their sum: both of the unwhitened vectors."""
        layout, sums, noise = self._answered(Pilot)
        whitening = layout.gram.whitening
        back = np.linalg.inv(whitening).astype(np.float64)
        rows, margins = self.sizes.rows, self._margins
        guesses = whitening.T @ joined(rows, margins.means, margins.within) @ whitening
        measured, _ = _unweighted(layout.gram, sums, noise, guesses, rows)
        pooled = Matrices.of(guesses.sum(axis=0, keepdims=True), [measured.pooled()]).mean[0]
        return measured.in_basis(back), back.T @ pooled @ back

    def residual_figures(self) -> tuple[Floats, Floats]:
        """The (p, p) whitening of the inputs, and the (w, t) map from a row to its residuals."""
        (measured, pooled), split = self._pilot, self.topics.inputs - 1
        (mean, covariance), rows = moments(pooled), self.sizes.rows.sum()
        inputs, identity = covariance[:split, :split], np.eye(split)
        whitening = self._whitening(mean[:split], inputs, power(inputs + SOFTNESS * identity, -0.5))

        # The fit is held back by the penalty, and by as much as the noise could make of nothing.
        blur = measured.pooled().deviations[0] / rows * measured.turn.T @ measured.turn
        held = PENALTY / rows * identity + np.sqrt(split / 2) * blur[1 : split + 1, 1 : split + 1]
        slopes = np.linalg.solve(inputs + held, covariance[:split, split:])
        fit = np.vstack([mean[:split] @ slopes - mean[split:], -slopes, np.eye(len(slopes.T))])
        fit = fit @ self._target_units
        square = np.trace(fit.T @ (pooled / rows + blur) @ fit) + LEAST
        cap = max(FARTHEST * self.ease * np.sqrt(square), self._between_classes)
        return whitening, fit / (whitening[0, 0] * cap)

    @property
    def _between_classes(self) -> float:
        """How far apart two classes lie; 0 for a number.

        A lower cap would cut the rows of a rare outcome, and shelter those with a wrong one.
        """
        if not self.topics.terms.read_columns[-1].has_levels:
            return 0.0
        deviation = self._answered(Histograms)[0].scale.deviation[-1]
        return float(np.linalg.norm(self._target_units[-1]) / deviation)

    def _uncut(self, square: float) -> float:
        """The part of normal residuals with this mean square that lie within the cap, at 1.

        Only those follow a change of the fit, so the scores are too small by that factor.
        """
        return 1.0 if self._between_classes else math.erf((2 * square) ** -0.5)

    def tables(self) -> LikelyTables:
        layout, sums, noise = self._answered(Residuals)
        (pilot, pooled), inputs, rows = self._pilot, layout.gram.width, self.sizes.rows
        whitening, (gram_sums, scores, squares) = layout.gram.whitening, layout.parts(sums)
        # From a row's vector to its whitened inputs and its residuals.
        basis = np.column_stack([np.eye(len(pooled), inputs) @ whitening, layout.fit])
        basis[:, inputs:] *= whitening[0, 0]

        covariance = moments(pooled[:inputs, :inputs])[1]
        guesses = whitening.T @ self._margins.guesses(rows, covariance) @ whitening
        measured, weights = _unweighted(layout.gram, gram_sums, noise, guesses, rows)
        grams = Matrices.of(guesses, [measured, pilot.in_basis(basis[:, :inputs])])

        expected = np.trace(basis[:, inputs:].T @ pooled @ basis[:, inputs:]) / rows.sum()
        errors = noise * SQUARE_UNIT / weights / rows
        squares = squares / weights / rows
        error = np.linalg.norm(errors * rows) / rows.sum()
        overall, overall_error = _towards(expected, squares @ rows / rows.sum(), error)
        squares, errors = _towards(overall, squares, errors)

        fit = -np.linalg.solve(whitening, basis[:inputs, inputs:])
        weights = weights * self._uncut(float(np.median(squares)))
        noisy, deviations = scores / weights[:, None, None], noise * SCORE_UNIT / weights
        variances = squares / self.topics.targets
        likely = LikelyScores.of(noisy, deviations, grams.mean, rows.sum(), variances, fit)
        errors = np.hypot(errors, overall_error)
        return LikelyTables(np.linalg.inv(basis), grams, likely, rows * squares, rows * errors)


def _unweighted(
    layout: GramSums, sums: Floats, noise: float, guesses: Floats, rows: Floats
) -> tuple[Measured, Floats]:
    """The measured matrices with the shortening made up for, and each table's (M,) mean weight.

    The guesses tell which tables have long rows, and the sum of all traces how much they lost.
    """
    matrices, traces = layout.matrices(sums), np.einsum("mii->m", guesses)
    weights = (1 + (traces / rows) ** 4) ** -0.25  # a smooth min(1, 1 / the mean squared length)
    expected, error = weights @ traces, layout.deviation(noise) * np.sqrt(guesses[:, 0].size)
    trust = 1 / (1 + (10 * error / expected) ** 2)
    ratio = 1 + trust * (np.einsum("mii->", matrices) / expected - 1)
    weights = np.minimum(weights * max(ratio, LEAST_WEIGHT), 1)
    deviations = layout.deviation(noise) / weights
    return Measured(matrices / weights[:, None, None], deviations, np.eye(layout.width)), weights


def _towards(expected: Floats, noisy: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Positive estimates of mean squares, and their errors."""
    prior = (SQUARES_VARY * expected) ** 2 + np.maximum((noisy - expected) ** 2 - 4 * errors**2, 0)
    kept = prior / (prior + errors**2 + LEAST**2)
    found = np.maximum(expected + kept * (noisy - expected), errors * kept + LEAST)
    return found, errors * np.sqrt(kept)
