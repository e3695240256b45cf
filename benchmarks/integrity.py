"""The figures of docs/evaluation/integrity.md: python -m benchmarks.integrity [PART...]"""

import argparse
import os
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

import fedvol
from fedvol_client.reading import ReadOptions, ReadReport, read_table
from fedvol_core.games import value
from fedvol_core.terms import parse_terms
from fedvol_core.trusted.flags import flag_providers, small_providers
from tests.core.integrity import cheats
from tests.core.integrity.playing import bounded_draft, ledger_for, outcome, payment_terms, trial
from tests.support import ledger_of

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("FEDVOL_TEST_DATA", ROOT.parent / "shared" / "data"))
SMALL_GAIN = 0.1
SPLITS = {
    "4 × 1,000": [1000] * 4,
    "4 × 100": [100] * 4,
    "2 × 1,000": [1000] * 2,
    "10 × 300": [300] * 10,
    "200, 500, 1,000, 5,000": [200, 500, 1000, 5000],
}
MERGING = {"merge_radius": 0.4, "utility": "per-dimension"}
FIVE_MAKES = ("audi", "bmw", "ford", "skoda", "toyota")


def datasets():
    return {
        "California": cheats.housing(DATA),
        "Used cars": np.vstack(list(cheats.makes(DATA).values())),
        "TripAdvisor": cheats.tripadvisor(DATA),
    }


def print_table(header, lines):
    for cells in (header, ["---"] * len(header), *lines):
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


def gains(trials, label):
    return np.array([results[label][0] / honest - 1 for honest, results in trials])


def percent(gain):
    return f"{round(100 * gain):+d}%".replace("+0%", "0%").replace("-", "−")


def play_cheats(seeds):
    every = cheats.CRUDE | cheats.CAREFUL | cheats.GAPS
    for name, rows in datasets().items():
        plain = [trial(rows, every, seed, missing="mean") for seed in seeds[:2]]
        terms = payment_terms(rows) | {"missing": "mean"}
        paid = [trial(rows, every, seed, **terms) for seed in seeds]
        lines = []
        for label in every:
            codes = [results[label][1] for _, results in paid]
            flagged = np.array([bool(found) for found in codes])
            common = Counter(code for found in codes for code in sorted(found)).most_common()
            gain = gains(paid, label)
            lines.append(
                [
                    label,
                    percent(gains(plain, label).mean()),
                    f"{percent(gain.mean())} ({percent(gain.max())})",
                    str(flagged.sum()),
                    str((~flagged & (gain >= SMALL_GAIN)).sum()),
                    ", ".join(f"`{code}`" for code, times in common if 2 * times >= len(seeds)),
                ]
            )
        print(f"### {name}\n")
        header = ["It submits", "Default terms", "For payment (worst)", "Flagged", "Pays unseen"]
        print_table([*header, "Usual flags"], lines)


def keep_far_rows(seeds):
    """The disclosure rules withhold far rows. What would these gain if they were sent?"""
    label, lines = "8 more rows, 100 deviations out", []
    for name, rows in datasets().items():
        line = [name]
        for terms in ({}, payment_terms(rows)):
            trials = [
                trial(rows, {label: cheats.CRUDE[label]}, s, min_group=1, **terms) for s in seeds
            ]
            line.append(percent(gains(trials, label).mean()))
        lines.append(line)
    print_table(["Data", "Default terms", "For payment"], lines)


