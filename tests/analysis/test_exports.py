import csv
import dataclasses
import decimal
import json
import pickle
import re
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import ValidationError

from fedvol import InputError, Result
from fedvol.commands._outputs import Outputs
from fedvol.render.export import inert, table_of
from fedvol_core.results.payout import payouts
from tests.analysis.studies import NAMES, run, validate, with_sensitivity
from tests.support import gaussian_tables, write_csv

SHARES = st.lists(st.floats(-0.1, 1), min_size=1, max_size=30).filter(lambda s: max(s) > 0)


@given(st.integers(1, 10**20 - 1), SHARES)
def test_payouts_sum_to_the_budget_and_are_within_a_cent_of_fair(cents, shares):
    budget = Decimal(cents) / 100
    with decimal.localcontext(prec=3):  # the caller's precision must not matter
        paid = payouts(budget, shares)
    assert sum(paid) == budget
    weights = [Fraction(max(share, 0)) for share in shares]
    for amount, weight in zip(paid, weights, strict=True):
        assert amount.as_tuple().exponent == -2
        assert abs(Fraction(amount) * 100 - cents * weight / sum(weights)) < 1


def test_an_odd_cent_goes_to_the_first_of_equals():
    assert [*map(str, payouts(Decimal("100.00"), [1 / 3] * 3))] == ["33.34", "33.33", "33.33"]


def test_a_result_pickles_after_its_game_was_used(awkward):
    for result in (awkward.result, Result.from_json(awkward.result.to_json())):
        value = result.game.value(*NAMES[:2])
        copy = pickle.loads(pickle.dumps(result))
        assert copy == result
        assert copy.game.value(*NAMES[:2]) == value


def test_the_csv_keeps_formulas_as_text_and_numbers_exact(awkward, tmp_path):
    awkward.result.write_csv(path := tmp_path / "shares.csv")
    rows = [*csv.DictReader(path.read_text("utf-8-sig").splitlines())]
    assert [row["provider"] for row in rows] == [NAMES[0], "'=1+1", *NAMES[2:]]
    assert [float(row["share"]) for row in rows] == [*awkward.result.shares.values()]
    assert sum(Decimal(row["payout"]) for row in rows) == Decimal("1000.01")


@pytest.mark.parametrize("name", ["=A1", "+1", "-1", "@SUM(A1)", "＝1", "a;=1", 'a;"=1'])
def test_no_cell_starts_a_formula_whatever_the_list_separator(name):
    assert inert(name).split(";")[-1].startswith("'")
    assert inert(name).replace("'", "") == name


def test_ordinary_names_are_left_alone():
    assert inert("Smith-Jones; Sons + Co") == "Smith-Jones; Sons + Co"


def test_a_frame_has_the_columns_of_the_csv(awkward, market):
    frame = awkward.result.to_frame()
    assert frame.columns == [*table_of(awkward.result)]
    first = "provider share sampling_error merge_error payout rows share_of_rows cells shared_cells"
    assert frame.columns[:10] == [*first.split(), "flags"]
    parts = frame["payout_base"] + frame["payout_size"] + frame["payout_value"]
    assert parts.to_list() == frame["payout"].to_list()
    assert frame["provider"].to_list() == NAMES
    assert frame["payout"].sum() == Decimal("1000.01")
    assert market.to_frame()["payout"].null_count() == 9


def test_a_notebook_shows_names_as_text(awkward):
    html = awkward.result._repr_html_()
    assert "&lt;script&gt;alert(1)" in html
    assert not re.search("<script|<img|</title", html)


def test_real_results_follow_the_schema_and_read_back(awkward, market):
    checked = dataclasses.replace(market, pooled_shares=market.shares)
    for result in (with_sensitivity(awkward.result), awkward.copies["=1+1"], checked):
        validate(json.loads(result.to_json()), "result")
        assert Result.from_json(result.to_json()).to_json() == result.to_json()
    with pytest.raises(ValidationError):
        validate(market.to_dict() | {"method": "guessed"}, "result")


def test_the_manual_describes_every_field():
    root = Path(__file__).parents[2]
    page = (root / "docs" / "reference" / "results.md").read_text()
    for path in (root / "fedvol" / "schemas").glob("*.json"):
        schema = json.loads(path.read_text())
        fields = {f for part in (schema, *schema["$defs"].values()) for f in part["properties"]}
        assert {field for field in fields if f"`{field}`" not in page} == set()


@pytest.mark.parametrize("values", [[0, 1], "x", [float("nan")] * 512, [-1] * 512, None])
def test_damaged_coalition_values_are_refused(market, values):
    with pytest.raises(InputError, match="damaged"):
        Result.from_json(json.dumps(market.to_dict() | {"coalition_values": values}))


@pytest.mark.parametrize("option", ["--csv", "--report", "--receipt"])
def test_an_output_never_replaces_a_table(tmp_path, option):
    paths = [write_csv(tmp_path / f"{n}.csv", t) for n, t in gaussian_tables(30, 30, 30).items()]
    before = paths[0].read_bytes()
    with pytest.raises(InputError, match=f"is not something that {option} wrote"):
        run("simulate", option, *paths)
    assert paths[0].read_bytes() == before


def test_an_output_that_cannot_be_written_is_refused_before_any_table_is_read(tmp_path):
    with pytest.raises(InputError, match=r"Cannot write .*out\.csv"):
        run("simulate", "absent.csv", "--csv", tmp_path / "nowhere" / "out.csv")
    with pytest.raises(InputError, match="both name"):
        run("simulate", "absent.csv", "--csv", tmp_path / "x", "--report", tmp_path / "x")


def test_outputs_replace_their_own_files_and_leave_json_alone(awkward, tmp_path, capsys):
    outputs = Outputs(True, tmp_path / "r.html", tmp_path / "r.csv", tmp_path / "r.json")
    result = awkward.copies["=1+1"]
    for _ in range(2):
        outputs.check()
        outputs.emit(result)
        assert json.loads(capsys.readouterr().out) == json.loads(result.to_json())
    assert len([*tmp_path.iterdir()]) == 3


def test_a_report_without_its_extra_says_what_to_install(tmp_path):
    script = (
        "import sys; sys.modules['jinja2'] = None\n"
        "from fedvol.cli import main\n"
        "assert 'numpy' not in sys.modules\n"
        "main()"
    )
    command = [sys.executable, "-c", script, "simulate", "a.csv", "--report", tmp_path / "r.html"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == "Error: A report needs the report extra: pip install 'fedvol[report]'.\n"
