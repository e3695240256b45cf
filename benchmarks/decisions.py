"""Prediction for a buyer: python -m benchmarks.decisions [--seeds N]

Does a utility rank the 84 triples of used-car makes as a price model's held-out error does? Data:
"100,000 UK Used Car Data set", Kaggle (adityadesai13).
"""

import argparse
import itertools
import os
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import spearmanr
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import fedvol

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("FEDVOL_TEST_DATA", ROOT.parent / "shared" / "data"))
TERMS = ROOT / "benchmarks" / "cars.toml"
MAKES = ("audi", "bmw", "ford", "hyundi", "merc", "skoda", "toyota", "vauxhall", "vw")
COLUMNS = ["year", "mileage", "tax", "mpg", "engineSize"]
TRIPLES = list(itertools.combinations(MAKES, 3))
HELD_OUT = 0.2
JUDGED = 5  # one in so many of the rows held out is in the buyer's sample


def split(data, seed, fraction=1.0):
    """Each make's table for sale, and one table of the rows held out from all of them."""
    tables, held = {}, []
    for make in MAKES:
        table = pl.read_csv(data / "uk_used_cars" / f"{make}.csv", infer_schema_length=None)
        table = table.rename({"tax(£)": "tax"}, strict=False).select(*COLUMNS, "price")
        table = table.cast(pl.Float64)[np.random.default_rng(seed).permutation(len(table))]
        table = table.head(int(fraction * len(table)))
        cut = int(HELD_OUT * len(table))
        tables[make] = table[cut:]
        held.append(table[:cut])
    return tables, pl.concat(held)


def model_errors(tables, held, trees=100):
    """For each triple, the held-out RMSE in log price of boosted trees trained on its rows."""
    errors = []
    with threadpool_limits(1):
        for triple in TRIPLES:
            train = pl.concat([tables[make] for make in triple])
            model = HistGradientBoostingRegressor(
                max_iter=trees, learning_rate=10 / trees, early_stopping=False, random_state=0
            ).fit(train[COLUMNS].to_numpy(), np.log(train["price"].to_numpy()))
            miss = model.predict(held[COLUMNS].to_numpy()) - np.log(held["price"].to_numpy())
            errors.append(np.sqrt(np.mean(miss**2)))
    return np.array(errors)


def predicted(tables, held):
    """A study that is judged on a sample of the rows held out."""
    return fedvol.simulate(tables | {"buyer": held.gather_every(JUDGED)}, TERMS)


def worths(result):
    return np.array([result.game.value(*triple) for triple in TRIPLES])


def rank_correlation(scores, errors):
    return spearmanr(scores, -errors).statistic


def move_from_copying(tables, held, shares, make):
    """The largest change in any share when `make` submits each row 100 times."""
    copied = predicted(tables | {make: pl.concat([tables[make]] * 100)}, held).shares
    return max(abs(copied[name] - shares[name]) for name in shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="how many splits to try")
    print("| Seed | Chosen by | Rank correlation | Its pick | Place of 84 | RMSE |")
    print("|---|---|---|---|---|---|")
    for seed in range(parser.parse_args().seeds):
        tables, held = split(DATA, seed)
        errors = model_errors(tables, held)
        volume = fedvol.simulate(
            tables, columns=COLUMNS, column={"year": {"min": 1995, "max": 2021}}
        )
        scores = {
            "prediction": worths(predicted(tables, held)),
            # Per dimension is a power of volume, so it ranks sets alike.
            "volume": worths(volume),
            "most rows": np.array([sum(len(tables[make]) for make in one) for one in TRIPLES]),
            "the model itself": -errors,
        }
        for name, score in scores.items():
            best = score.argmax()
            print(
                f"| {seed} | {name} | {rank_correlation(score, errors):.2f} | "
                f"{', '.join(TRIPLES[best])} | {(errors <= errors[best]).sum()} | "
                f"{errors[best]:.3f} |"
            )
        print(f"| {seed} | median triple | | | | {np.median(errors):.3f} |", flush=True)
    tables, held = split(DATA, 0)
    shares = predicted(tables, held).shares
    moves = {make: move_from_copying(tables, held, shares, make) for make in MAKES}
    worst = max(moves, key=moves.get)
    print(f"\nCopying one make 100 times moves a share by at most {moves[worst]:.1e} ({worst}).")


if __name__ == "__main__":
    main()
