"""What cannot be read for certain is refused, or is told apart from the routine notes."""

import numpy as np
import pytest
import xlsxwriter

from fedvol_client.reading import limits
from fedvol_client.reading.values.totals import RunningSum

VALUES = [100 + 7 * row % 31 for row in range(30)]
BODY = "".join(f"car,{value},1\n" for value in VALUES)
TOTAL = sum(VALUES)
COMMAS = "a;b\n" + "".join(f"12,500;1,{n}\n" for n in range(5))


def test_a_plain_file_needs_no_assumption(read):
    read("a,b\n1.234,£5\n0.5,£6\n")
    assert read.report.assumptions == []
    assert '£ in "b" is ignored' in read.report.routine[0]


@pytest.mark.parametrize(
    ("text", "options", "option"),
    [
        ("a,b\n12%,1\n", {"percent": "number"}, "--percent fraction"),
        ("a,b\n12.500,1\n", {"decimal": "."}, "--decimal comma if"),
        ("a,b\n12.500,1.6\n", {"decimal": "."}, "--decimal comma if"),
        (
            COMMAS,
            {"decimal": ","},
            "--decimal point if",
        ),
    ],
)
def test_a_guess_stands_apart_until_an_option_confirms_it(read, text, options, option):
    guessed = read(text).tolist()
    (assumption,) = read.report.assumptions
    assert assumption.startswith(f'In {read.folder / "table.csv"}, the column "a"')
    assert option in assumption
    assert "--" not in read.report.routine[0].removeprefix(str(read.folder))
    assert read(text, options=options).tolist() == guessed
    assert read.report.assumptions == []


def test_a_price_is_not_guessed_to_have_three_decimals(read):
    assert "--decimal" in read.error("a\tb\n12.500 €\t1\n8.990 €\t2\n")


def test_undeclared_values_are_counted_and_a_common_one_is_named(read, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_VALUES", 200)
    fuel = {"a": {"categories": ["Diesel", "Petrol"], "other": "Other"}}
    read("a,b\n" + "Diesel,1\nOther,2\n" * 50 + "Steam,3\n", column=fuel)
    assert 'count as "Other": 1.' in read.report.routine[0]
    assert read.report.assumptions == []
    read("a,b\n" + "Diesel,1\nGasoline,2\n" * 50, column=fuel)
    assert 'count as "Other": 50.' in read.report.routine[0]
    assert ["Gasoline" in each for each in read.report.assumptions] == [True]


def test_names_that_replace_a_header_are_an_assumption(read):
    read("weight,height\n1,2\n", options={"names": ["a", "b"]})
    assert '"weight" and "height" are taken in order' in read.report.assumptions[0]


def test_a_sheet_that_is_nearly_the_table_is_named(read, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "years.xlsx") as book:
        for name, header in (("2023", "abx"), ("2024", "abc"), ("Notes", "ayz")):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, header)
            sheet.write_row(1, 0, [1, 2, 3])
    read(path, "abc")
    assert 'columns are on "2023" too' in read.report.assumptions[0]
    read(path, "abc", {"sheet": "2024"})
    assert read.report.assumptions == []


@pytest.mark.parametrize("block", [40, limits.TEXT_VALUES])
@pytest.mark.parametrize(
    ("rows", "line"),
    [
        (f"{BODY},{TOTAL},\n", 32),
        (f"{BODY}All,{TOTAL},\nPrinted in May,,\n", 32),
        (f"{BODY}Subtotal,{TOTAL},\n{BODY}", 32),
        ("car,1,1\ncar,2,1\nBoth,3,2\n" * 10 + "All,30,20\n", 32),
    ],
)
def test_a_total_is_not_read_as_data_whatever_its_label(read, monkeypatch, rows, line, block):
    monkeypatch.setattr(limits, "TEXT_VALUES", block)
    error = read.error(f"name,a,b\n{rows}")
    assert f'line {line}, column "a"' in error
    assert "seems to be a total" in error


def test_a_total_may_stand_on_top(read):
    assert "values below it" in read.error(f"name,a,b\nAll,{TOTAL},1\n{BODY}")


def test_heavy_tails_and_small_counts_are_not_taken_for_totals():
    random = np.random.default_rng(0)
    for _ in range(1000):
        RunningSum().add(random.lognormal(0, 2, 200))
        RunningSum().add(random.geometric(0.6, 200) - 1.0)
    RunningSum().add(2.0 ** np.arange(60))


@pytest.mark.parametrize("footer", ["(2 rows)\n", "\n(2 rows affected)\n", "\x1a"])
def test_what_a_database_shell_prints_under_a_table_is_skipped(read, footer):
    assert read(f"a,b\n1,2\n3,4\n{footer}").tolist() == [[1, 2], [3, 4]]


def test_a_category_with_a_thousands_separator_is_not_taken_for_a_smaller_one(read):
    text = 'a,b\n"1,000",5\n'
    assert read(text, column={"a": {"categories": [500, 1000]}}).tolist() == [[1, 5]]
    assert "1 or 1000" in read.error(text, column={"a": {"categories": [1, 1000]}})


def test_an_accountants_minus_is_noted(read):
    for value, noted in (("(65)", True), ("65- €", True), ("-65 €", False), ('"-65,-"', False)):
        assert read(f"a,b\n{value},1\n", options={"decimal": "comma"}).tolist() == [[-65, 1]]
        assert ("read as -12" in read.report.routine[0]) == noted
