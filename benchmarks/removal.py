"""How far the others' shares move because a removed provider's rows stay in the scale.

Run from the repository's root: python -m benchmarks.removal [SEED...]
The warning's thresholds were chosen on seed 0, so the default is 1 and 2.
"""

import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.valuation_data import MAKES, cars, housing, wine
from fedvol.receipts.replay import replayed_ledger
from fedvol_client.trusted.placing import grids_of
from fedvol_core.arrays import Floats
from fedvol_core.games import value
from fedvol_core.results.departures import distorted_columns
from fedvol_core.utilities.scale import pooled_scale
from tests.support import ledger_of, table_of, terms_of

STUDIES = 10  # of each data set and each slip, for each seed
SLIPS = (1, 1.1, 2.2, 1000)  # factors on one of its columns; mistakes of unit, or none
PROVIDERS = 5


def federations(rng: np.random.Generator) -> Iterator[list[Floats]]:
    makes, houses, wines = [cars(make) for make in MAKES], housing(), wine()
    regions = np.array_split(houses[np.argsort(houses[:, 1])], 12)
    for _ in range(STUDIES):
        alike = [np.array_split(rng.permutation(rows), 12) for rows in (houses, wines)]
        for sites in (makes, regions, np.array_split(wines, 12), *alike):
            chosen = rng.choice(len(sites), PROVIDERS, replace=False)
            yield [rng.permutation(sites[i])[: rng.integers(200, 1000)] for i in chosen]


def effect(tables: list[Floats], utility: str) -> tuple[bool, float]:
    """Whether the result warns, and the largest move of a share, when the last table goes."""
    named = {f"p{number}": rows for number, rows in enumerate(tables[:-1])}
    terms = terms_of(named, utility=utility)
    *staying, gone = (table_of([rows.copy()], terms) for rows in tables)
    own = dict(zip(named, staying, strict=True))
    scale = pooled_scale([table.moments for table in (*staying, gone)])
    ledger = replayed_ledger(own, grids_of(own, scale), scale)
    afresh = value(ledger_of(named, utility=utility)).shares
    return bool(distorted_columns(ledger)), float(np.abs(value(ledger).shares - afresh).max())


def main(seeds: list[int]) -> None:
    moves: dict[tuple[str, bool], list[float]] = {}
    for rng in map(np.random.default_rng, seeds):
        for tables in federations(rng):
            for slip in SLIPS:
                slipped = tables[-1].copy()
                slipped[:, rng.integers(slipped.shape[1])] *= slip
                for utility in ("volume", "per-dimension"):
                    warned, move = effect([*tables[:-1], slipped], utility)
                    moves.setdefault((utility, warned), []).append(move)
    print("utility        warned  studies  median move  95th percentile  largest")
    for (utility, warned), found in sorted(moves.items()):
        median, high, most = np.quantile(found, [0.5, 0.95, 1])
        print(f"{utility:15}{warned!s:6}{len(found):9}{median:13.4f}{high:17.4f}{most:9.4f}")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [1, 2])
