"""Shares computed the plain way, from everyone's rows in one place.

This is the yardstick for the federated computation, so it repeats the definitions instead of
importing them: no tokens, no blocks, no running moments, and every coalition from its rows.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError
from fedvol_core.reference.judged import judged_shares
from fedvol_core.releases import release_of
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of

MAX_POOLED_PROVIDERS = 12

Coalition = tuple[int, ...]
CellMeans = Callable[[Coalition], tuple[Floats, Floats]]  # the means, and the rows in each cell


def pooled_shares(tables: Sequence[Floats], terms: Terms) -> Floats:
    """Each table's share under the terms. Tables are (n, features), with NaN for missing."""
    check_poolable(len(tables))
    standardised, deviation = _standardised(tables, terms)
    cell_means = _cells(standardised, terms)
    if utility_of(terms).is_judged:
        weight = partial(_weight, terms=terms)
        return judged_shares(standardised, lambda c: cell_means(c)[0], deviation, weight, terms)
    worth = _game(cell_means, len(tables), terms)
    everyone = range(len(tables))
    values = {c: worth(c) for size in everyone for c in combinations(everyone, size + 1)} | {(): 0}
    amounts = np.zeros(len(tables))
    for coalition, value in values.items():
        for member in coalition:
            others = tuple(other for other in coalition if other != member)
            amounts[member] += _weight(len(others), len(tables), terms) * (value - values[others])
    if not amounts.sum() > 0:
        raise InputError(
            f'With value = "{terms.value}" the values of the pooled rows do not add up to anything '
            'positive, so there are no shares to compare with. Use value = "shapley".'
        )
    shares: Floats = amounts / amounts.sum()
    return shares


def check_poolable(providers: int) -> None:
    if providers > MAX_POOLED_PROVIDERS:
        raise InputError(
            f"The pooled computation walks every coalition's rows, and takes at most "
            f"{MAX_POOLED_PROVIDERS} providers, not {providers}. Check a smaller study."
        )


def _weight(others: int, providers: int, terms: Terms) -> float:
    """The weight, up to a constant, of joining a coalition of `others`."""
    absent = providers - 1 - others
    if terms.value == "banzhaf":
        return 1.0
    if terms.value == "leave-one-out":
        return float(absent == 0)
    a, b = terms.beta if terms.value == "beta" else (1.0, 1.0)
    return math.exp(
        math.lgamma(others + b) + math.lgamma(absent + a) - math.lgamma(a) - math.lgamma(b)
    )


def _standardised(tables: Sequence[Floats], terms: Terms) -> tuple[list[Floats], Floats]:
    """Each table's z, and the pooled deviations."""
    # Infinity stands in for a missing value, because NaN does not equal itself.
    uniques = [np.unique(np.nan_to_num(t, nan=np.inf), axis=0, return_counts=True) for t in tables]
    distinct = [np.where(np.isinf(rows), np.nan, rows) for rows, _ in uniques]
    pool = np.ma.masked_invalid(np.vstack(distinct))
    mean, deviation = pool.mean(axis=0).filled(0), pool.std(axis=0).filled(0)
    varies = np.ma.ptp(pool, axis=0).filled(0) > 2.0**-22 * np.abs(mean)
    for rows in distinct:
        varies |= np.ma.ptp(np.ma.masked_invalid(rows), axis=0).filled(0) > 2.0**-48 * np.abs(mean)
    deviation = np.where(varies, deviation, np.inf)
    standardised = []
    for rows, (_, counts) in zip(distinct, uniques, strict=True):
        z = np.nan_to_num((rows - mean) / deviation)
        if terms.merge_radius:
            from fedvol_core.cells.merging import merge_rows

            z, counts = merge_rows(z, counts, terms.merge_radius, terms.grid_width)
        standardised.append(np.repeat(z, counts, axis=0))
    return standardised, np.where(varies, deviation, 0.0)


def _cells(tables: Sequence[Floats], terms: Terms) -> CellMeans:
    width = terms.grid_width
    rows = np.vstack(tables)
    owner = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    keys = np.floor(rows[:, :width] / terms.omega + 2.0**-16) + 0.0
    if not release_of(terms).finds_overlap:
        keys = np.column_stack([keys, owner])
    cell = np.unique(keys, axis=0, return_inverse=True)[1].ravel()

    def cell_means(coalition: Coalition) -> tuple[Floats, Floats]:
        inside = np.isin(owner, coalition)
        counts = np.bincount(cell[inside]).astype(np.float64)
        sums = np.column_stack([np.bincount(cell[inside], column) for column in rows[inside].T])
        return sums[counts > 0] / counts[counts > 0, None], counts[counts > 0]

    return cell_means


def _game(cell_means: CellMeans, providers: int, terms: Terms) -> Callable[[Coalition], float]:
    width, everyone = terms.grid_width, tuple(range(providers))
    grand = cell_means(everyone)[0]
    _, singular, directions = np.linalg.svd(grand[:, :width], full_matrices=False)
    kept = np.flatnonzero(singular**2 > 1e-6 * singular[0] ** 2)[: terms.components]
    whitening = directions[kept].T / singular[kept]

    def log_robust_volume(coalition: Coalition) -> float:
        means, counts = cell_means(coalition)
        white = means[:, :width] @ whitening
        spectrum = (np.linalg.eigvalsh(white.T @ white) + terms.ridge) / (1 + terms.ridge)
        if spectrum.min() <= 1e-9:
            return -math.inf
        alpha = 1 / (10 * len(counts)) if terms.alpha is None else terms.alpha
        rho = (1 - alpha ** (counts + 1)) / (1 - alpha)
        return float(np.log(spectrum).sum() / 2 + np.log(rho).sum())

    def r_squared(coalition: Coalition) -> float:
        # Features are centred and whitened over all cells; the constant is not penalised.
        slopes = grand[:, :width] @ whitening
        centre = slopes.mean(axis=0)
        _, spread, axes = np.linalg.svd(slopes - centre, full_matrices=False)
        axes = axes[spread**2 > 1e-6].T / spread[spread**2 > 1e-6]

        def design(means: Floats) -> Floats:
            features = (means[:, :width] @ whitening - centre) @ axes
            return np.column_stack([np.ones(len(means)), features])

        means = cell_means(coalition)[0]
        x = design(means)
        penalty = np.diag([0.0] + [1 / len(grand) + terms.ridge] * axes.shape[1])
        fit = np.linalg.solve(x.T @ x + penalty, x.T @ means[:, -1])
        residual = grand[:, -1] - design(grand) @ fit
        return max(0.0, float(1 - np.mean(residual**2) / grand[:, -1].var()))

    whole = log_robust_volume(everyone)

    def volume(coalition: Coalition) -> float:
        return math.exp(log_robust_volume(coalition) - whole)

    def per_dimension(coalition: Coalition) -> float:
        return math.exp(2 / len(kept) * (log_robust_volume(coalition) - whole))

    games = {"volume": volume, "per-dimension": per_dimension, "regression": r_squared}
    if not (game := games.get(utility_of(terms).name)):
        raise InputError("This utility has no pooled computation to check with. Leave out --check.")
    return game
