"""Terms drafted from a data dictionary, by an operator who holds no rows."""

import tomllib
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from fedvol.api.drafting.settings import DraftOptions, draft_terms
from fedvol.api.drafting.template import write_terms
from fedvol_client.reading import ReadOptions, ReadReport, read_table
from fedvol_core.errors import InputError
from fedvol_core.terms import parse_terms

ROWS = [
    ["Variable", "Type", "Min", "Max", "Categories", "Description"],
    ["patient", "id", None, None, None, None],
    ["age", "integer", 18, 110, None, "At admission"],
    ["creatinine", "number", 0.125, 12.5, None, None],
    ["seen", "date", date(2020, 1, 1), date(2027, 1, 1), None, None],
    ["ward", "category", None, None, "A, east | B", None],
    ["smoker", "yes/no", None, None, None, None],
    ["remarks", "text", None, None, None, None],
]
COLUMNS = {
    "age": {"min": 18, "max": 110},
    "creatinine": {"min": 0.125, "max": 12.5},
    "seen": {"kind": "date", "min": date(2020, 1, 1), "max": date(2027, 1, 1)},
    "ward": {"categories": ["A, east", "B"]},
    "smoker": {"kind": "boolean"},
}


def drafted(source, reading=None, **asked):
    draft = draft_terms([source], reading or ReadOptions(), DraftOptions(**asked))
    return tomllib.loads(write_terms(draft))


def text_file(folder, *lines):
    (path := folder / "dictionary.csv").write_text("\n".join(lines) + "\n")
    return path


def saved(folder, form):
    if form == "workbook":
        path = folder / "dictionary.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(ROWS):
                sheet.write_row(number, 0, row)
        return path
    lines = [";".join("" if cell is None else str(cell) for cell in row) for row in ROWS]
    return text_file(folder, *(line.replace(".", form) for line in lines))


@pytest.mark.parametrize("form", ["workbook", ".", ","])
def test_a_dictionary_gives_terms_that_read_the_rows_that_it_describes(tmp_path, form):
    settings = drafted(saved(tmp_path, form), for_payment=True)
    assert (settings["columns"], settings["column"]) == ([*COLUMNS], COLUMNS)
    row = {"age": 200, "creatinine": 1.0, "seen": "2021-01-01", "ward": "b", "smoker": "yes"}
    rows = read_table([pl.DataFrame([row])], parse_terms(settings), ReadOptions(), ReadReport())
    assert rows.tolist() == [[110, 1, 18628, 1, 1]]


def test_rows_that_happen_to_have_a_name_and_a_type_are_a_sample():
    frame = pl.DataFrame({"name": [*"abcdefghijkl"], "type": ["fire", "ice"] * 6, "max": range(12)})
    assert drafted(frame)["column"]["type"]["categories"] == ["fire", "ice"]
    with pytest.raises(InputError, match='the kind of "a" is "fire"'):
        drafted(frame, dictionary=True)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("cost;number;0;1,000;", 'line 4: the max of "cost" is "1,000", which is not plainly'),
        ("cost;number;0;1.000;", "not plainly a number"),
        ("cost;number;9;1;", "line 4: .*max must be above min"),
        ("cost;money;;;", 'line 4: the kind of "cost" is "money"'),
        ("ward;category;;;", "line 4: .*categories must be a list of 2"),
        ("seen;date;03/04/2021;;", "Write it as 2020-01-31"),
        ("sex;category;;;1 = Male | 2 = Female", 'line 4: .*"1 = Male". List only what'),
        ("age;integer;;;18-110 | 999", 'line 4: .*"18-110", which is not a number'),
        (";number;;;", "line 4: the column has no name"),
        ("A;number;;;", "appears twice"),
    ],
)
def test_a_fault_in_a_dictionary_is_named(tmp_path, row, message):
    path = text_file(tmp_path, "name;kind;min;max;categories", "a;number;;;", "b;date;;;", row)
    with pytest.raises(InputError, match=message):
        drafted(path)


def test_the_decimal_mark_settles_a_bound_that_could_mean_two_things(tmp_path):
    path = text_file(tmp_path, "name;kind;min;max", "density;number;1;1,125")
    assert drafted(path, ReadOptions(decimal=","))["column"]["density"]["max"] == 1.125


def test_a_cell_that_does_not_apply_may_say_so(tmp_path):
    lines = ["Column;Type;Min value;Max value;Values", "a;double;1;n/a;N/A", "b;factor;-;-;<=5|>5"]
    columns = drafted(text_file(tmp_path, *lines))["column"]
    assert columns == {"a": {"min": 1}, "b": {"categories": ["<=5", ">5"]}}
