"""The currency stands wherever money does."""

import csv
import json

import pytest

import fedvol
from fedvol.analysis.prices import read_prices
from fedvol.render.choice import print_choice
from tests.support import gaussian_tables


@pytest.fixture(scope="module")
def result():
    return fedvol.simulate(
        gaussian_tables(60, 50), budget="1200.00", currency="CHF", match_cells=False
    )


def test_printing_a_result_gives_its_table_and_warnings(result):
    heading, _, columns, _, first, *_ = str(result).splitlines()
    assert heading.startswith("simulation: exact Shapley") and "payout (CHF)" in columns
    entry = result.providers[0]
    assert first.split()[:4] == [
        "a",
        f"{entry.share:.4f}",
        f"{entry.error:.4f}",
        f"{entry.payout:,}",
    ]
    assert f"Warning: {result.warnings[0]}" in str(result)


def test_the_files_name_the_currency(result, tmp_path):
    result.write_csv(tmp_path / "payouts.csv")
    with (tmp_path / "payouts.csv").open(encoding="utf-8-sig") as file:
        assert [row["currency"] for row in csv.DictReader(file)] == ["CHF", "CHF"]
    assert json.loads(result.to_json())["terms"]["currency"] == "CHF"
    result.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "1,200.00 CHF" in page and "Payout (CHF)" in page


def test_a_choice_names_the_currency(result, capsys):
    print_choice(result.choose(prices={"a": 5, "b": 7}, spend=6), as_json=False)
    shown = capsys.readouterr().out
    assert "price (CHF)" in shown and "cost (CHF)" in shown


def test_prices_in_another_currency_are_refused(tmp_path):
    (path := tmp_path / "prices.csv").write_text("a,€5\nb,€7\n", encoding="utf-8")
    assert read_prices(path, "EUR") == {"a": 5, "b": 7}
    with pytest.raises(fedvol.InputError, match="in €, but the study is in CHF"):
        read_prices(path, "CHF")


@pytest.mark.parametrize("code", ["eur", "€", "=1+", "EURO"])
def test_a_currency_is_a_code(code):
    with pytest.raises(fedvol.InputError, match="three capitals"):
        fedvol.simulate(gaussian_tables(60, 50), currency=code)
