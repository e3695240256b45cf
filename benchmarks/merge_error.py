"""How often `merge_error` covers a share's distance from the pooled one.

Run from the repository's root: python -m benchmarks.merge_error [SEED...]
The estimate's constants were chosen on seeds 0 to 3, so the default is 4 and 5.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.valuation_data import MAKES, cars, housing, wine
from fedvol_core.arrays import Floats, Ints
from fedvol_core.games import value
from fedvol_core.reference.pooled import pooled_shares
from fedvol_core.trusted.pool import TrustedPool
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.cells import cell_of
from fedvol_core.utilities.volume import Volumes
from tests.support import ledger_of, table_of, terms_of

STUDIES = 8  # of each kind with a few providers, for each seed
MANY = (15, 15, 40, 200)
ORDERS = 400  # along which the two games of many providers are compared
UTILITIES = ("volume", "per-dimension")
MERGING = {"merge_radius": 0.4}
PAYMENT = {"budget": "1"}
FIVE = ("audi", "bmw", "ford", "skoda", "toyota")

Drawn = tuple[str, list[Floats], dict[str, Any]]


def studies(rng: np.random.Generator) -> Iterator[Drawn]:
    """Kinds of overlap, each with tables and terms. The last column is not valued."""
    houses, wines, makes = housing(), wine(), [cars(make) for make in MAKES]

    def samples(pool: Floats, least: int, most: int, providers: int = 0) -> list[Floats]:
        sizes = rng.integers(least, most, providers or rng.integers(2, 7))
        return [pool[rng.choice(len(pool), size, replace=False)] for size in sizes]

    def some(pool: Floats, rows: int, columns: int) -> Floats:
        return rng.permutation(rng.permutation(pool)[:rows], axis=1)[:, :columns]

    def makers(columns: list[int]) -> list[Floats]:
        chosen = rng.choice(len(makes), rng.integers(2, 6), replace=False)
        return [
            rng.permutation(makes[i])[: rng.integers(1000, 5000), [*columns, 5]] for i in chosen
        ]

    for turn in range(STUDIES):
        yield "Samples of one large table", samples(some(houses, 4000, 6), 500, 3000), {}
        yield "Samples of one small table", samples(some(wines, 300, 5), 50, 200), {}
        yield "One or two columns", samples(some(houses, 20000, rng.integers(2, 4)), 200, 2000), {}
        yield "Coarse cells", samples(some(wines, 6000, 4), 200, 1000), {"omega": 0.5}
        yield "Car makers", makers([0, 1, 2, 3, 4]), {}
        yield "Car makers, two columns", makers([0, rng.choice([1, 3, 4])]), {}
        merged = samples(some(houses, 20000, 6), 200, 2000), makers([0, 1, 2, 3, 4])
        yield "`merge_radius = 0.4`", merged[turn % 2], MERGING
        yield "The same, small tables", samples(some(houses, 20000, 6), 60, 200), MERGING
        yield "With a budget", merged[1 - turn % 2], PAYMENT
    every_car = np.vstack(makes)
    for providers in MANY:
        kind = f"{providers} providers"
        yield kind, samples(some(houses, 60 * providers, 6), 80, 400, providers), {}
        yield kind, samples(every_car[:, [0, 1, 4, 5]], 80, 400, providers), {}


@dataclass(frozen=True)
class Case:
    """A study, with its pooled shares. Those of many providers are along `orders` only."""

    kind: str
    ledger: TrustedPool
    pooled: Floats
    orders: Ints | None

    def measured(self) -> Floats:
        """(2, M) each share's distance from the pooled one, and its `merge_error`."""
        valuation = value(self.ledger)
        shares = valuation.shares
        if self.orders is not None:
            game = self.ledger.game()
            shares = _along(self.orders, game.walk(self.orders)[0][game.volumes.paid])
        return np.array([np.abs(shares - self.pooled), valuation.approximation_error])


