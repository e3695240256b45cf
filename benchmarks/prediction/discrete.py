"""How far a trusted study lies from a fit to the pooled rows, where columns are discrete."""

from benchmarks.prediction.data import split
from benchmarks.prediction.studies import judged
from fedvol_core.games import shares_of
from fedvol_core.reference.pooled import pooled_shares

CASES = {
    "All ten": slice(None),
    "Age and four flags": [0, 6, 7, 8, 9, 10],
    "`ste` and four flags": [5, 6, 7, 8, 9, 10],
}


def distance(case: str, named: bool, seed: int = 0) -> float:
    """The largest difference in a share. The pooled fit withholds and flattens nothing."""
    whole = split("heart attack", seed)
    tables = {name: rows[:, CASES[case]] for name, rows in whole.tables.items()}
    sample = [whole.held_out[:, CASES[case]]] if named else []
    ledger = judged(tables, *sample)
    pooled = pooled_shares([*tables.values(), *sample], ledger.terms)
    return float(abs(shares_of(ledger)[0] - pooled).max())


def main() -> None:
    print("| Columns | Named judge | Peers |")
    for case in CASES:
        print(f"| {case} | {distance(case, True):.4f} | {distance(case, False):.4f} |")
