"""How closely each way of valuing follows retraining, on the five federations."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import spearmanr

from benchmarks.prediction.data import FEDERATIONS, MOST_ROWS, Split, split
from benchmarks.prediction.retraining import all_coalitions, scores
from benchmarks.prediction.studies import judged
from fedvol_core.arrays import Floats
from fedvol_core.games import shapley, shares_of
from fedvol_core.trusted.ledger import Ledger
from tests.core.valuation.studies import worths
from tests.support import ledger_of

SEEDS = (0,)  # the model was tuned on seed 100
SIZES = (2, 3, 4)
COALITIONS = all_coalitions(8)

Valued = tuple[Floats, Floats]  # every coalition's worth, and the shares


def valued(ledger: Ledger) -> Valued:
    return worths(ledger, COALITIONS), shares_of(ledger)[0][:8]


def by_rows(one: Split) -> Valued:
    rows = np.array([len(table) for table in one.tables.values()])
    return COALITIONS @ rows, rows / rows.sum()


METHODS: dict[str, Callable[[Split], Valued]] = {
    "Counting rows": by_rows,
    "`volume`": lambda s: valued(ledger_of({name: t[:, :-1] for name, t in s.tables.items()})),
    "Named judge": lambda s: valued(judged(s.tables, s.held_out)),
    "Named judge, linear model": lambda s: valued(judged(s.tables, s.held_out, model="linear")),
    "The peers as judges": lambda s: valued(judged(s.tables)),
}


def truth(one: Split) -> Floats:
    return np.maximum(scores([*one.tables.values()], COALITIONS, [one.held_out])[:, 0], 0)


def agreement(found: Valued, retrained: Floats) -> tuple[float, float]:
    """The rank correlation among coalitions of one size, and the part of the money misplaced."""
    (worth, shares), sizes, right = found, COALITIONS.sum(axis=1), shapley(retrained)
    ranks = [spearmanr(worth[sizes == k], retrained[sizes == k]).statistic for k in SIZES]
    # Coalitions that are all worth the same are not ranked at all.
    return float(np.nan_to_num(ranks).mean()), float(abs(shares - right / right.sum()).sum() / 2)


def measure(method: Callable[[Split], Valued], seeds: Sequence[int] = SEEDS) -> Floats:
    """(federations, 2), as means over the seeds."""
    splits = [[split(name, seed, MOST_ROWS) for seed in seeds] for name in FEDERATIONS]
    return np.array([[agreement(method(s), truth(s)) for s in own] for own in splits]).mean(axis=1)


def main() -> None:
    print(f"| Valued by | Rank correlation | Money misplaced | {' | '.join(FEDERATIONS)} |")
    for name, method in METHODS.items():
        found = measure(method)
        each = " | ".join(f"{rank:.2f}, {money:.2f}" for rank, money in found)
        print(f"| {name} | {found[:, 0].mean():.3f} | {found[:, 1].mean():.3f} | {each} |")
