import json

import numpy as np
import pytest

from fedvol.analysis import sensitivity
from fedvol.analysis.sensitivity import column_variations
from fedvol_core.games import value
from tests.analysis.studies import COLUMNS, awkward_tables, run, validate
from tests.support import gaussian_tables, ledger_of, write_csv


def test_leaving_a_column_out_matches_a_study_without_it_when_cells_are_single_rows():
    tables = gaussian_tables(60, 50, 40)
    tables["a"][:, 1] *= 3
    variations = [*column_variations(ledger_of(tables, omega=1e-4))]
    assert [one.setting for one in variations] == ["x1", "x2", "x3"]
    for column, one in enumerate(variations):
        fewer = {name: np.delete(rows, column, axis=1) for name, rows in tables.items()}
        assert [*one.shares.values()] == pytest.approx(value(ledger_of(fewer, omega=1e-4)).shares)


def test_a_category_is_left_out_whole():
    tables = gaussian_tables(90, 60, columns=2)
    wide = {n: np.hstack([np.eye(3)[np.arange(len(t)) % 3, 1:], t]) for n, t in tables.items()}
    terms = {"columns": ["c", "x", "y"], "column": {"c": {"categories": ["p", "q", "r"]}}}
    first = next(column_variations(ledger_of(wide, omega=1e-4, **terms)))
    assert [*first.shares.values()] == pytest.approx(value(ledger_of(tables, omega=1e-4)).shares)


def test_the_operator_gets_columns_and_a_provider_only_its_own_other_share(awkward):
    assert [one.setting for one in awkward.result.sensitivity] == ["per-dimension", *COLUMNS]
    other = value(ledger_of(awkward_tables(), omega=0.01, utility="per-dimension")).shares[1]
    (own,) = awkward.copies["=1+1"].sensitivity
    assert own.shares == {"=1+1": pytest.approx(other)}


def test_columns_that_would_take_too_long_are_listed_as_not_tried(monkeypatch):
    monkeypatch.setattr(sensitivity, "WORK", 1)
    variations = [*column_variations(ledger_of(gaussian_tables(30, 30)))]
    assert [(one.shares, one.reason[:9]) for one in variations] == [(None, "Not tried")] * 3


def test_simulate_varies_omega_and_missing_values_by_running_again(tmp_path):
    tables = gaussian_tables(80, 60, columns=2)
    tables["b"][:10, 0] = np.nan
    paths = [write_csv(tmp_path / f"{name}.csv", rows) for name, rows in tables.items()]
    values = json.loads(run("simulate", *paths, "--sensitivity", "--json").stdout)
    validate(values, "result")
    found = {(one["kind"], one["setting"]): one["shares"]["b"] for one in values["sensitivity"]}
    kept = {"a": tables["a"], "b": tables["b"][10:]}
    for key, ledger in {
        ("omega", "0.05"): ledger_of(kept, omega=0.05, min_group=1),
        ("omega", "0.2"): ledger_of(kept, omega=0.2, min_group=1),
        ("missing", "mean"): ledger_of(tables, missing="mean", min_group=1),
    }.items():
        assert found[key] == pytest.approx(value(ledger).shares[1])


def test_many_providers_are_sampled_to_within_the_tolerance(monkeypatch):
    ledger = ledger_of(gaussian_tables(*range(20, 72, 2)))
    first = next(column_variations(ledger))
    assert first.sampling_error <= sensitivity.TOLERANCE / 26

    tighter = first.sampling_error / 2
    monkeypatch.setattr(sensitivity, "TOLERANCE", 26 * tighter)
    second = next(column_variations(ledger))
    assert second.sampling_error <= tighter
    assert second.shares == pytest.approx(first.shares, abs=2 * first.sampling_error)
