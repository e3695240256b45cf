"""Studies of arrays, by the real plan, disclosure rules and valuation, but with no messages."""

import numpy as np

from benchmarks.prediction.data import Tables, is_yes_or_no
from fedvol_core.arrays import Floats
from fedvol_core.trusted.ledger import Ledger
from tests.support import ledger_of

JUDGE = "judge"


def settings_for(tables: Tables) -> dict[str, object]:
    """Terms for predicting the last column."""
    pool = np.vstack([*tables.values()])
    flags = [number for number, values in enumerate(pool.T, 1) if is_yes_or_no(values)]
    columns = {f"x{number}": {"kind": "boolean"} for number in flags}
    return {"utility": "prediction", "target": f"x{pool.shape[1]}", "column": columns}


def judged(tables: Tables, sample: Floats | None = None, **settings: object) -> Ledger:
    """A study that is judged on `sample`, which comes last, or else by the peers."""
    if sample is not None:
        tables, settings = tables | {JUDGE: sample}, settings | {"judge": JUDGE}
    return ledger_of(tables, **settings_for(tables) | settings)
