"""What counting each cell once does where a few discrete columns put many rows in a cell."""

import numpy as np

from benchmarks.prediction.data import Split, split
from benchmarks.prediction.studies import judged
from fedvol_core.games import value

CASES = {
    "All ten": slice(None),
    "Age and four flags": [0, 6, 7, 8, 9, 10],
    "`ste` and four flags": [5, 6, 7, 8, 9, 10],
}


def main() -> None:
    print("| Columns | Rows a cell | Score | Score by rows | Money moved | Peers' score |")
    whole = split("heart attack", 0)
    for title, columns in CASES.items():
        one = Split({n: t[:, columns] for n, t in whole.tables.items()}, whole.held_out[:, columns])
        ledger = judged(one.tables, one.held_out)
        # A little noise and tiny cells give nearly every row a cell, so that the fits count rows.
        random = np.random.default_rng(0)
        parted = {n: t.copy() for n, t in one.tables.items()}
        for rows in parted.values():
            rows[:, 0] += random.normal(size=len(rows)) * 0.05
        by_cells = value(ledger)
        by_rows = value(judged(parted, one.held_out, omega=1e-4, match_cells=False))
        paid = ledger.profiles[:-1]
        crowding = sum(a.rows for a in paid) / sum(a.cells for a in paid)
        scores = [v.scoring.score for v in (by_cells, by_rows, value(judged(one.tables)))]
        print(
            f"| {title} | {crowding:.1f} | {scores[0]:.3f} | {scores[1]:.3f} | "
            f"{abs(by_cells.shares - by_rows.shares).sum() / 2:.2f} | {scores[2]:.3f} |"
        )
