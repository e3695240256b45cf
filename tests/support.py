"""Shortcuts that several test files share."""

import subprocess
import sys

import numpy as np

from fedvol.receipts.replay import replayed_ledger
from fedvol_client.modes import wing_of
from fedvol_client.summary import Table
from fedvol_client.trusted.placing import grids_of
from fedvol_core.terms import parse_terms
from fedvol_core.utilities.scale import study_scale

# The paper's value, also where there is a budget.
PAPERS = {"utility": "volume", "max_influence": False, "floor": 0, "merge_radius": 0}


def trusting(settings):
    """The settings of a trusted study with no review, unless they set epsilon or review."""
    return {"trust_coordinator": not settings.get("epsilon"), "review": False} | settings


def trusted_terms(settings):
    return parse_terms(trusting(settings))


def terms_of(tables, **settings):
    """`trusted_terms` for named arrays, whose columns are x1, x2, ... unless they are named."""
    width = np.shape(next(iter(tables.values())))[1]
    columns = [f"x{number + 1}" for number in range(width)]
    named = {"name": "test", "providers": list(tables), "columns": columns}
    return trusted_terms(named | settings)


def as_read(rows, terms):
    """The rows of numbers that the reader would keep under missing = "mean"."""
    return rows[(~np.isnan(rows)).sum(axis=1) > terms.drops_lone_values]


def table_of(batches, terms, *more, **options):
    """The rows that a study under these terms uses."""
    return wing_of(terms).screened(Table.of(batches, terms, *more, **options))


def ledger_of(tables, **settings):
    """What the coordinator would hold, by the real plan and disclosure rules with no messages."""
    terms = terms_of(tables, **settings)
    own = {name: table_of([np.array(rows, dtype=float)], terms) for name, rows in tables.items()}
    scale = study_scale([table.moments for table in own.values()], terms)
    return replayed_ledger(own, grids_of(own, scale), scale)


FEDVOL = [sys.executable, "-m", "fedvol"]


def fedvol(*arguments, status=0, **options):
    """Run the command in a process of its own, and check its exit status."""
    options = {"stdin": subprocess.DEVNULL} | options if "input" not in options else options
    done = subprocess.run(
        [*FEDVOL, *map(str, arguments)], capture_output=True, text=True, timeout=240, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def gaussian_tables(*sizes, columns=3, seed=0):
    """Tables named a, b, c, ... of standard normal rows."""
    random = np.random.default_rng(seed)
    return {chr(97 + i): random.normal(size=(size, columns)) for i, size in enumerate(sizes)}


def write_csv(path, rows):
    header = ",".join(f"x{number + 1}" for number in range(rows.shape[1]))
    np.savetxt(path, rows, delimiter=",", header=header, comments="", fmt="%.17g")
    return path