def flag_the_honest(seeds):
    lines = []
    for name, rows in datasets().items():
        for label, terms in (("default", {}), ("payment", payment_terms(rows))):
            rates = []
            for sizes in SPLITS.values():
                flagged = []
                for seed in range(seeds[0] * 1000, seeds[0] * 1000 + 20 * len(seeds) // len(sizes)):
                    tables = cheats.random_split(rows, sizes, np.random.default_rng(seed))
                    flagged += map(bool, outcome(tables, **terms)[1].values())
                rates.append(f"{np.mean(flagged):.1%}")
            lines.append([name, label, *rates])
    print_table(["Data", "Terms", *SPLITS], lines)

    lines = []
    for name, tables in (("Makes", cheats.makes(DATA)), ("Hospitals", cheats.hospitals(DATA))):
        pooled = np.vstack(list(tables.values()))
        for label, terms in (("default", {}), ("payment", payment_terms(pooled))):
            flagged = {who: own for who, own in outcome(tables, **terms)[1].items() if own}
            found = "; ".join(f"{who}: `{'`, `'.join(own)}`" for who, own in flagged.items())
            lines.append([name, label, f"{len(flagged)} of {len(tables)}", found])
    print_table(["Providers", "Terms", "Flagged", "Flags"], lines)


def split_among_names(seeds):
    """How often verify speaks of small providers. A cheat's four names are the first split."""
    splits = {"4 × 250 and 3 × 1,000": [250] * 4 + [1000] * 3} | SPLITS
    lines = []
    for name, rows in datasets().items():
        terms, counts = payment_terms(rows), []
        for sizes in splits.values():
            drawn = (cheats.random_split(rows, sizes, np.random.default_rng(s)) for s in seeds)
            counts.append(str(sum(bool(small_providers(ledger_for(t, **terms))) for t in drawn)))
        lines.append([name, *counts])
    print_table(["Data", *splits], lines)


def relabel(seeds):
    """The used cars with their fuel type. A cheat puts some rows in the rarest category."""
    table = pl.concat(
        pl.read_csv(DATA / "uk_used_cars" / f"{make}.csv")
        .rename({"tax(£)": "tax"}, strict=False)
        .select(pl.col(cheats.CARS).cast(pl.Float64), "fuelType")
        for make in cheats.MAKES
    )
    terms = bounded_draft(table.sample(1000, seed=0))
    lines = []
    for other in ("Other", "Petrol"):
        terms["column"]["fuelType"] = {"categories": ["Petrol", "Diesel", "Hybrid"], "other": other}
        parsed = parse_terms(terms | {"providers": ["a", "b"]})
        rows = read_table([table], parsed, ReadOptions(), ReadReport(), "cars")
        honest, flagged = relabelled(rows, terms, seeds, 0)
        line = [f'`other = "{other}"`', f"{honest.min():.2f} to {honest.max():.2f}"]
        line.append(f"{flagged.sum()} of {flagged.size}")
        for count in (5, 20):
            shares, flagged = relabelled(rows, terms, seeds, count)
            gain = np.mean(shares[:, 0] / honest[:, 0] - 1)
            line.append(f"{percent(gain)}, {flagged[:, 0].sum()}")
        lines.append(line)
    print_table(["Terms", "Honest shares", "Honest flagged", "5 rows", "20 rows"], lines)


def relabelled(rows, terms, seeds, count):
    """(seeds, 4) shares and whether flagged, when p1 gives `count` rows the last category."""
    shares, flagged = [], []
    for seed in seeds:
        tables = cheats.random_split(rows, [1000] * 4, np.random.default_rng(seed))
        tables["p1"][:count, len(cheats.CARS) :] = 0
        tables["p1"][:count, -1] = 1
        ledger = ledger_of(tables, **terms)
        shares.append(value(ledger).shares)
        flagged.append([bool(flags) for flags in flag_providers(ledger, shares[-1])])
    return np.array(shares), np.array(flagged)


def buy_owned_rows(seeds):
    """What a part of the buyer's own table adds to it, beside fresh rows."""
    rows, lines = datasets()["Used cars"], []
    for label, terms in (("`merge_radius = 0.4`", MERGING), ("For payment", payment_terms(rows))):
        found = []
        for seed in seeds[:3]:
            cars = np.random.default_rng(seed).permutation(rows)
            tables = {"buyer": cars[:40_000], "copy": cars[:10_000], "fresh": cars[40_000:43_000]}
            result = fedvol.simulate(tables, check=True, **terms)
            adds = {seller.name: seller.adds for seller in result.choose(own="buyer").sellers}
            shares = result.shares["copy"], result.pooled_shares["copy"]
            found.append([adds["copy"], adds["fresh"], *shares])
        lines.append([label, *(f"{figure:.3f}" for figure in np.mean(found, axis=0))])
    print_table(["Terms", "Copy adds", "Fresh adds", "Copy's share", "From pooled rows"], lines)


def shuffle_providers(seeds):
    """The most that a share of five car makers differs between orders of the providers."""
    makes, lines = cheats.makes(DATA), []
    for label, columns in (("Year and engine size", [0, 4]), ("All five", [0, 1, 2, 3, 4])):
        tables = {name: makes[name][:, columns] for name in FIVE_MAKES}
        moves = []
        for terms in ({}, payment_terms(np.vstack(list(tables.values())))):
            shares = []
            for seed in seeds[:5]:
                order = np.random.default_rng(seed).permutation(FIVE_MAKES).tolist()
                ledger = ledger_for({name: tables[name] for name in order}, **terms)
                shares.append(value(ledger).shares[np.argsort(order)])
            moves.append(f"{np.ptp(shares, axis=0).max():.0e}")
        lines.append([label, *moves])
    print_table(["Columns", "Default terms", "For payment"], lines)


def time_studies(seeds):
    """Whole studies of two tables, with and without merging."""
    rng, lines = np.random.default_rng(seeds[0]), []

    def gaussian(rows, width):
        return pl.DataFrame(rng.normal(size=(rows, width)))

    def with_category(rows, width):
        levels = pl.Series("level", [f"level {number}" for number in rng.integers(200, size=rows)])
        return gaussian(rows, width).with_columns(levels)

    def seconds(tables, **terms):
        start = time.process_time()
        fedvol.simulate(tables, **terms)
        return time.process_time() - start

    levels = {"column": {"level": {"categories": [f"level {number}" for number in range(200)]}}}
    seconds({name: gaussian(100, 2) for name in "ab"}, **MERGING)  # imports
    for label, make, width, terms, sizes in (
        ("4 columns and a category of 200 levels", with_category, 4, levels, (10**4, 10**5)),
        ("16 uncorrelated columns", gaussian, 16, {}, (10**5, 10**6)),
    ):
        smaller = None
        for rows in sizes:
            tables = {name: make(rows, width) for name in "ab"}
            plain, merged = (seconds(tables, merge_radius=r, **terms) for r in (0, 0.4))
            ratios = f"{merged / plain:.1f}×", f"{merged / smaller:.1f}×" if smaller else ""
            lines.append([label, f"{rows:,}", f"{plain:.1f}", f"{merged:.1f}", *ratios])
            smaller = merged
    header = ["Tables", "Rows in each", "CPU seconds without merging", "With", "Ratio"]
    print_table([*header, "Over a tenth of the rows"], lines)


def time_flags(seeds):
    rng, lines = np.random.default_rng(seeds[0]), []
    for providers, rows, width in ((1000, 100, 2), (1000, 80, 32), (10, 800, 384)):
        ledger = ledger_of({f"p{i}": rng.normal(size=(rows, width)) for i in range(providers)})
        start = time.process_time()
        flag_providers(ledger, np.full(providers, 1 / providers))
        taken = f"{time.process_time() - start:.1f}"
        lines.append([f"{providers:,}", str(width), f"{len(ledger.overlap.set_size):,}", taken])
    print_table(["Providers", "Columns", "Holder sets", "CPU seconds to flag"], lines)


PARTS = {
    "cheats": play_cheats,
    "far": keep_far_rows,
    "honest": flag_the_honest,
    "names": split_among_names,
    "categories": relabel,
    "owned": buy_owned_rows,
    "order": shuffle_providers,
    "studies": time_studies,
    "flagging": time_flags,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(PARTS)}; all but the last two if none"
    )
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # on stray values in the public tables
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}")
    for part in options.parts or [*PARTS][:-2]:
        PARTS[part](range(options.first_seed, options.first_seed + options.seeds))
