"""Where a budget pays by the cell, a row with one value earns nothing: it could be a copy."""

import numpy as np
import polars as pl
import pytest

import fedvol
from benchmarks.copies import blanked
from fedvol_client.loaded import load
from fedvol_client.reading import ReadOptions
from fedvol_client.reading.snapshot import Snapshot
from fedvol_core.terms import parse_terms, simulated_terms, stored_terms
from tests.support import gaussian_tables

PAID = {"budget": "100", "missing": "mean"}
TERMS = {"name": "test", "providers": ["a", "b"], "columns": ["x1", "x2", "x3"], **PAID}
# Every way to have some of three values.
FRAME = pl.DataFrame(
    {f"x{at + 1}": [row if row >> at & 1 else None for row in range(1, 8)] for at in range(3)}
)


def used(terms, frame=FRAME):
    return load([frame], terms, ReadOptions(), "a").table.rows


def test_only_rows_with_one_value_are_dropped():
    assert used(parse_terms(TERMS | {"max_dropped": 0})) == 4
    assert used(parse_terms(TERMS | {"columns": ["x1"], "max_dropped": 1})) == 4


def test_an_embedding_is_many_values():
    frame = pl.DataFrame({"x1": [1.0, None, 3.0], "x2": [[1.0, 2.0], [3.0, 4.0], None]})
    terms = parse_terms(TERMS | {"columns": ["x1", "x2"], "column": {"x2": {"dimensions": 2}}})
    assert used(terms, frame) == 2


def test_other_studies_keep_them():
    assert not parse_terms(TERMS | {"trust_coordinator": True}).drops_lone_values  # it merges them
    assert not stored_terms(TERMS | {"format": 1, "epsilon": None}).drops_lone_values
    assert used(parse_terms(TERMS | {"budget": None})) == used(simulated_terms(TERMS)) == 7
    assert used(parse_terms(TERMS | {"target": "x3", "max_dropped": 1})) == 3


@pytest.mark.filterwarnings("ignore")
def test_blanked_copies_of_two_columns_gain_nothing():
    tables = {name: own.round(1) for name, own in gaussian_tables(300, 300, columns=2).items()}
    copies = blanked(tables["a"], 10, 0.5, np.random.default_rng(0))
    padded = np.vstack([tables["a"], copies[np.isnan(copies).sum(axis=1) == 1]])
    honest, cheating = (
        fedvol.simulate(tables | {"a": own}, epsilon=50, check=True, **PAID).pooled_shares["a"]
        for own in (tables["a"], padded)
    )
    assert len(padded) > 5 * 300 and cheating == pytest.approx(honest)


def test_the_site_hears_why_and_is_stopped_only_if_no_row_is_left():
    rows, terms = gaussian_tables(1_000, columns=2)["a"], {"columns": ["x1", "x2"], **PAID}
    rows[:400, 0] = np.nan
    checked = fedvol.check(rows, **terms)
    assert checked and "400, all because a budget pays for no row" in str(checked)
    assert "40% of the rows have just one value and are dropped" in str(checked)
    rows[:, 0] = np.nan
    with pytest.raises(fedvol.InputError, match=r"just one value.* leave those columns out"):
        fedvol.check(rows, **terms)


def test_the_limit_that_is_advised_leaves_them_out():
    frame = pl.concat([FRAME, FRAME.clear(3)])
    with pytest.raises(fedvol.InputError, match=r"\(60%\).* max_dropped from 0.2 to 0.3\."):
        used(parse_terms(TERMS), frame)
    assert used(parse_terms(TERMS | {"max_dropped": 0.3}), frame) == 4


def test_a_snapshot_remembers_why(tmp_path):
    terms, snapshot = parse_terms(TERMS), Snapshot(tmp_path / "snapshot")
    first = load([FRAME], terms, ReadOptions(), "a", snapshot=snapshot).sentence()
    snapshot.keep()
    assert load([], terms, ReadOptions(), "a", snapshot=snapshot).sentence() == first
    assert "all because" in first
