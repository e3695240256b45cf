"""With a budget, a row earns nothing if it has too little left to tell it from a copy."""

import numpy as np
import polars as pl
import pytest

import fedvol
from benchmarks.copies import blanked
from fedvol_client.reading import ReadOptions, ReadReport
from fedvol_client.reading.batches import read_table
from fedvol_core.terms import parse_terms, simulated_terms, stored_terms
from tests.support import gaussian_tables

RANDOM = np.random.default_rng
PAID = {"budget": "100", "missing": "mean"}
NUMBER, YES_OR_NO, EMBEDDING = {}, {"kind": "boolean"}, {"dimensions": 8}


def settings_for(kinds, **more):
    each = {f"x{at + 1}": kind for at, kind in enumerate(kinds)}
    return {"name": "test", "providers": ["a", "b"], "columns": [*each], "column": each} | more


def is_kept(terms, gaps):
    """Whether a row stays that lacks its first so many columns."""
    cells = {c.name: [[1.0] * c.length if c.dimensions else 1.0] * 9 for c in terms.read_columns}
    for name in [*cells][:gaps]:
        cells[name][0] = None
    report = ReadReport()
    kept = read_table([pl.DataFrame(cells)], terms, ReadOptions(), report)
    assert report.rows_dropped == 9 - len(kept)
    return len(kept) == 9


@pytest.mark.parametrize(
    ("kinds", "more", "most_gaps"),
    [
        ([NUMBER] * 2, {}, 0),
        ([NUMBER] * 3, {}, 0),
        ([NUMBER] * 4, {}, 1),
        ([NUMBER] * 8, {}, 3),
        ([NUMBER] * 2 + [YES_OR_NO] * 6, {}, 0),
        ([YES_OR_NO] * 20, {}, 2),
        ([NUMBER] * 3 + [EMBEDDING], {}, 3),
        ([NUMBER] * 3, {"target": "x3"}, 1),
        ([YES_OR_NO] * 8, {"target": "x8"}, 3),
    ],
)
@pytest.mark.parametrize("mode", [{}, {"trust_coordinator": True}], ids=["private", "trusted"])
def test_a_row_may_lack_only_so_much(kinds, more, most_gaps, mode):
    terms = parse_terms(settings_for(kinds, **PAID, **more, **mode))
    assert is_kept(terms, most_gaps) and not is_kept(terms, most_gaps + 1)


def test_unpaid_plain_and_stored_studies_keep_such_rows():
    paid = settings_for([NUMBER] * 2, **PAID)
    earlier = stored_terms(paid | {"format": 1})
    for terms in (parse_terms(paid | {"budget": None}), simulated_terms(paid), earlier):
        assert is_kept(terms, 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("columns", "part"), [(2, 0.5), (3, 0.3), (8, 0.75)])
def test_blanked_copies_gain_nothing(columns, part):
    tables = {n: t.round(1) for n, t in gaussian_tables(300, 300, 300, columns=columns).items()}
    copies = blanked(tables["a"], 10, part, RANDOM(0))
    left = (~np.isnan(copies)).sum(axis=1)
    padded = np.vstack([tables["a"], copies[(left > 0) & (left <= (columns + 1) // 2)]])
    honest, cheating = (
        fedvol.simulate(tables | {"a": own}, epsilon=50, check=True, **PAID).pooled_shares["a"]
        for own in (tables["a"], padded)
    )
    assert len(padded) > 5 * 300 and cheating == pytest.approx(honest)


def test_the_site_hears_of_them_and_is_stopped_only_if_none_is_left():
    rows, terms = gaussian_tables(1_000)["a"], {"columns": ["x1", "x2", "x3"], **PAID}
    rows[:400, 0] = np.nan
    checked = fedvol.check(rows, **terms)
    assert checked and checked.to_dict()["rows_dropped"] == 400
    rows[:, 0] = np.nan
    with pytest.raises(fedvol.InputError, match=r"lose 1,000 of its 1,000 .* leave those columns"):
        fedvol.check(rows, **terms)
