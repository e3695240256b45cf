"""Studies of arrays, by the real plan, disclosure rules and valuation, but with no messages."""

import numpy as np

from benchmarks.prediction.data import Tables, is_yes_or_no
from fedvol.analysis.private_replay import replayed
from fedvol_client.private.noise import with_noise
from fedvol_core.arrays import Floats
from fedvol_core.private.mode import PrivateMode
from fedvol_core.trusted.ledger import Ledger
from tests.support import ledger_of, table_of, terms_of

JUDGE = "judge"


def settings_for(tables: Tables, bounded: bool = False) -> dict[str, object]:
    """Terms for predicting the last column. Bounds are the least and greatest values."""
    pool = np.vstack([*tables.values()])
    columns: dict[str, dict[str, object]] = {}
    for number, values in enumerate(pool.T, 1):
        if is_yes_or_no(values):
            columns[f"x{number}"] = {"kind": "boolean"}
        elif bounded:
            columns[f"x{number}"] = {"min": values.min(), "max": values.max()}
    return {"utility": "prediction", "target": f"x{pool.shape[1]}", "column": columns}


def judged(tables: Tables, sample: Floats | None = None, **settings: object) -> Ledger:
    """A study that is judged on `sample`, which comes last, or else by the peers."""
    if sample is not None:
        tables, settings = tables | {JUDGE: sample}, settings | {"judge": JUDGE}
    return ledger_of(tables, **settings_for(tables) | settings)


def private(tables: Tables, sample: Floats, **settings: object) -> Ledger:
    """A study under the private release, with real noise, that is judged on `sample`."""
    tables = tables | {JUDGE: sample}
    terms = terms_of(tables, **settings_for(tables, bounded=True), judge=JUDGE, **settings)
    own = {name: table_of([rows], terms) for name, rows in tables.items()}
    pool = replayed(PrivateMode(terms), own, with_noise)
    return pool
