"""Kinds of file that are easily misread: each is read rightly, or refused with the way out."""

import os
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import fedvol
from fedvol_client.reading import ReadOptions, complete_terms
from tests.support import fedvol as command
from tests.support import gaussian_tables, write_csv

ROWS = [[40 + 7 * row % 31, 60.5 + 11 * row % 37] for row in range(24)]


def lines(template):
    return "".join(template.format(a=a, b=b, n=n) + "\n" for n, (a, b) in enumerate(ROWS, start=1))


BODY = lines("p{n},{a},{b}")
CLEAN = "name,a,b\n" + BODY
# Each with the option that confirms the guess.
GUESSED = {
    "footnote": (CLEAN + "\nSource: register, 2020\n* rounded\n", {"skip_bottom": 2}),
    "padded footnote": (CLEAN + ",,\nFigures are rounded,,\n", {"skip_bottom": 1}),
    "statistics": (CLEAN + "Mean,55,78\nSD,9,10\n", {"skip_bottom": 2}),
    "a total and a note": (CLEAN + "Total,1,1\nMax,70,97\nNB: x\n", {"skip_bottom": 3}),
    "questions": (
        "name,a,b\nWho?,How old?,Weight in 2020?\n{q1},{q2},{q3}\n" + BODY,
        {"header_rows": 3},
    ),
    "more statistics": (
        CLEAN + "Mean (all),55,78\n95% CI,3,4\nValid N,24,24\n",
        {"skip_bottom": 3},
    ),
    "row names": ('"a" "b"\n' + lines('"{n}" {a} {b}'), {"row_names": True}),
    "row names, last column empty": (
        '"a","b","c"\n' + lines('"{n}",{a},{b},'),
        {"row_names": True},
    ),
    "empty last values left off": (
        "name,a,b,note\n" + BODY.replace("\n", ",ok\n", 3),
        {"short_rows": True},
    ),
}


@pytest.mark.parametrize("kind", GUESSED)
def test_a_guess_about_a_files_shape_is_stated_until_an_option_confirms_it(read, kind):
    text, options = GUESSED[kind]
    assert read(text).tolist() == ROWS
    (assumption,) = read.report.assumptions
    assert next(iter(options)).replace("_", "-") in assumption
    assert read(text, options=options).tolist() == ROWS
    assert (read.report.rows_read, read.report.assumptions) == (len(ROWS), [])


# Each with the option that answers the question, and the rows that it then has beyond ROWS.
ASKED = {
    "a range": (CLEAN + "Min,40,60\nMax,70,97\n", {"skip_bottom": 2}, 0),
    "South Dakota": (CLEAN + "SD,1,2\n", {"skip_bottom": 0}, 1),
    "a rating": (CLEAN + "Average,1,2\nGood,3,4\n", {"skip_bottom": 0}, 2),
    "statistics on top": ("name,a,b\nMean,55,78\nSD,9,10\n" + BODY, {"header_rows": 3}, 0),
    "column numbers": ("name,a,b\n1,2,3\n" + BODY, {"header_rows": 2}, 0),
    "column numbers in brackets": ("name,a,b\n(1),(2),(3)\n" + BODY, {"header_rows": 2}, 0),
    "column numbers made negative": ("name,a,b\n-1,-2,-3\n" + BODY, {"header_rows": 2}, 0),
    "row names, no quotes": ("a\tb\n" + lines("{n}\t{a}\t{b}"), {"row_names": True}, 0),
    "a counter, then a separator": ("c,a,b\n" + lines("{n},{a},{b},"), {"row_names": False}, 0),
    "a title that names the columns": ("Columns: name, b, a\n" + CLEAN, {"skip_top": 1}, 0),
}


@pytest.mark.parametrize("kind", ASKED)
def test_a_row_that_may_or_may_not_be_data_is_asked_about(read, kind):
    text, options, more = ASKED[kind]
    assert "--" + next(iter(options)).replace("_", "-") in read.error(text)
    rows = read(text, options=options).tolist()
    assert (rows[: len(ROWS)], len(rows)) == (ROWS, len(ROWS) + more)


