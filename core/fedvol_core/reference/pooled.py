"""Shares computed the plain way, from everyone's rows in one place.

This is the yardstick for the federated computation, so it repeats the definitions instead of
importing them: no tokens, no blocks, no running moments, and every coalition from its rows. Under
`merge_radius` each coalition's rows are merged together, whoever holds them.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.errors import InputError
from fedvol_core.reference.judged import judged_shares
from fedvol_core.terms import Terms
from fedvol_core.trusted.merging import merge_rows
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.influence import fills_gaps

MAX_POOLED_PROVIDERS = 12

Coalition = tuple[int, ...]
CellMeans = Callable[[Coalition], tuple[Floats, Floats]]  # the means, and the rows in each cell


def pooled_shares(tables: Sequence[Floats], terms: Terms) -> Floats:
    """Each table's share under the terms. Tables are (n, features), with NaN for missing."""
    check_poolable(len(tables))
    standardised, deviation = _standardised(tables)
    if utility_of(terms).is_judged:
        weight = partial(_weight, terms=terms)
        rows = [np.nan_to_num(z) for z in standardised]
        return judged_shares(rows, deviation, weight, terms)
    worth = _game(_cells(standardised, terms), len(tables), terms)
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
    """Raise InputError if so many providers have too many coalitions to pool each one."""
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


def _standardised(tables: Sequence[Floats]) -> tuple[list[Floats], Floats]:
    """Each table's z, and the pooled deviations. A gap stays NaN."""
    distinct = [_distinct(table)[0] for table in tables]
    pool = np.ma.masked_invalid(np.vstack(distinct))
    mean, deviation = pool.mean(axis=0).filled(0), pool.std(axis=0).filled(0)
    varies = np.ma.ptp(pool, axis=0).filled(0) > 2.0**-22 * np.abs(mean)
    for rows in distinct:
        varies |= np.ma.ptp(np.ma.masked_invalid(rows), axis=0).filled(0) > 2.0**-48 * np.abs(mean)
    standardised = [(table - mean) / np.where(varies, deviation, np.inf) for table in tables]
    return standardised, np.where(varies, deviation, 0.0)


def _distinct(rows: Floats) -> tuple[Floats, Ints]:
    """The distinct rows, and which of them each row is."""
    # Infinity stands in for a missing value, because NaN does not equal itself.
    rows, which = np.unique(np.nan_to_num(rows, nan=np.inf), axis=0, return_inverse=True)
    return np.where(np.isinf(rows), np.nan, rows), which.ravel()


def _cells(tables: Sequence[Floats], terms: Terms) -> CellMeans:
    owner = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    distinct, which = _distinct(np.vstack(tables))

    def cell_of(z: Floats) -> Ints:
        keys = np.floor(np.nan_to_num(z) / terms.omega + 2.0**-16) + 0.0
        return _distinct(keys)[1]

    cells = cell_of(distinct)

    def pooled(coalition: Coalition) -> tuple[Floats, Floats]:
        copies = np.bincount(which[np.isin(owner, coalition)], minlength=len(distinct))
        z, rows, cell = distinct[copies > 0], copies[copies > 0], cells[copies > 0]
        if terms.merge_radius:
            z, rows = merge_rows(z, rows, terms.merge_radius, terms.grid_width)
            cell = cell_of(z)
        counts = np.bincount(cell, rows).astype(np.float64)
        sums = np.column_stack([np.bincount(cell, rows * column) for column in np.nan_to_num(z).T])
        return sums[counts > 0] / counts[counts > 0, None], counts[counts > 0]

    def apart(coalition: Coalition) -> tuple[Floats, Floats]:
        means, counts = zip(*(pooled((member,)) for member in coalition), strict=True)
        return np.vstack(means), np.concatenate(counts)

    return pooled if terms.match_cells or terms.epsilon else apart


def _bounder(own: Floats, terms: Terms) -> tuple[Callable[[Floats], Floats], Floats | None]:
    """What applies `max_influence` to vectors, given each provider's own; and its metric."""
    influence, width = terms.max_influence, own.shape[1]
    if not influence:
        return lambda vectors: vectors, None

    def shortened(vectors: Floats, metric: Floats, most: float) -> Floats:
        squares = np.einsum("ni,ni->n", vectors @ metric, vectors)
        result: Floats = vectors * np.sqrt(most / np.maximum(squares, most))[:, None]
        return result

    shape = shortened(own, np.eye(width), 2 * width)
    spreads, axes = np.linalg.eigh(shape.T @ shape)
    metric = axes / np.maximum(spreads, 1e-6 * spreads[-1]) @ axes.T
    metric *= width / np.einsum("ni,ni->n", shape @ metric, shape).mean()

    def bounded(vectors: Floats) -> Floats:
        if fills_gaps(terms):
            vectors = vectors.copy()
            for row in np.flatnonzero((vectors == 0).any(axis=1)):
                vector, gap = vectors[row], vectors[row] == 0
                vector[gap] = -np.linalg.solve(metric[np.ix_(gap, gap)], metric[gap] @ vector)
        return shortened(vectors, metric, influence * width)

    return bounded, metric


def _game(cells: CellMeans, providers: int, terms: Terms) -> Callable[[Coalition], float]:
    everyone = tuple(range(providers))
    bounded, metric = _bounder(np.vstack([cells((member,))[0] for member in everyone]), terms)

    def cell_means(coalition: Coalition) -> tuple[Floats, Floats]:
        means, counts = cells(coalition)
        return bounded(means), counts

    grand = cell_means(everyone)[0]
    _, singular, directions = np.linalg.svd(grand, full_matrices=False)
    kept = np.flatnonzero(singular**2 > 1e-6 * singular[0] ** 2)[: terms.components]
    whitening = directions[kept].T / singular[kept]
    level = (
        np.eye(len(kept)) if metric is None else whitening.T @ np.linalg.solve(metric, whitening)
    )

    def floored(means: Floats) -> Floats:
        white = means @ whitening
        gram: Floats = white.T @ white
        trace = float(np.trace(np.linalg.solve(level, gram)))
        return gram + terms.floor * trace / len(kept) * level

    unit = np.linalg.inv(np.linalg.cholesky(floored(grand)))

    def log_robust_volume(coalition: Coalition) -> float:
        means, counts = cell_means(coalition)
        spectrum = np.linalg.eigvalsh(unit @ floored(means) @ unit.T)
        spectrum = (spectrum + terms.ridge) / (1 + terms.ridge)
        if spectrum.min() <= 1e-9:
            return -math.inf
        alpha = 1 / (10 * len(counts)) if terms.alpha is None else terms.alpha
        rho = (1 - alpha ** (counts + 1)) / (1 - alpha)
        return float(np.log(spectrum).sum() / 2 + np.log(rho).sum())

    whole = log_robust_volume(everyone)

    power = 2 / len(kept) if utility_of(terms).name == "per-dimension" else 1.0
    return lambda coalition: math.exp(power * (log_robust_volume(coalition) - whole))
