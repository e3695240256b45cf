"""Small made-up studies."""

import numpy as np

from tests.support import ledger_of


def study(tables, **settings):
    return ledger_of({f"site-{number}": table for number, table in enumerate(tables)}, **settings)


def unequal(providers, columns, rows=60, seed=0):
    """Gaussian tables that differ in size, centre and spread."""
    rng = np.random.default_rng(seed)
    return [
        rng.normal(rng.normal(0, 0.4, columns), rng.uniform(0.6, 1.4, columns), (size, columns))
        for size in rng.integers(rows, 5 * rows, providers)
    ]


def copies(providers, columns, rows=200, seed=0):
    """Samples of one table, with repeats, so that every shared cell is even."""
    rng = np.random.default_rng(seed)
    pool = rng.normal(size=(rows, columns))
    return [pool[rng.integers(rows, size=n)] for n in rng.integers(rows // 8, rows, providers)]


def with_target(tables, seed=0):
    rng = np.random.default_rng(seed)
    return [np.c_[t, t.sum(axis=1) + t[:, 0] ** 2 + rng.normal(size=len(t))] for t in tables]


def all_coalitions(providers):
    return np.arange(2**providers)[:, None] >> np.arange(providers) & 1 == 1


def log_worths(pool, coalitions):
    """For (K, P) booleans."""
    return pool.game().log_worth(np.array(coalitions, dtype=float).T)


def worths(pool, coalitions):
    return np.exp(log_worths(pool, coalitions))
