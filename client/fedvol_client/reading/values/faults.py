"""What becomes of a value that cannot be read."""

from collections.abc import Callable

import numpy as np
import polars as pl

from fedvol_client.reading.raw import CellError
from fedvol_client.reading.report import Account
from fedvol_core.arrays import Bools


class Faults:
    """One column's faults. They stop the reading, unless it is row by row."""

    def __init__(self, column: str, account: Account, rowwise: bool) -> None:
        self.column = column
        self.account = account
        self.rowwise = rowwise

    def report(self, rows: pl.Series | Bools, problem: str | Callable[[int], str]) -> Bools:
        """Refuse the first of `rows`. Row by row, count and return them: they become missing."""
        mask = np.asarray(rows.fill_null(False) if isinstance(rows, pl.Series) else rows)
        if mask.any():
            if not self.rowwise:
                row = int(mask.argmax())
                raise CellError(row, problem if isinstance(problem, str) else problem(row))
            self.account.count("values-unreadable", int(mask.sum()), column=self.column)
            self.account.assume("assumed-missing", column=self.column)
        return mask
