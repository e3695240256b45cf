"""The linear baselines of the paper, as games on pooled rows.

A game is an array of 2^M values, one for each coalition; provider i is bit i of the index.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.utilities.scale import Scale, moments_of, pooled_scale

# A study's own thresholds, so that VSV and RVSV differ in the cells alone.
COLLINEAR = 1e-6
FLAT = 1e-9


def paper_scale(tables: Sequence[Floats]) -> Scale:
    """The scale of all rows, copies included. A study counts a provider's distinct rows once."""
    return pooled_scale([moments_of(table) for table in tables])


def volumes(tables: Sequence[Floats]) -> Floats:
    """The plain volume of each coalition of standardised (n, d) tables, over that of all."""
    grams = np.array([table.T @ table for table in tables])
    spread, directions = np.linalg.eigh(grams.sum(axis=0))
    kept = spread > COLLINEAR * spread[-1]
    whiten = directions[:, kept] / np.sqrt(spread[kept])
    grams = whiten.T @ grams @ whiten
    values = np.zeros(1 << len(tables))
    for mask, members in _coalitions(len(tables)):
        spread = np.linalg.eigvalsh(grams[members].sum(axis=0))
        if len(spread) and spread[0] > FLAT:
            values[mask] = np.exp(np.log(spread).sum() / 2)
    return values


def least_squares(rows: Floats) -> Floats:
    """The (d,) weights of least norm that best fit the last of d + 1 columns, with no intercept."""
    # A direction this faint is the rounding left by centring or by collinear columns.
    return np.asarray(np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=1e-10)[0], np.float64)


def squared_error(weights: Floats, rows: Floats) -> float:
    """The mean squared error of (d,) weights on rows with the target last."""
    return float(np.mean((rows[:, :-1] @ weights - rows[:, -1]) ** 2))


class ValidationLoss:
    """The validation error of least squares by coalition. All tables have the target last."""

    def __init__(self, tables: Sequence[Floats], validation: Floats) -> None:
        # A table's triangular factor has the same fits and summed errors, in at most d + 1 rows.
        self._factors = [np.linalg.qr(table, mode="r") for table in tables]
        factor = np.linalg.qr(validation, mode="r")
        self._validation = factor * np.sqrt(len(factor) / len(validation))

    def of(self, members: Sequence[int]) -> float:
        """With no members the weights are 0: on standardised rows, that predicts the mean."""
        if not members:
            return squared_error(np.zeros(self._validation.shape[1] - 1), self._validation)
        rows = np.concatenate([self._factors[i] for i in members])
        return squared_error(least_squares(rows), self._validation)

    def falls(self) -> Floats:
        """The game of VLSV: how far each coalition lowers the error of the empty one."""
        errors = [self.of(members) for _, members in _coalitions(len(self._factors))]
        return np.array([errors[0] - error for error in errors])

    def leave_one_out(self) -> Floats:
        """(M,): the rise in the error of all when each provider is left out."""
        everyone = range(len(self._factors))
        error = self.of(everyone)
        return np.array([self.of([j for j in everyone if j != i]) - error for i in everyone])


def _coalitions(providers: int) -> Iterator[tuple[int, list[int]]]:
    for mask in range(1 << providers):
        yield mask, [i for i in range(providers) if mask >> i & 1]
