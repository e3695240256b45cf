"""Prediction: v_j(S) = max(0, 1 - |y - Xβ_S|² / |y - ȳ|²), over the table of a judge j outside S.

β_S is the ridge fit to the rows of S, and ȳ the judge's own mean. Both sums of squares follow from
the judge's Gram matrix. A category as the target has one indicator for each class, so that its
squared error is the Brier score. Valuing data by a score on held-out rows follows Ghorbani and Zou,
"Data Shapley: Equitable Valuation of Data for Machine Learning" (ICML 2019).
docs/explanation/prediction.md gives the reasons.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fedvol_core import limits
from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms.terms import PEERS
from fedvol_core.utilities import packed
from fedvol_core.utilities.base import Utility
from fedvol_core.utilities.directions import ALL_CONSTANT
from fedvol_core.utilities.features import Features
from fedvol_core.utilities.ramps import FOUR_RAMPS, SIX_RAMPS, TWO_RAMPS, ramps_of
from fedvol_core.utilities.scale import Scale

# In rows, on every coefficient but the constant's.
PENALTY = 20.0
# A wide Gram matrix of few rows can be solved for those rows.
ROWS_PER_FEATURE = 5
FEWEST_PEERS = 3
MOST_PAIRS, PAIRS_IN_ALL = 6, 64
# A judge's target is constant if its variance is below this part of the pooled one.
CONSTANT_TARGET = 1e-9


class Prediction(Utility):
    """Pays for how well a model fitted to a coalition predicts a table outside it."""

    name = "prediction"
    fits = True
    is_judged = True

    @property
    def judge(self) -> str | None:
        return None if self.terms.judge == PEERS else self.terms.judge

    @cached_property
    def choices(self) -> tuple[Features, ...]:
        linear = Features(self.terms.features, constant=True)
        if self.terms.model == "linear":
            return (linear,)
        flexible = (
            # Noise would cost the products more than they bring.
            ramps_of(self.terms, SIX_RAMPS, with_products=not self.terms.epsilon),
            ramps_of(self.terms, SIX_RAMPS, with_products=False),
            ramps_of(self.terms, FOUR_RAMPS, with_products=False),
            ramps_of(self.terms, TWO_RAMPS, with_products=False),
        )
        # A matrix's side says which features it has, so no two choices may be equally wide.
        by_width = {one.width: one for one in (*flexible, linear)}
        return tuple(one for width, one in by_width.items() if width <= limits.MAX_FEATURES + 1)

    def least_rows(self, features: Features) -> int:
        """The fewest rows of which an exact Gram matrix of these features may leave."""
        least = self.terms.min_group
        if least == 1 or not features.can_flatten:
            return least
        return max(least, ROWS_PER_FEATURE * features.width)

    def features_for(self, rows: int) -> Features:
        """The best features of a trusted study whose smallest table has this many rows."""
        allowed = (one for one in self.choices if self.least_rows(one) <= rows)
        return next(allowed, self.choices[-1])

    def work(self, features: Features) -> float:
        return 3 * features.width**2  # a matrix is unpacked, solved and scored

    def fits_each(self, providers: int) -> int:
        """Under noise, pairs of draws. Many providers average out one another's, so need fewer."""
        if not self.terms.epsilon:
            return 1
        return 2 * int(np.clip(PAIRS_IN_ALL // providers, 1, MOST_PAIRS))

    def check_members(self, present: Sequence[str]) -> None:
        if self.judge and self.judge not in present:
            raise InputError(
                f"The judge {quoted(self.judge)} is not among the providers who take part, so no "
                'fit can be scored. Run the study with it, with another judge, or judge = "peers".'
            )
        if self.judge and len(present) < 2:
            raise InputError("There is nobody to value but the judge. Add a provider.")
        if not self.judge and not FEWEST_PEERS <= len(present) <= limits.MAX_PEERS:
            raise InputError(
                f"Providers can judge one another if there are {FEWEST_PEERS} to "
                f"{limits.MAX_PEERS} of them, not {len(present):,}. Name one that holds a trusted "
                'sample instead: judge = "NAME".'
            )


class Scores:
    """The R² of coalitions' fits on each of J judges' tables."""

    def __init__(self, utility: Prediction, scale: Scale, names: list[str], grams: Floats) -> None:
        """`grams` is (M, w, w): the matrix of each of `names`."""
        terms, width = utility.terms, grams.shape[1]
        self.utility, self.features = utility, utility.features_of(width)
        self.judges = np.flatnonzero([utility.judge in (None, name) for name in names])

        of_inputs, deviation = np.split(scale.deviation, [terms.grid_width])
        if not of_inputs.any():
            raise InputError(ALL_CONSTANT)
        if not deviation.any():
            raise InputError(
                f"The target {quoted(terms.target_name)} has one value throughout, so there is "
                "nothing to predict. Name a target that varies."
            )
        self.inputs = width - len(deviation)  # the constant among them
        # This leaves out the constant features, and puts the target in the units of the score.
        self.basis = np.eye(width)
        self.basis[self.features.made_from(np.flatnonzero(of_inputs == 0))] = 0.0
        self.basis[self.inputs :, self.inputs :] = score_units(deviation)

        self.tables: Floats = self.basis.T @ grams @ self.basis
        if utility.judge and np.isinf(self.variation(self.tables[self.judges])).all():
            raise InputError(
                f"The judge {quoted(utility.judge)} has one value of {quoted(terms.target_name)} "
                "throughout, so it cannot tell a good fit from a bad one. Give it a larger sample."
            )

    def fit(self, grams: Floats) -> Floats:
        """(K, inputs, targets) ridge coefficients for (K, w, w) matrices, which it overwrites."""
        inputs, slopes = self.inputs, np.arange(1, self.inputs)
        grams[:, slopes, slopes] += PENALTY
        grams[grams[:, 0, 0] == 0, 0, 0] = 1.0  # nobody's fit is 0
        return _solved(grams[:, :inputs, :inputs], grams[:, :inputs, inputs:])

    def of(self, grams: Floats, judges: Floats) -> Floats:
        """(J, K) floored R² on the judges' (J, w, w) tables, for coalitions' packed matrices."""
        width, inputs = len(self.basis), self.inputs
        fits = self.fit(packed.unpack(grams, width))
        # A row's errors are eᵀv for e = [β, -I], so their sum of squares is the trace of eᵀ G e.
        minus_one = np.broadcast_to(-np.eye(width - inputs), (len(fits), *[width - inputs] * 2))
        errors = np.concatenate([fits, minus_one], axis=1).swapaxes(1, 2).reshape(-1, width)
        products = (errors @ judges.reshape(-1, width).T).reshape(len(errors), len(judges), width)
        squares = np.einsum("kjw,kw->jk", products, errors).reshape(len(judges), len(fits), -1)
        variation = self.variation(judges)[:, None]
        counts = np.isfinite(variation) & (grams[0] > 0)
        return np.where(counts, np.maximum(1 - squares.sum(axis=2) / variation, 0), 0.0)

    def variation(self, judges: Floats) -> Floats:
        """(J,) the target's sum of squares about each judge's own mean; infinite for none."""
        count, sums = judges[:, 0, 0], judges[:, 0, self.inputs :]
        squares = np.einsum("jtt->j", judges[:, self.inputs :, self.inputs :])
        variation = squares - (sums**2).sum(axis=1) / count
        return np.where(variation > CONSTANT_TARGET * count, variation, np.inf)


def score_units(deviation: Floats) -> Floats:
    """(t, t) from standardised targets to those whose squared errors add up to the score's."""
    # The first class has no indicator: its error is minus the sum of the others' errors.
    to_brier = deviation[:, None] * np.linalg.cholesky(np.eye(len(deviation)) + 1)
    units: Floats = to_brier / np.linalg.norm(to_brier)
    return units


def centred(tables: Floats) -> Floats:
    """(M, w, w) matrices of [1, x] become those of [1, x - x̄], each with its own mean."""
    found: Floats = tables - tables[:, :, :1] * tables[:, :1, :] / tables[:, :1, :1]
    found[:, 0, 0] = tables[:, 0, 0]
    return found


def _solved(matrices: Floats, sides: Floats) -> Floats:
    """(K, n, t) solutions, for symmetric (K, n, n) matrices. Cholesky is quicker if n is large."""
    if matrices.shape[1] >= packed.LAPACK_SIDE:
        from scipy.linalg.lapack import dposv  # slow to import, and clients never need it

        found = [dposv(a.T, b, lower=1)[1:] for a, b in zip(matrices, sides, strict=True)]
        # A matrix that was estimated from noisy sums can be indefinite.
        if not any(failed for _, failed in found):
            return np.array([solution for solution, _ in found])
    return np.asarray(np.linalg.solve(matrices, sides), dtype=np.float64)
