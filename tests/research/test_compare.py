import json
import math
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import fedvol
from fedvol.research import METHODS, Comparison
from fedvol_core.errors import FedvolError, InputError

LINEAR = ["VSV", "VLSV", "LOO"]


def frame(rows, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    return pl.DataFrame({"a": a, "y": np.sin(a) + b + rng.normal(size=rows) / 5, "b": b})


TABLES = {"small": frame(25, 0), "middle": frame(40, 1), "large": frame(70, 2)}
VALIDATION = frame(100, 3)


def compare(tables=TABLES, **settings):
    return fedvol.compare(tables, **{"target": "y", "validation": VALIDATION} | settings)


def run(folder, *arguments):
    command = [sys.executable, "-m", "fedvol", "compare", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")


@pytest.fixture(scope="module")
def comparison():
    return compare()


@pytest.fixture
def folder(tmp_path):
    for name, table in (*TABLES.items(), ("held", VALIDATION)):
        table.write_csv(tmp_path / f"{name}.csv")
    return tmp_path


def test_the_linear_baselines_match_a_case_worked_by_hand():
    # Both columns have mean 0 and variance 2.5. The volumes are √2, √8 and √10; the slopes are 2,
    # ½ and 0.8 (0 for nobody); the error of a slope s is (s − 1)² / 2.5.
    tables = {"p": np.array([[1, 2], [-1, -2]]), "q": np.array([[2, 1], [-2, -1]])}
    found = fedvol.compare(tables, target="x2", validation=np.array([[1, 1]]), methods=LINEAR)
    first = (math.sqrt(2) + math.sqrt(10) - math.sqrt(8)) / 2 / math.sqrt(10)
    assert found.shares["VSV"] == pytest.approx({"p": first, "q": 1 - first})
    assert found.values["VLSV"] == pytest.approx({"p": 0.21 / 2 / 2.5, "q": 1.71 / 2 / 2.5})
    assert found.values["LOO"] == pytest.approx({"p": 0.21 / 2.5, "q": 0.96 / 2.5})
    assert found.shares["LOO"] == pytest.approx({"p": 0.21 / 1.17, "q": 0.96 / 1.17})


def test_every_method_gives_shares_and_a_time(comparison):
    assert tuple(comparison.shares) == tuple(comparison.seconds) == METHODS
    for shares in comparison.shares.values():
        assert list(shares) == list(TABLES)
        assert sum(shares.values()) == pytest.approx(1)
    assert list(comparison.kernel) == ["signal", "length", "noise"]


def test_rvsv_is_what_a_study_of_the_other_columns_gives():
    study = fedvol.simulate(TABLES, columns=["a", "b"], omega=0.3, alpha=0.001)
    found = compare(methods=["rvsv"], omega=0.3, alpha=0.001)
    assert found.shares == {"RVSV": pytest.approx(study.shares, abs=1e-9)}


def test_units_do_not_change_the_baselines(comparison):
    def rescaled(table):
        return table.with_columns(pl.col("a") * 1e-9, pl.col("y") * 1e6 + 5e8)

    tables = {name: rescaled(table) for name, table in TABLES.items()}
    found = compare(tables, validation=rescaled(VALIDATION), methods=["IGSV", *LINEAR])
    for method, shares in found.shares.items():
        assert shares == pytest.approx(comparison.shares[method], abs=1e-6)


def test_a_row_without_a_target_is_absent_from_every_method(comparison):
    stray = pl.DataFrame({"a": [8.5], "y": [None], "b": [-8.5]}, schema=VALIDATION.schema)
    found = compare(TABLES | {"small": pl.concat([TABLES["small"], stray])})
    for method in METHODS:
        assert found.shares[method] == pytest.approx(comparison.shares[method], abs=1e-9)
    assert "small loses 1 of its 26 rows to missing values." in found.warnings


def test_a_gap_filled_with_the_mean_reaches_every_method():
    gappy = TABLES["small"].with_columns(a=pl.when(pl.col("a") < 0.5).then("a"))
    mean = pl.concat([gappy, TABLES["middle"], TABLES["large"]])["a"].mean()
    found = compare(TABLES | {"small": gappy}, missing="mean", methods=["RVSV", "VSV"], omega=1e-3)
    filled = compare(TABLES | {"small": gappy.fill_null(mean)}, methods=["VSV"])
    assert found.shares["VSV"] == pytest.approx(filled.shares["VSV"])
    assert found.shares["RVSV"] == pytest.approx(filled.shares["VSV"], abs=1e-3)


def test_rows_that_only_the_baselines_see_are_reported():
    tables = {name: table.with_columns(c=pl.col("a") ** 2) for name, table in TABLES.items()}
    tables["small"] = tables["small"].with_columns(c=(pl.int_range(25) == 0) * 1.0)
    found = compare(tables, validation=None, methods=["RVSV"], min_group=5)
    assert any("small" in warning and "1 withheld" in warning for warning in found.warnings)


def test_a_harmful_provider_keeps_its_negative_value_and_gets_no_share():
    wrong = TABLES["small"].with_columns(-pl.col("y"))
    found = compare(TABLES | {"small": wrong}, methods=["VLSV"])
    assert found.values["VLSV"]["small"] < 0
    assert found.shares["VLSV"]["small"] == 0
    assert found.warnings == ('VLSV is negative for "small", which counts as a share of 0.',)


def test_identical_providers_have_no_loo_shares_and_no_correlation():
    found = compare(dict.fromkeys("pqr", TABLES["small"]), methods=LINEAR)
    written = json.loads(found.to_json())
    assert written["shares"]["LOO"] == dict.fromkeys("pqr")
    assert written["correlations"]["VSV"] == dict.fromkeys(LINEAR)
    assert "LOO gives no shares" in found.warnings[0]


def test_correlations_are_of_the_signed_values():
    values = {"VSV": {"p": 1, "q": 2, "r": 3}, "LOO": {"p": -1, "q": -2, "r": 0}}
    found = Comparison(("p", "q", "r"), values, {}, None, ())
    assert found.correlations["VSV"] == pytest.approx({"VSV": 1, "LOO": 0.5})


def test_igsv_says_when_it_samples_and_the_seed_fixes_the_sample(comparison):
    first, again, other = (compare(methods=["IGSV"], igsv_rows=50, seed=s) for s in (1, 1, 2))
    assert "a random 50 of the 135 distinct rows" in first.warnings[0]
    assert first.values == again.values != other.values
    assert not any("IGSV" in warning for warning in comparison.warnings)


def test_without_scikit_learn_igsv_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.gaussian_process", None)
    with pytest.raises(FedvolError, match=r"fedvol\[paper\]"):
        compare(methods=["IGSV"])
    found = compare(validation=None)
    assert list(found.shares) == ["RVSV", "VSV"]
    assert any("fedvol[paper]" in warning for warning in found.warnings)


def constant(*columns):
    ones = dict.fromkeys(columns, pl.lit(1.0))
    return {name: table.with_columns(**ones) for name, table in TABLES.items()}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": ["VSV", "SV"]}, 'no method "SV"'),
        ({"methods": []}, "no method"),
        ({"methods": ["LOO"], "validation": None}, "LOO needs a validation table"),
        ({"target": "price"}, 'no column "price"'),
        ({"target": None}, "a column to predict"),
        ({"validation": VALIDATION.drop("b")}, 'validation table has no column "b"'),
        ({"omgea": 1}, "omega"),
        ({"value": "banzhaf"}, 'value cannot be "banzhaf"'),
        ({"igsv_rows": 10**6}, "from 2 to 15,000"),
        ({"tables": [VALIDATION, VALIDATION]}, "by name"),
        ({"tables": {"alone": VALIDATION}}, "2 to 16 providers, not 1"),
        ({"tables": {f"p{i}": VALIDATION for i in range(17)}}, "2 to 16 providers, not 17"),
        ({"tables": constant("y")}, "nothing to predict"),
        ({"tables": constant("a", "b")}, "Every column is constant"),
    ],
)
def test_bad_input_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        compare(**settings)


