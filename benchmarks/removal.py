"""How far the others' shares move because a removed provider's rows stay in the scale.

Run from the repository's root: python -m benchmarks.removal [SEED...]
The warning's thresholds were chosen on seed 0, so the default is 1 and 2.
"""

import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.valuation_data import MAKES, cars, housing, wine
from fedvol.analysis.private_replay import replayed, transcript_of
from fedvol.receipts.replay import replayed_ledger
from fedvol_client.trusted.placing import grids_of
from fedvol_core.arrays import Floats
from fedvol_core.games import Pool, value
from fedvol_core.private.mode import PrivateMode
from fedvol_core.private.questions import Answered
from fedvol_core.results.departures import distorted_columns
from fedvol_core.utilities.scale import study_scale
from tests.support import ledger_of, table_of, terms_of

STUDIES = 2  # of each data set and each slip, for each seed
SLIPS = (1, 1.1, 2.2, 1000)  # factors on one of its columns; mistakes of unit, or none
PROVIDERS = 5

Tables = dict[str, Floats]


def federations(rng: np.random.Generator) -> Iterator[list[Floats]]:
    makes, houses, wines = [cars(make) for make in MAKES], housing(), wine()
    regions = np.array_split(houses[np.argsort(houses[:, 1])], 12)
    for _ in range(STUDIES):
        alike = [np.array_split(rng.permutation(rows), 12) for rows in (houses, wines)]
        for sites in (makes, regions, np.array_split(wines, 12), *alike):
            chosen = rng.choice(len(sites), PROVIDERS, replace=False)
            yield [rng.permutation(sites[i])[: rng.integers(200, 1000)] for i in chosen]


def trusted(tables: Tables) -> tuple[Pool, Pool]:
    """The pool that is left when the last table goes, and that of a new study without it."""
    staying = dict([*tables.items()][:-1])
    terms = terms_of(staying, budget="1")
    own = {name: table_of([rows.copy()], terms) for name, rows in tables.items()}
    scale = study_scale([table.moments for table in own.values()], terms)
    own.popitem()
    return replayed_ledger(own, grids_of(own, scale), scale), ledger_of(staying, budget="1")


def private(tables: Tables) -> tuple[Pool, Pool]:
    """The same with no noise, which would hide the difference."""
    mode = PrivateMode(terms_of(tables, epsilon=3, budget="1"))
    own = {name: table_of([rows.copy()], mode.terms) for name, rows in tables.items()}
    kept = [Answered(one.asked, one.answers[:-1]) for one in transcript_of(mode, own)]
    own.popitem()
    return mode.script.pool([*own], kept), replayed(mode, own)


def main(seeds: list[int]) -> None:
    moves: dict[tuple[str, bool], list[float]] = {}
    for rng in map(np.random.default_rng, seeds):
        for tables in federations(rng):
            for slip in SLIPS:
                slipped = tables[-1].copy()
                slipped[:, rng.integers(slipped.shape[1])] *= slip
                named = {f"p{n}": rows for n, rows in enumerate([*tables[:-1], slipped])}
                for study in (private, trusted):
                    left, afresh = study(named)
                    move = np.abs(value(left).shares - value(afresh).shares).max()
                    warned = bool(distorted_columns(left))
                    moves.setdefault((study.__name__, warned), []).append(float(move))
    print("study    warned  studies  median move  95th percentile  largest")
    for (kind, warned), found in sorted(moves.items()):
        median, high, most = np.quantile(found, [0.5, 0.95, 1])
        print(f"{kind:9}{warned!s:6}{len(found):9}{median:13.4f}{high:17.4f}{most:9.4f}")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [1, 2])
