"""What the tests of the private release share."""

import numpy as np

from fedvol_client.summary import Table
from fedvol_core.modes import mode_of
from fedvol_core.terms import parse_terms
from tests.support import terms_of


def bounded(width, low=-4, high=4):
    """Settings that give the columns x1, x2, ... bounds."""
    return {"column": {f"x{n + 1}": {"min": low, "max": high} for n in range(width)}}


def private_release(width, **settings):
    columns = [f"x{n + 1}" for n in range(width)]
    usual = {"name": "test", "columns": columns, "epsilon": 1} | bounded(width)
    return mode_of(parse_terms(usual | settings))


def prepared(tables, **settings):
    """The release for named arrays, and their tables."""
    width = next(iter(tables.values())).shape[1]
    terms = terms_of(tables, **{"utility": "per-dimension"} | bounded(width) | settings)
    return mode_of(terms), {n: Table.of([np.array(t)], terms) for n, t in tables.items()}


def exact_sums(mode, rows, scale, whitening):
    """Each kind of message before noise."""
    sums = Table.of([np.array(rows, dtype=np.float64)], mode.terms).sums(mode.mechanism)
    return {
        "enrolment": sums.moments(),
        "shape": sums.shape(scale),
        "blocks": sums.blocks(scale, whitening),
    }


def seeded_noise(seed):
    """Stands in for OpenDP where a test is about accuracy, and must give the same every time."""
    random = np.random.default_rng(seed)
    return lambda sums, noise: sums + np.rint(random.normal(scale=noise.scale, size=len(sums)))
