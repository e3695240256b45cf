"""The flags of a private study with no bounds: python -m benchmarks.private_flags [STUDIES [SEED]]

Only the rounds that find the scale are played, with seeded NumPy noise in place of OpenDP's.
"""

import sys

import numpy as np

from benchmarks.integrity import DATA, print_table
from benchmarks.prediction.data import federation, is_yes_or_no
from fedvol_core.private.scaling.stage import Scaling
from fedvol_core.private.volume.mechanism import SCALING_PART
from fedvol_core.terms import parse_terms
from tests.core.integrity import cheats
from tests.privacy.parts import scale_rounds, seeded_noise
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
    tables = [*cheats.random_split(rows, SIZES, np.random.default_rng(seed)).values()]
    if slipped is not None:
        tables[0][:, slipped] *= SLIP
    scaling, own = Scaling(terms, SCALING_PART, False), [table_of([t], terms) for t in tables]
    found = scaling.flags(scale_rounds(scaling, own, seeded_noise(seed)))
    return [{flag.code for flag in one} for one in found]


def line(name, rows, seeds):
    kinds = {f"x{n}": {"kind": "boolean"} if is_yes_or_no(x) else {} for n, x in enumerate(rows.T)}
    terms = parse_terms({"name": "flags", "columns": [*kinds], "column": kinds})
    numbers = [place for place, kind in enumerate(kinds.values()) if not kind]
    slips = [flags(rows, terms, seed, numbers[seed % len(numbers)])[0] for seed in seeds]
    honest = [bool(codes) for seed in seeds for codes in flags(rows, terms, seed)]
    caught = np.mean([bool(codes & OF_COLUMNS) for codes in slips])
    return name, f"{caught:.0%}", f"{np.mean(honest):.1%}"


def main(studies=60, first_seed=1000):
    seeds = range(first_seed, first_seed + studies)
    lines = (line(name, rows, seeds) for name, rows in datasets())
    print_table(["Data", "Slips flagged", "Honest flagged"], lines)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