def test_a_short_label_that_other_rows_have_too_is_data(read):
    assert len(read(CLEAN + "SD,1,2\nND,3,4\nSD,5,6\n")) == len(ROWS) + 3


def test_options_say_where_the_table_lies(read):
    text = 'a,b\n"an older table\n' + CLEAN + "Mean,1,2\n"
    assert read(text, options={"skip_top": 2, "skip_bottom": 0}).tolist() == [*ROWS, [1, 2]]
    assert read(text, options={"skip_top": 2, "skip_bottom": 3}).tolist() == ROWS[:-2]
    assert len(read(CLEAN + f"All,{sum(a for a, _ in ROWS)},1\n", options={"skip_bottom": 0})) == 25


def test_a_short_row_is_refused_where_others_keep_their_empty_last_value(read):
    text = "a,b,note\n1,2,\n3,4\n5,6,x\n"
    assert "line 3" in read.error(text)
    assert len(read(text, options={"short_rows": True})) == 3


def test_a_small_count_that_is_a_sum_by_chance_is_data(read):
    assert len(read("a,b\n" + "1,5\n" * 12 + "6,5\n" + "2,5\n3,5\n" * 20)) == 53


def test_the_header_decides_the_separator_and_may_be_years(read):
    def columns(text, **options):
        return complete_terms({"a": [read.write(text)]}, {}, ReadOptions(**options))[0]["columns"]

    assert columns("a,b,signs\n" + lines("{a},{b},cough|fever|rash")) == ["a", "b"]
    assert columns("Region,1990,2000\n" + BODY, header_rows=1) == ["1990", "2000"]
    assert "--header-rows 1" in read.error("1990,2000\n1991,2005\n1985,1999\n")


def test_a_columns_kind_does_not_depend_on_the_order_of_the_files():
    frames = [pl.DataFrame({"a": values}) for values in (["TRUE", "FALSE"], [0, 1], [None])]
    for order in (frames, frames[::-1], frames[1:] + frames[:1]):
        completed = complete_terms({"site": order}, {"columns": ["a"]}, ReadOptions())[0]
        assert completed["column"] == {"a": {"kind": "boolean"}}


def test_dates_are_known_without_separators(read):
    text = "a\n20190314\n20191201\n"
    completed = complete_terms({"a": [read.write(text)]}, {"columns": ["a"]}, ReadOptions())[0]
    assert read(text, **completed).tolist() == [[17969], [18231]]
    read(text, "a")
    assert 'kind = "date"' in read.report.assumptions[0]
    assert read("a\n14MAR2019\n14mar2019:06:00:00\n", **completed).tolist() == [[17969], [17969.25]]


def test_a_value_beyond_a_limit_of_measurement_needs_a_setting(read):
    text = "a\n<2.5\n> 90\n4\n"
    assert "below_limit" in read.error(text, "a")
    for setting, low in (("limit", 2.5), ("half", 1.25)):
        assert read(text, "a", column={"a": {"below_limit": setting}})[:, 0].tolist() == [
            low,
            90,
            4,
        ]


@pytest.mark.parametrize(
    ("levels", "encoding"),
    [(["Północ", "Zachód"], "cp1250"), (["北区", "南区"], "gbk"), (["Юг", "Север"], "cp1251")],
)
def test_categories_in_another_encoding_do_not_fall_into_other(read, levels, encoding):
    text = "a,b\n" + f"{levels[0]},1\n{levels[1]},2\n" * 5
    column = {"a": {"categories": levels, "other": "Other"}}
    assert "--encoding" in read.error(text.encode(encoding), column=column)
    for data in (text.encode(encoding), text.encode()):
        matrix = read(data, options={"encoding": encoding}, column=column)
        assert matrix[:2].tolist() == [[0, 0, 1], [1, 0, 2]]


