"""What the commands do, a Python program can do."""

import tomllib

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fedvol
from tests.support import gaussian_tables


def one_frame(tables):
    parts = [pd.DataFrame(rows, columns=[*"xyz"]).assign(site=n) for n, rows in tables.items()]
    return pd.concat(parts).sample(frac=1, random_state=0)


@pytest.mark.parametrize("kind", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_one_frame_with_a_site_column_gives_the_shares_of_its_parts(kind):
    tables = dict(zip("123", gaussian_tables(90, 70, 60).values(), strict=True))
    frame = one_frame(tables).astype({"site": int})  # a number, which must not be valued
    result = fedvol.simulate(kind(frame), by="Site")
    assert result.terms["columns"] == [*"xyz"]
    assert result.shares == pytest.approx(fedvol.simulate(tables).shares)


@pytest.mark.parametrize(
    ("tables", "by", "message"),
    [
        (pd.DataFrame({"x": [1, 2], "site": ["a", None]}), "site", "no provider's name"),
        (pd.DataFrame({"x": [1, 2], "site": [1, np.nan]}), "site", "no provider's name"),
        (pd.DataFrame({"x": [1, 2]}), "site", 'needs one column "site"'),
        (pd.DataFrame({"x": [1, 2]}), None, 'such as by="site"'),
        ("rows.csv", "site", "give one data frame"),
    ],
)
def test_a_frame_that_cannot_be_split_says_why(tables, by, message):
    with pytest.raises(fedvol.InputError, match=message):
        fedvol.simulate(tables, by=by)


def test_sensitivity_values_the_tables_again_on_other_grids():
    tables = gaussian_tables(200, 120, columns=2)
    result = fedvol.simulate(tables, omega=0.2, sensitivity=True)
    varied = {one.label: one.shares for one in result.sensitivity}["omega = 0.4"]
    assert varied == pytest.approx(fedvol.simulate(tables, omega=0.4).shares)
    assert varied != pytest.approx(result.shares, abs=1e-3)


def test_check_says_whether_a_table_meets_the_terms(study):
    rows = study.tables["a"]
    assert fedvol.check(rows, invitation=study.invitations["a"]).obstacle is None
    assert "min_group" in fedvol.check(rows, min_group=500, trust_coordinator=True).obstacle
    unmet = fedvol.check(rows, min_group=500, trust_coordinator=True)
    assert fedvol.check(rows) and not unmet
    assert str(unmet).startswith("Rows read") and str(unmet).endswith(unmet.obstacle)
    assert fedvol.check(study.files["a"]).to_dict()["rows"] == len(rows)
    with pytest.raises(fedvol.InputError, match="holds its own terms"):
        fedvol.check(rows, invitation=study.invitations["a"], omega=1)


def test_terms_are_drafted_from_a_frame():
    frame = pl.DataFrame({"name": ["age", "bmi"], "kind": "number", "min": 10, "max": [99, 60]})
    terms = tomllib.loads(fedvol.draft(frame, name="pilot", private=True))
    assert terms["epsilon"] and terms["column"]["bmi"] == {"min": 10, "max": 60}
    with pytest.raises(fedvol.InputError, match='Did you mean "for_payment"'):
        fedvol.draft(frame, payment=True)


def test_verify_finds_rows_that_are_not_those_that_were_valued(tmp_path):
    tables, receipt = gaussian_tables(90, 70), tmp_path / "receipt"
    fedvol.simulate(tables, trust_coordinator=True).write_receipt(receipt)
    assert fedvol.verify(receipt, tables)
    short = fedvol.verify(receipt, {"a": tables["a"][1:]})
    assert not short and not short.verified and 'MISMATCH: "a" signed' in str(short)


def test_a_provider_leaves_from_python(study):
    study.step("c")
    fedvol.leave(study.invitations["c"])
    with fedvol.Operator(study.federation.state) as operator:
        assert [*operator.status(study.name).present] == ["a", "b"]
