"""The same buyers with made-up prices: the recommended set beside the one that scores highest."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from benchmarks.prediction.buyers import SAMPLE, markets
from benchmarks.prediction.data import Tables
from benchmarks.prediction.private import pool_of
from benchmarks.prediction.retraining import scores
from benchmarks.prediction.studies import JUDGE, judged
from fedvol_core.arrays import Floats
from fedvol_core.games import Pool
from tests.analysis.studies import result_of

SEED = 0  # the rule was tuned on seed 100
LEAST_PRICE, MOST_PRICE, SPEND = 500, 1_500, 4_000

Study = Callable[[Tables, Floats], Pool]
STUDIES: dict[str, Study] = {
    "Trusted": judged,
    "ε = 3": lambda sellers, sample: pool_of(sellers | {JUDGE: sample}, SEED),
}


def buyers(seed: int) -> Iterator[tuple[Tables, dict[str, int], Floats]]:
    """The sellers, their prices, and the buyer's rows."""
    random = np.random.default_rng(seed)
    for _, sellers, buying in markets(seed):
        for rows in buying.values():
            prices = random.integers(LEAST_PRICE, MOST_PRICE + 1, len(sellers)).tolist()
            yield sellers, dict(zip(sellers, prices, strict=True)), rows


def purchase(study: Study, sellers: Tables, prices: dict[str, int], rows: Floats) -> list[float]:
    """The costs of the best set and the recommended one, and their retrained R² on other rows."""
    choice = result_of(study(sellers, rows[:SAMPLE])).choose(prices=prices, spend=SPEND)
    sets, tables = (choice.best, choice.recommended), [*sellers.values()]
    members = [np.isin([[*sellers]], one.names) for one in sets]
    retrained = [max(scores(tables, one, [rows[SAMPLE:]]).item(), 0) for one in members]
    return [*(float(one.cost) for one in sets), *retrained]


def measure(study: Study, cases: Iterable[tuple[Tables, dict[str, int], Floats]]) -> Floats:
    return np.array([purchase(study, *case) for case in cases])


def main() -> None:
    print("| Study | Cost: best | Recommended | R²: best | Recommended | Lost | At most |")
    for name, study in STUDIES.items():
        found = measure(study, buyers(SEED))
        (dear, cheap, best, recommended), lost = found.mean(axis=0), found[:, 2] - found[:, 3]
        print(
            f"| {name} | {dear:,.0f} | {cheap:,.0f} | {best:.3f} | {recommended:.3f} | "
            f"{lost.mean():.4f} | {lost.max():.3f} |",
            flush=True,
        )
