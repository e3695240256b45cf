"""Prints pyDVL's exact Shapley shares: python retraining.py plain|cached JUDGE.csv GROUP.csv...

It runs in pyDVL's environment. The game is fedvol's: a ridge fit to standardised columns is worth
its R² on the judge's rows, and never less than 0. The target is the last column.
"""

import json
import sys
from pathlib import Path

import numpy as np
from pydvl.utils import CachedFuncConfig, InMemoryCacheBackend
from pydvl.valuation import (
    Dataset,
    DeterministicUniformSampler,
    GroupedDataset,
    ModelUtility,
    NoStopping,
    ShapleyValuation,
    SupervisedScorer,
)
from sklearn.linear_model import Ridge

PENALTY = 20.0


def floored_r2(model: Ridge, x: np.ndarray, y: np.ndarray) -> float:
    return max(0.0, model.score(x, y))


def main(case: str, *paths: str) -> None:
    tables = [np.loadtxt(path, delimiter=",", skiprows=1) for path in paths]
    pooled = np.vstack(tables)
    judge, *groups = ((rows - pooled.mean(axis=0)) / pooled.std(axis=0) for rows in tables)
    rows, owners = np.vstack(groups), np.repeat(range(len(groups)), list(map(len, groups)))

    scorer = SupervisedScorer(floored_r2, Dataset(judge[:, :-1], judge[:, -1]), default=0.0)
    # Without a cache, each coalition is fitted once for every group.
    cache = {
        "cache_backend": InMemoryCacheBackend(),
        "cached_func_options": CachedFuncConfig(time_threshold=0),
    }
    options = cache if case == "cached" else {}
    utility = ModelUtility(Ridge(PENALTY), scorer, catch_errors=False, **options)
    sampler = DeterministicUniformSampler()
    valuation = ShapleyValuation(utility, sampler, NoStopping(sampler))
    result = valuation.fit(GroupedDataset(rows[:, :-1], rows[:, -1], owners.tolist())).result
    names = (Path(paths[1 + group]).stem for group in result.indices)
    print(json.dumps(dict(zip(names, result.values / result.values.sum(), strict=True))))


if __name__ == "__main__":
    main(*sys.argv[1:])
