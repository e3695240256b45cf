"""The flags of a private study with no bounds: python -m benchmarks.private_flags [STUDIES [SEED]]

Seeded NumPy noise stands in for OpenDP's.
"""

import sys
from itertools import chain

import numpy as np

from benchmarks.integrity import DATA, print_table
from benchmarks.prediction.data import federation, is_yes_or_no
from fedvol.analysis.private_replay import replayed
from fedvol_core.private.mode import PrivateMode
from fedvol_core.terms import parse_terms
from tests.core.integrity import cheats
from tests.privacy.parts import seeded_noise
from tests.support import table_of

SLIP, SIZES = 2.2, [500] * 4
OF_COLUMNS = {"unit-slip", "unusual-mean", "unusual-spread"}


def datasets():
    yield "California", cheats.housing(DATA)
    yield "Used cars", np.vstack([*cheats.makes(DATA).values()])
    for name in ("weather", "heart attack", "stroke"):
        yield name.capitalize(), np.vstack([*federation(name).values()])[:, :-1]
    yield "Six normal columns, centred on 0", np.random.default_rng(1).normal(size=(20_000, 6))


def flags(rows, terms, seed, slipped=None):
    """Each provider's codes in one study, in which the first may have slipped in a column."""
    tables = cheats.random_split(rows, SIZES, np.random.default_rng(seed))
    if slipped is not None:
        tables["p1"][:, slipped] *= SLIP
    own = {name: table_of([table], terms) for name, table in tables.items()}
    pool = replayed(PrivateMode(terms), own, seeded_noise([seed, 1]))
    found = zip(pool.table_flags(), pool.overlap_flags(), strict=True)
    return [{flag.code for flag in chain(*one)} for one in found]


def line(name, rows, seeds):
    kinds = {f"x{n}": {"kind": "boolean"} if is_yes_or_no(x) else {} for n, x in enumerate(rows.T)}
    terms = parse_terms({"name": "flags", "columns": [*kinds], "column": kinds})
    numbers = [place for place, kind in enumerate(kinds.values()) if not kind]
    slipped = np.resize(numbers, len(seeds))
    slips = [flags(rows, terms, *one)[0] for one in zip(seeds, slipped, strict=True)]
    honest = [bool(codes) for seed in seeds for codes in flags(rows, terms, seed)]
    caught = np.array([bool(codes & OF_COLUMNS) for codes in slips])
    worst = min(caught[slipped == place].mean() for place in set(slipped))
    return name, f"{caught.mean():.0%}", f"{worst:.0%}", f"{np.mean(honest):.1%}"


def main(studies=70, first_seed=1000):
    seeds = range(first_seed, first_seed + studies)
    lines = (line(name, rows, seeds) for name, rows in datasets())
    print_table(["Data", "Slips flagged", "In the worst column", "Honest flagged"], lines)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
