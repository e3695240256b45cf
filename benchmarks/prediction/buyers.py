"""Buyers with 200 labelled rows, who each pick two sellers out of eight."""

from collections.abc import Iterator

import numpy as np

from benchmarks.prediction.data import OTHER_STATIONS, STATIONS, Tables, table, thinned
from benchmarks.prediction.retraining import all_coalitions, scores
from benchmarks.prediction.studies import judged
from benchmarks.valuation_data import MAKES, cars
from fedvol_core.arrays import Floats
from tests.core.valuation.studies import log_worths
from tests.support import ledger_of

SAMPLE = 200
SEEDS = (0,)
PAIRS = all_coalitions(8)[all_coalitions(8).sum(axis=1) == 2]


def markets(seed: int) -> Iterator[tuple[str, Tables, Tables]]:
    """A name, eight sellers' tables, and those of the buyers who choose among them."""
    random = np.random.default_rng(seed)
    for sellers, buyers in ((STATIONS, OTHER_STATIONS), (OTHER_STATIONS, STATIONS)):
        selling = thinned({name: table("weather_aus", name) for name in sellers}, random)
        buying = {name: random.permutation(table("weather_aus", name)) for name in buyers}
        yield "Weather stations", selling, buying
    makes = thinned({make: cars(make) for make in MAKES}, random)
    for buyer in MAKES:
        selling = {make: rows for make, rows in makes.items() if make != buyer}
        yield "Car makes", selling, {buyer: random.permutation(cars(buyer))}


def places(sellers: Tables, buyers: Tables) -> Floats:
    """(buyers, 3) the place among 28 of the pair picked by prediction, by volume and by rows."""
    truth = scores([*sellers.values()], PAIRS, [rows[SAMPLE:] for rows in buyers.values()])
    volumes = log_worths(ledger_of({n: t[:, :-1] for n, t in sellers.items()}), PAIRS)
    sizes = PAIRS @ [len(rows) for rows in sellers.values()]
    found = []
    for right, rows in zip(truth.T, buyers.values(), strict=True):
        worths = log_worths(judged(sellers, rows[:SAMPLE]), PAIRS)
        place = (right[:, None] <= right).sum(axis=1)
        # Pairs that tie, as when all are worth 0, are picked at random.
        found.append([place[one == one.max()].mean() for one in (worths, volumes, sizes)])
    return np.array(found)


def main(seeds: tuple[int, ...] = SEEDS) -> None:
    found: dict[str, list[Floats]] = {}
    for seed in seeds:
        for name, sellers, buyers in markets(seed):
            found.setdefault(name, []).extend(places(sellers, buyers))
    found["All"] = [case for cases in found.values() for case in cases]
    print("| Buyers | Cases | Prediction | Volume | Most rows |")
    for name, cases in found.items():
        print(f"| {name} | {len(cases)} | {' | '.join(f'{x:.1f}' for x in np.mean(cases, 0))} |")