def test_the_command_writes_what_python_returns(folder, comparison):
    files = [f"{name}.csv" for name in TABLES]
    done = run(folder, *files, "--target", "y", "--validation", "held.csv", "--json")
    assert done.returncode == 0, done.stderr
    shares = json.loads(done.stdout)["shares"]
    assert shares == {m: pytest.approx(comparison.shares[m], abs=1e-6) for m in METHODS}


def test_the_command_prints_shares_correlations_and_times(folder, comparison):
    files = ["[bold]small=small.csv", "middle.csv", "large.csv"]
    done = run(folder, *files, "--target=y", "--validation=held.csv", "--methods=vsv,loo")
    lines = [line.split() for line in done.stdout.splitlines()]
    shares = [f"{comparison.shares[method]['small']:.4f}" for method in ("VSV", "LOO")]
    assert ["[bold]small", *shares] in lines
    assert ["VSV", "1.00", f"{comparison.correlations['VSV']['LOO']:.2f}"] in lines
    assert "seconds" in done.stdout


def test_validation_rows_that_a_provider_holds_are_warned_of():
    a, b, fresh = np.random.default_rng(0).normal(size=(3, 40, 3))

    def warnings(validation):
        found = fedvol.compare({"a": a, "b": b}, target="x3", validation=validation, methods="LOO")
        return [warning for warning in found.warnings if "validation rows" in warning]

    assert warnings(fresh) == []
    (warning,) = warnings(np.vstack([a[:30], fresh[:10]]))
    assert warning.startswith('75% of the validation rows are also among those of "a".')