def test_no_category_rests_on_the_row_that_decides_between_two_encodings(read):
    women, man = "a,b\n" + "女,1\n" * 20, "男,2\n"  # in GBK, the first is valid UTF-8 too
    given = {"options": {"encoding": "gbk"}, "column": {"a": {"categories": ["女", "男"]}}}
    assert 'would be "女" in gbk' in read.error(women.encode("gbk"), **given)
    assert len(read((women + man).encode("gbk"), **given)) == 21

    column = {"a": {"categories": ["süd", "nord"], "other": "Other"}}
    mixed = "a,b,c\nsüd,1,\nnord,2,caf".encode() + b"\xe9\n"
    error = read.error(mixed, options={"encoding": "cp1252"}, column=column)
    assert 'would be "süd" in utf-8' in error


def test_a_header_in_another_encoding_asks_for_it(read):
    assert "--encoding" in read.error("年龄,b\n1,2\n".encode("gbk"), ["年龄"])
    assert read("名字,a,b\n北区,1,2\n".encode("gbk")).tolist() == [[1, 2]]


def test_a_stray_byte_is_found_by_its_line(read):
    assert "line 3" in read.error(b"a,b,c\n1,2,\n1,2,caf\xe9\n", options={"encoding": "utf-8"})


def test_what_a_workbook_hides_is_not_read_silently(read, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        for name, header in (("now", "ab"), ("old", "abc")):
            sheet = book.add_worksheet(name)
            for number, row in enumerate([header, *ROWS, [], ["Source: register"]]):
                sheet.write_row(number, 0, row)
        sheet.hide()
        book.get_worksheet_by_name("now").set_row(1, options={"hidden": True})
    assert 'no column "c"' in read.error(path, "abc")
    assert read(path).tolist() == ROWS
    bottom, hidden = read.report.assumptions
    assert "the last row is skipped as notes" in bottom
    assert "one hidden row is read" in hidden
    assert read(path, options={"hidden_rows": "skip"}).tolist() == ROWS[1:]


def test_an_error_in_a_cell_is_named(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet().write_formula("A1", "=1/0", None, "#DIV/0!")
    with (
        zipfile.ZipFile(tmp_path / "t.xlsx") as old,
        zipfile.ZipFile(tmp_path / "u.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#DIV/0!", b"#SPILL!"))
    assert 'the error "#SPILL!"' in read.error(tmp_path / "u.xlsx")


def test_check_shows_each_columns_range_before_its_bounds(read):
    checked = fedvol.check(read.write(CLEAN + "x,?,1000\n"), column={"b": {"max": 100}})
    a, b = checked.to_dict()["columns"]
    mean = pytest.approx(np.mean(ROWS, axis=0)[0])
    assert a == {
        "name": "a",
        "kind": "number",
        "least": 40,
        "mean": mean,
        "greatest": 70,
        "missing": 1,
    }
    assert b["greatest"] == 1000


def test_python_hears_of_the_columns_and_rows_that_were_left_out():
    tables = {
        name: pl.DataFrame(rows, schema=["x", "y"]).with_columns(city=pl.lit("Bern"))
        for name, rows in gaussian_tables(40, 40, columns=2).items()
    }
    tables["a"][0, "x"] = None
    with pytest.warns(UserWarning) as heard:
        fedvol.simulate(tables)
    for part in ('Leaving out "city"', '1 dropped for lack of "x"'):
        assert any(part in str(warning.message) for warning in heard)
    with pytest.warns(UserWarning, match='Leaving out "city"'):
        comparison = fedvol.compare(tables, target="y", methods=["VSV"])
    assert any("loses 1 of its 40 rows" in warning for warning in comparison.warnings)


def test_terms_whose_aliases_clash_are_refused_at_creation(fedvol_federation):
    with pytest.raises(fedvol.InputError, match='"y" names both'):
        fedvol_federation.create_study(
            name="s",
            providers=["a", "b"],
            columns=["x", "y"],
            column={"x": {"aliases": ["Y"]}},
            trust_coordinator=True,
        )


def test_a_name_beyond_the_locales_letters_does_not_stop_a_study(tmp_path):
    files = [write_csv(tmp_path / f"{n}.csv", t) for n, t in gaussian_tables(40, 40).items()]
    (tmp_path / "terms.toml").write_text('name = "Łódź"', encoding="utf-8")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = command("simulate", *files, "--study", tmp_path / "terms.toml", env=os.environ | plain)
    assert "\\u0141\\xf3d" in done.stdout
