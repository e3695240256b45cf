"""The judges' games of `utility = "prediction"`, computed the plain way from the rows."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.terms import Terms
from fedvol_core.utilities.prediction import Prediction


def judged_shares(
    tables: Sequence[Floats],
    deviation: Floats,
    weight: Callable[[int, int], float],
    terms: Terms,
) -> Floats:
    """(M,) with 0 for a named judge.

    `tables` are standardised by `deviation`. `weight(k, n)` is that of joining k others in a
    game of n.
    """
    utility, everyone = Prediction(terms), range(len(tables))
    features = utility.features_for(min(map(len, tables)))
    width, named = terms.grid_width, utility.judge

    def split(z: Floats) -> tuple[Floats, Floats]:
        y = z[:, width:] * deviation[width:]
        # The indicator of a category's first class is 1 less the others. For a number, its negative
        # doubles both sums of squares, which leaves R² as it is.
        x, y = features.vectors(z)[:, : -y.shape[1]], np.column_stack([y, -y.sum(axis=1)])
        if not named:
            x[:, 1:], y = x[:, 1:] - x[:, 1:].mean(axis=0), y - y.mean(axis=0)
        return x, y

    own = [split(z) for z in tables]
    judges = {one: own[one] for one in ([terms.providers.index(named)] if named else everyone)}
    players = [one for one in everyone if not named or one not in judges]

    fits = {}
    for size in range(1, len(tables)):
        for coalition in combinations(players, size):
            x, y = map(np.vstack, zip(*(own[one] for one in coalition), strict=True))
            penalty = np.diag([0.0] + [20.0] * (x.shape[1] - 1))
            fits[coalition] = np.linalg.solve(x.T @ x + penalty, x.T @ y)

    shares = np.zeros(len(tables))
    for judge, (x, y) in judges.items():
        variation = ((y - y.mean(axis=0)) ** 2).sum()
        worth: dict[tuple[int, ...], float] = {(): 0.0}
        for coalition, fit in fits.items():
            if judge not in coalition:
                errors = ((y - x @ fit) ** 2).sum()
                worth[coalition] = 1 - errors / variation if errors < variation else 0.0
        values = np.zeros(len(tables))
        for coalition, value in worth.items():
            for member in coalition:
                others = tuple(other for other in coalition if other != member)
                values[member] += weight(len(others), len(tables) - 1) * (value - worth[others])
        if not (named and values.sum() > 0):
            values = np.maximum(values, 0)
        if not values.any():
            values = (np.arange(len(tables)) != judge) * 1.0
        shares += values / values.sum() / len(judges)
    return shares
