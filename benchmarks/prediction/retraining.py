"""The truth to compare with: a boosted model, trained again on every coalition's rows."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from benchmarks.prediction.data import is_yes_or_no
from fedvol_core.arrays import Bools, Floats

# Retraining is the costly part, so its scores are kept between runs.
CACHE = Path(os.environ.get("FEDVOL_BENCHMARK_CACHE", tempfile.gettempdir())) / "fedvol-retraining"
TREES = 60


def all_coalitions(providers: int) -> Bools:
    """(2^M, M), by bit mask."""
    return np.arange(2**providers)[:, None] >> np.arange(providers) & 1 == 1


def retrained(rows: Floats, judges: Sequence[Floats]) -> list[float]:
    """The R² on each of `judges` of a model trained on `rows`."""
    x, y = rows[:, :-1], rows[:, -1]
    common = {"max_iter": TREES, "early_stopping": False, "random_state": 0}
    with threadpool_limits(1):
        if is_yes_or_no(y):
            model = HistGradientBoostingClassifier(max_depth=3, **common).fit(x, y)
            guesses = [model.predict_proba(judge[:, :-1])[:, 1] for judge in judges]
        else:
            model = HistGradientBoostingRegressor(learning_rate=0.15, **common).fit(x, y)
            guesses = [model.predict(judge[:, :-1]) for judge in judges]
    return [
        float(1 - np.mean((judge[:, -1] - guess) ** 2) / judge[:, -1].var())
        for judge, guess in zip(judges, guesses, strict=True)
    ]


def scores(tables: Sequence[Floats], coalitions: Bools, judges: Sequence[Floats]) -> Floats:
    """(K, judges) R² for (K, M) coalitions, not floored. The empty coalition scores 0."""
    digest = hashlib.sha256(str(TREES).encode())
    for array in (*tables, coalitions, *judges):
        digest.update(str(array.shape).encode() + array.tobytes())
    path = CACHE / f"{digest.hexdigest()}.npy"
    if not path.exists():
        found = np.zeros((len(coalitions), len(judges)))
        for row, members in zip(found, coalitions, strict=True):
            if members.any():
                row[:] = retrained(np.vstack([tables[i] for i in np.flatnonzero(members)]), judges)
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, found)
    return np.asarray(np.load(path), dtype=np.float64)
