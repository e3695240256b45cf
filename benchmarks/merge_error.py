"""How often `merge_error` covers a share's distance from the pooled one.

Run from the repository's root: python -m benchmarks.merge_error [SEED...]
The estimate's constants were chosen on seeds 0 and 1, so the default is 2, 3 and 4.
"""

import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.valuation_data import MAKES, cars, housing, wine
from fedvol_core.arrays import Floats
from fedvol_core.reference.pooled import pooled_shares
from fedvol_core.valuation import value
from tests.support import ledger_of

STUDIES = 30  # of each kind, for each seed


def studies(rng: np.random.Generator) -> Iterator[tuple[str, list[Floats], float]]:
    """Kinds of overlap, each with tables and an omega. The last column can serve as a target."""
    houses, wines, makes = housing(), wine(), [cars(make) for make in MAKES]

    def samples(pool: Floats, least: int, most: int) -> list[Floats]:
        sizes = rng.integers(least, most, rng.integers(2, 7))
        return [pool[rng.choice(len(pool), size, replace=False)] for size in sizes]

    def some(pool: Floats, rows: int, columns: int) -> Floats:
        return rng.permutation(rng.permutation(pool)[:rows], axis=1)[:, :columns]

    for _ in range(STUDIES):
        yield "samples of one large table", samples(some(houses, 4000, 6), 500, 3000), 0.1
        yield "samples of one small table", samples(some(wines, 300, 5), 50, 200), 0.1
        yield (
            "one or two grid columns",
            samples(some(houses, 20000, 3)[:, rng.integers(2) :], 200, 2000),
            0.1,
        )
        yield "coarse cells", samples(some(wines, 6000, 4), 200, 1000), 0.5
        chosen = rng.choice(len(makes), rng.integers(2, 6), replace=False)
        yield "car makers", [rng.permutation(makes[i])[:3000] for i in chosen], 0.1


def main(seeds: list[int]) -> None:
    outcomes: dict[tuple[str, str], list[Floats]] = {}
    drawn = (study for seed in seeds for study in studies(np.random.default_rng(seed)))
    for kind, tables, omega in drawn:
        for utility in ("volume", "per-dimension", "regression"):
            target = {"target": f"x{tables[0].shape[1]}"} if utility == "regression" else {}
            used = [table if target else table[:, :-1] for table in tables]
            named = {f"p{number}": table for number, table in enumerate(used)}
            ledger = ledger_of(named, omega=omega, utility=utility, **target)
            valuation = value(ledger)
            if valuation.approximate:
                distance = np.abs(valuation.shares - pooled_shares(used, ledger.terms))
                found = np.array([distance, valuation.merge_error])
                outcomes.setdefault((utility, kind), []).append(found)
                outcomes.setdefault((utility, "all kinds"), []).append(found)
    print(f"{'':44}shares  covered  median distance  median merge_error")
    for (utility, kind), results in sorted(outcomes.items()):
        distance, error = np.hstack(results)
        print(
            f"{utility:15}{kind:29}{len(error):6}{np.mean(distance <= error):9.0%}"
            f"{np.median(distance):17.1e}{np.median(error):20.1e}"
        )


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [2, 3, 4])