def cases(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for kind, drawn, settings in studies(rng):
        named = {f"p{i}": rows[:, :-1] for i, rows in enumerate(drawn)}
        if len(drawn) >= min(MANY):  # only the estimate is wanted of the valuation
            settings = settings | {"method": "sampled", "max_evaluations": 200 * len(drawn)}
        terms = terms_of(named, **settings)
        used = [
            np.repeat(*table_of([rows.copy()], terms).in_memory(), axis=0)
            for rows in named.values()
        ]
        pool = ledger_of(named, **settings)
        for ledger in (pool.with_terms(utility=utility) for utility in UTILITIES):
            if len(used) < min(MANY):
                yield Case(kind, ledger, pooled_shares(used, ledger.terms), None)
            else:
                orders = _balanced_orders(len(used), rng)
                yield Case(kind, ledger, _pooled_along(orders, used, ledger), orders)


def _balanced_orders(providers: int, rng: np.random.Generator) -> Ints:
    """Orders in which each provider takes each place equally often."""
    places = np.arange(providers)
    squares = [
        rng.permutation(providers)[(places[:, None] + rng.permutation(providers)) % providers]
        for _ in range(ORDERS // providers)
    ]
    return np.vstack(squares)


def _along(orders: Ints, values: Floats) -> Floats:
    """Shapley shares from the (n, M) values after each arrival."""
    gains = np.bincount(orders.ravel(), np.diff(values, prepend=0).ravel())
    shares: Floats = gains / gains.sum()
    return shares


def _pooled_along(orders: Ints, tables: list[Floats], ledger: TrustedPool) -> Floats:
    """From the means of each coalition's pooled cells. Π ρ is nearly constant, and left out."""
    terms, utility = ledger.terms, utility_of(ledger.terms)
    z = ledger.scale.standardise(np.vstack(tables))
    cell = np.unique(cell_of(z[:, : terms.grid_width], terms.omega), axis=0, return_inverse=True)[1]
    owner = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    held, entry = np.unique(np.column_stack([cell.ravel(), owner]), axis=0, return_inverse=True)
    totals = np.zeros((len(held), z.shape[1] + 1))  # of each holder's rows in each cell
    np.add.at(totals, entry.ravel(), np.column_stack([z, np.ones(len(z))]))
    first = np.append(True, np.diff(held[:, 0]) > 0)
    values, volumes = [], None
    for order in orders:
        place = np.argsort(order)[held[:, 1]]
        turn = np.argsort(held[:, 0] * len(order) + place)
        sums = totals[turn].cumsum(axis=0)
        sums -= (sums - totals[turn])[first][held[:, 0]]
        vectors = utility.features.vectors(sums[:, :-1] / sums[:, -1:])
        steps = np.empty((len(order), vectors.shape[1], vectors.shape[1]))
        for row, column in zip(*np.triu_indices(vectors.shape[1]), strict=True):
            products = vectors[:, row] * vectors[:, column]
            change = products - np.where(first, 0, np.roll(products, 1))
            steps[:, row, column] = steps[:, column, row] = np.bincount(place[turn], change)
        grams, filled = steps.cumsum(axis=0), np.ones(len(order), dtype=bool)
        volumes = volumes or Volumes(terms, ledger.scale, grams[-1])
        logs = volumes.log_values(volumes.whitened(grams), 0.0 * filled, filled, ~filled)
        values.append(np.exp(logs[volumes.paid]))
    return _along(orders, np.array(values))


def report(every: Iterator[Case]) -> None:
    found: dict[str, dict[str, list[Floats]]] = {}
    for case in every:
        # As parts of the mean share, so that studies of any size can be compared.
        measured = case.measured() * len(case.pooled)
        by_utility = found.setdefault(case.kind, {utility: [] for utility in UTILITIES})
        by_utility[utility_of(case.ledger.terms).name].append(measured)
    print(f"| Overlap | {' | '.join(f'`{utility}`' for utility in UTILITIES)} |\n|---|---|---|")
    found["All"] = {u: [one for kind in found.values() for one in kind[u]] for u in UTILITIES}
    for kind, by_utility in found.items():
        cells = []
        for distance, error in map(np.hstack, by_utility.values()):
            covered = np.mean(distance <= error + 1e-9)
            cells.append(
                f"{covered:.0%} of {len(error)}, {np.median(distance):.2%}, {np.median(error):.2%}"
            )
        print(f"| {kind} | {' | '.join(cells)} |")
    print("\nCovered, median distance, median merge_error; the last two of the mean share.")


def five_makes() -> None:
    """Whole tables, where the largest distance of any make is shown."""
    print("| Columns | Utility | Distance | That make's `merge_error` |\n|---|---|---|---|")
    for label, columns, utility in (
        ("All five", [0, 1, 2, 3, 4], "volume"),
        ("All five", [0, 1, 2, 3, 4], "per-dimension"),
        ("Year and engine size", [0, 4], "volume"),
    ):
        tables = {make: cars(make)[:, columns] for make in FIVE}
        ledger = ledger_of(tables, utility=utility)
        found = Case(
            label, ledger, pooled_shares([*tables.values()], ledger.terms), None
        ).measured()
        distance, error = found[:, found[0].argmax()]
        print(f"| {label} | `{utility}` | {distance:.4f} | {error:.4f} |")
    print(flush=True)


def copies() -> None:
    """Tables that hold one another's rows, under the terms for payment."""
    rows = np.random.default_rng(0).permutation(np.vstack([cars(make)[:, :5] for make in MAKES]))
    first, second, both, fresh = rows[:5000], rows[5000:10_000], rows[:10_000], rows[-1000:]
    print("| Table | Share | `merge_error` | Pooled share |\n|---|---|---|---|")
    for tables in (
        {"whole": both, "half": first, "fresh": fresh},
        {"whole": both, "half": first, "other half": second, "fresh": fresh},
    ):
        ledger = ledger_of(tables, **PAYMENT)
        found, pooled = value(ledger), pooled_shares([*tables.values()], ledger.terms)
        for name, *figures in zip(
            tables, found.shares, found.approximation_error, pooled, strict=True
        ):
            print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |")
    print(flush=True)


if __name__ == "__main__":
    five_makes()
    copies()
    report(case for seed in [*map(int, sys.argv[1:])] or [4, 5] for case in cases(seed))
