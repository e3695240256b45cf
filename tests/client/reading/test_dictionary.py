"""Terms drafted from a data dictionary, by an operator who holds no rows."""

import tomllib
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from fedvol.api.drafting.settings import DraftOptions, draft_terms
from fedvol.api.drafting.template import write_terms
from fedvol_client.reading import ReadOptions, ReadReport, read_table
from fedvol_client.reading.raw import SheetChoice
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
    frame = pl.concat([frame] * 5)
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
        ("sex;category;;;1 = alert, awake, 2 = drowsy", "line 4: .*does not show what the tables"),
        ("sex;category;;;1 Male | 2 Female", 'the list of values of "sex" is "1 Male'),
        ("ward;category;;;North (old) | South (new)", "put each whole value in quotes"),
        ("age;integer;;;18-110 | 999", "line 4: .*not plainly a range"),
        ("pain;integer;;;0 = none | 10 = worst", "not plainly a range"),
        ("pain;integer;0;10;0 = none | 1 = slight", "not plainly a range"),
        ("cost;number;;;1-5 million", "not plainly a range"),
        ("age;number;0;99;18-110", "differs from its other bounds"),
        ("stage;category;;;1-4", "which is not a list"),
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


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        ("Category;F = fully alert, D = drowsy;", {"categories": ["F", "D"]}),
        ("Category;1: alert | 2: drowsy;", {"categories": ["1", "2"]}),
        ("Category;1=alert 2=drowsy;", {"categories": ["1", "2"]}),
        ("Category;1, Male | 2, Female;", {"categories": ["1", "2"]}),
        ("Category;Male = 1, Female = 2;", {"categories": ["1", "2"]}),
        ("Category;M (male), F (female, or girl);", {"categories": ["M", "F"]}),
        ("Category;Male (M), Female (F);", {"categories": ["M", "F"]}),
        ("Category;White, Asian (Indian);", {"categories": ["White", "Asian (Indian)"]}),
        ("Category;18-30, 31-50;", {"categories": ["18-30", "31-50"]}),
        ("Category;“1 day” | “2 days”;", {"categories": ["1 day", "2 days"]}),
        ("Text;M/F;", {"categories": ["M", "F"]}),
        ("Binary;M, F;", {"categories": ["M", "F"]}),
        ("Binary;;M or F", {"categories": ["M", "F"]}),
        ("Binary;1 = yes, 2 = no;", {"categories": ["1", "2"]}),
        ("Binary;0 = no, 1 = yes;0-1", {"kind": "boolean"}),
        ("Y/N;;", {"kind": "boolean"}),
        ("Y/N;Y, N, C;", {"categories": ["Y", "N", "C"]}),
        ("Whole number;;18-110", {"min": 18, "max": 110}),
        ("Number (kg);;-5 to -0.5", {"min": -5, "max": -0.5}),
        ("Number;;-5–5", {"min": -5, "max": 5}),
        ("Number;;≥ 0", {"min": 0}),
        ("Integer;0-9, 99 = missing;", {"min": 0, "max": 9, "missing_values": ["99"]}),
        ("Integer;1 = low, 2 = high;", {"categories": ["1", "2"]}),
        ("Date;dd/mm/yyyy;5 Jan 2020 - 2027-01-01", COLUMNS["seen"] | {"min": date(2020, 1, 5)}),
    ],
)
def test_values_are_read_as_people_write_them(tmp_path, cells, settings):
    path = text_file(tmp_path, "Variable;Type;Values;Range", f"a;{cells}", "total;Number;;0-9")
    assert drafted(path)["column"] == {"a": settings, "total": {"min": 0, "max": 9}}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["Variable,Type", "age,Years", "sex,M/F"], 'line 2: the kind of "age" is "Years"'),
        (["Variable,Description", "age,Years", "sex,M/F"], 'needs the headings "name" and "kind"'),
    ],
)
def test_a_dictionary_that_cannot_be_read_is_not_taken_for_a_sample(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        drafted(text_file(tmp_path, *lines))


def test_redcaps_dictionary_gives_the_columns_of_its_export(tmp_path):
    path = text_file(
        tmp_path,
        'Variable / Field Name,Field Type,"Choices, Calculations, OR Slider Labels",Text Validation'
        " Type OR Show Slider Number,Text Validation Min,Text Validation Max,Identifier?,"
        "Branching Logic (Show field only if...)",
        "entry,text,,integer,,,,",
        "intro,descriptive,,,,,,",
        "born,text,,date_dmy,,,y,",
        "seen,text,,date_ymd,2020-01-01,today,,",
        "kg,text,,number_1dp,30,200,,",
        'arm,radio,"1, Aspirin, low | 2, None",,,,,',
        'drug,checkbox,"A, Statin | -1, Other",,,,,',
        "bmi,calc,[kg]/2,,,,,",
        "pain,slider,None | Worst,number,,,,",
        "pregnant,yesno,,,,,,[sex] = '2'",
        "remark,text,,,,,,",
    )
    draft = draft_terms([path], ReadOptions(), DraftOptions())
    assert draft.settings["columns"] == [
        "seen",
        "kg",
        "arm",
        "drug___a",
        "drug____1",
        "bmi",
        "pain",
    ]
    assert draft.settings["column"] == {
        "seen": {"kind": "date", "min": date(2020, 1, 1)},
        "kg": {"min": 30, "max": 200},
        "arm": {"categories": ["1", "2"]},
        "drug___a": {"kind": "boolean"},
        "drug____1": {"kind": "boolean"},
        "pain": {"min": 0, "max": 100},
    }
    assert [each.name for each in draft.profiles if each.is_identifier] == ["entry", "born"]
    assert drafted(path, include=["born"])["column"]["born"] == {"kind": "date"}


def test_a_workbook_with_two_sheets_offers_them(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        for name in ("Baseline", "Follow-up"):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["name", "kind"])
            sheet.write_row(1, 0, [name, "number"])
    with pytest.raises(SheetChoice) as caught:
        drafted(path)
    assert caught.value.sheets == ("Baseline", "Follow-up")
    assert drafted(path, ReadOptions(sheet="Follow-up"))["columns"] == ["Follow-up"]
