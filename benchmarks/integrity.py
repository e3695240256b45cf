"""The figures of docs/evaluation/integrity.md: python -m benchmarks.integrity [PART...]"""

import argparse
import os
import time
import warnings
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

import fedvol
from benchmarks.payouts.studies import MODES, pool_of
from fedvol_client.summary.copies import padding_in
from fedvol_core.games import value
from fedvol_core.trusted.flags import flag_providers
from tests.core.integrity import cheats
from tests.support import ledger_of, table_of, terms_of

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("FEDVOL_TEST_DATA", ROOT.parent / "shared" / "data"))
CHEATS = cheats.CRUDE | cheats.CAREFUL | cheats.GAPS
PAPERS = "The paper's value"
SPLITS = {
    "4 × 1,000": [1000] * 4,
    "4 × 100": [100] * 4,
    "2 × 1,000": [1000] * 2,
    "10 × 300": [300] * 10,
    "200, 500, 1,000, 5,000": [200, 500, 1000, 5000],
}
MERGING = {"merge_radius": 0.4, "utility": "per-dimension"}


def datasets():
    return {
        "California": cheats.housing(DATA),
        "Used cars": np.vstack(list(cheats.makes(DATA).values())),
        "TripAdvisor": cheats.tripadvisor(DATA),
    }


def print_table(header, lines):
    for cells in chain([header, ["---"] * len(header)], lines):
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


def percent(gain):
    return f"{round(100 * gain):+d}%".replace("+0%", "0%").replace("-", "−")


def studied(tables, study, random):
    """Each provider's share, and whether it is flagged."""
    if study == PAPERS:
        pool = ledger_of(tables, missing="mean", min_group=1)
    else:
        pool = pool_of(tables, MODES[study], random, missing="mean")
    valuation = value(pool)
    flagged = map(bool, pool.notes(valuation)[1])
    return dict(zip(tables, zip(valuation.shares, flagged, strict=True), strict=True))


def tried(rows, study, seed):
    """For each cheat, its gain, whether it is flagged, and whether a client would refuse it."""
    random = np.random.default_rng(seed)
    tables = cheats.random_split(rows, [1000] * 4, random)
    honest, _ = studied(tables, study, random)["p1"]
    for cheat in CHEATS.values():
        played = cheats.played(tables, cheat, np.random.default_rng([seed, 1]))
        found = studied(played, study, random)
        own = [name for name in played if name.startswith(cheats.CHEAT)]
        terms = terms_of(played, epsilon=3, budget="1", missing="mean")
        refused = study == "Private" and any(padding_in(table_of([played[n]], terms)) for n in own)
        yield sum(found[n][0] for n in own) / honest - 1, any(found[n][1] for n in own), refused


def play_cheats(seeds):
    """The least and the greatest of the data sets' mean gains, and how often a cheat shows."""
    columns, every = [], datasets().values()
    for study in ("Private", "Trusted", PAPERS):
        found = np.array([[[*tried(rows, study, seed)] for seed in seeds] for rows in every])
        gains, (_, flagged, refused) = found[..., 0].mean(axis=1).T, found.mean(axis=(0, 1)).T
        columns.append([f"{percent(one.min())} to {percent(one.max())}" for one in gains])
        columns += [[f"{one:.0%}" for one in refused]] * (study == "Private")
        columns += [[f"{one:.0%}" for one in flagged]] * (study != PAPERS)
    header = ["It submits", "Private", "Refused", "Flagged", "Trusted", "Flagged", PAPERS]
    print_table(header, zip(CHEATS, *columns, strict=True))


def flag_the_honest(seeds):
    """The part of honest providers that get any flag."""
    lines = []
    for study in ("Private", "Trusted"):
        random = np.random.default_rng(seeds[0])
        federations = [
            [
                cheats.random_split(rows, sizes, random)
                for rows in datasets().values()
                for _ in seeds
            ]
            for sizes in SPLITS.values()
        ]
        rates = (
            np.mean([one[1] for tables in kind for one in studied(tables, study, random).values()])
            for kind in [*federations, [cheats.makes(DATA)], [cheats.hospitals(DATA)]]
        )
        lines.append([study, *(f"{rate:.0%}" for rate in rates)])
    print_table(["Study", *SPLITS, "Nine makes", "Four hospitals"], lines)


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
        flag_providers(ledger)
        taken = f"{time.process_time() - start:.1f}"
        lines.append([f"{providers:,}", str(width), f"{len(ledger.overlap.set_size):,}", taken])
    print_table(["Providers", "Columns", "Holder sets", "CPU seconds to flag"], lines)


PARTS = {
    "cheats": play_cheats,
    "honest": flag_the_honest,
    "studies": time_studies,
    "flagging": time_flags,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(PARTS)}; all but the last two if none"
    )
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # on stray values in the public tables
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}")
    for part in options.parts or [*PARTS][:-2]:
        PARTS[part](range(options.first_seed, options.first_seed + options.seeds))
