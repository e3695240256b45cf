"""Small made-up studies of a target."""

import numpy as np

from tests.support import ledger_of


def tables_of(*sizes, seed=0, classes=0):
    """Three columns and a target that bends with them. Tables differ in centre and in noise."""
    random, tables = np.random.default_rng(seed), {}
    for number, size in enumerate(sizes):
        x = random.normal(random.normal(0, 0.2, 3), 1, (size, 3))
        y = x[:, 0] + np.abs(x[:, 1]) + x[:, 0] * x[:, 2] / 2
        y += random.normal(0, random.uniform(0.5, 1.5), size)
        target = np.eye(classes)[np.digitize(y, range(classes - 1))][:, 1:] if classes else y
        tables[f"p{number}"] = np.c_[x, target]
    return tables


def study(tables, **settings):
    """Cells are so small that none is shared by chance."""
    width = next(iter(tables.values())).shape[1]
    column = {"y": {"categories": list("abcdef"[: width - 2])}} if width > 4 else {}
    task = {"utility": "prediction", "target": "y", "omega": 0.001, "column": column}
    return ledger_of(tables, **{"columns": ["x1", "x2", "x3"]} | task | settings)
