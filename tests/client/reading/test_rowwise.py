"""Row by row, no row changes how another is read, and none stops the reading."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fedvol
from tests.client.reading.conftest import Reader

ROWWISE = {"rowwise": True}
TERMS = {
    "columns": ["a", "b", "c"],
    "missing": "mean",
    "column": {"b": {"kind": "date"}, "c": {"categories": ["x", "2.5", "é"]}},
}
NUMBERS = ["1.101", "0,5", '"0,5"', '"1,101"', "950", "12.500", "5%", "£3", "$4", "1e999", "inf"]
NUMBERS += ["1e200", "1.", "-.5", "<2", "oops", "", "Total", "Mean", "#", '"', "---", " 7", "\0"]
DATES = ["2021-03-04", "03/04/2021", "31/03/2021", "03/31/2021", "never", "", 'a"b']
LEVELS = ["x", "2.5", "é", '"x"', "stray", "", '"x', "x,y", "x;y;z;w", "\udce9"]
ODD_LINES = ["", "Source: register", "b,a,c", "(2 rows)", '{"a": 1}', "<html>", "sep=;"]
LINES = st.one_of(
    st.tuples(*map(st.sampled_from, (NUMBERS, DATES, LEVELS))).map(",".join),
    st.tuples(*(st.sampled_from(cells[:2]) for cells in (NUMBERS[4:], DATES, LEVELS))).map(
        ",".join
    ),
    st.sampled_from(ODD_LINES),
)
VALUES = st.sampled_from([1, 2.5, 1.101, "0,5", True, None, "x", [1], 10**30, 20210304])
RECORDS = st.one_of(
    st.dictionaries(st.sampled_from("abcA"), VALUES).map(json.dumps),
    st.sampled_from(["{", "[1]", "7"]),
)


def assert_rows_are_read_alone(folder, name, header, lines, options, **more):
    def rows(some):
        text = header + "".join(line + "\n" for line in some)
        path = read.write(text.encode(errors="surrogateescape"), name)
        return read(path, options=ROWWISE | options, **TERMS, **more)

    read = Reader(folder)
    alone = [rows([line]) for line in lines]
    assert all(len(each) <= 1 for each in alone)
    assert_array_equal(rows(lines), np.concatenate([rows([]), *alone]))


@settings(max_examples=80)
@given(st.lists(LINES, max_size=5), st.sampled_from([{}, {"decimal": ",", "percent": "fraction"}]))
def test_a_file_is_its_lines_each_read_alone(tmp_path_factory, lines, options):
    assert_rows_are_read_alone(tmp_path_factory.getbasetemp(), "t.csv", "a,b,c\n", lines, options)


@given(st.lists(LINES, max_size=3))
def test_so_is_a_file_with_no_header(tmp_path_factory, lines):
    folder, names = tmp_path_factory.getbasetemp(), ["a", "b", "c"]
    assert_rows_are_read_alone(folder, "t.csv", "", lines, {"header_rows": 0}, names=names)


@given(st.lists(RECORDS, max_size=4))
def test_so_is_json_lines(tmp_path_factory, lines):
    assert_rows_are_read_alone(tmp_path_factory.getbasetemp(), "t.jsonl", "", lines, {})


def test_a_byte_order_mark_is_read_alike_in_the_first_row_and_in_others(tmp_path):
    assert_rows_are_read_alone(tmp_path, "t.csv", "a,b,c\n", ["1,,x", "\ufeff2,,x"], {})


def test_one_decimal_comma_does_not_turn_other_values_into_thousands(read):
    text = "Export\na;b\n1.101;1\n0,5;2\n"
    assert read(text)[0, 0] == 1101
    assert read(text, options=ROWWISE).tolist() == [[1.101, 1]]
    assert [guess.code for guess in read.report.guesses] == ["assumed-missing", "assumed-losses"]


def test_an_undeclared_category_counts_as_other_or_as_missing(read):
    text, levels = "a,b\nx,1\nstray,2\n", {"categories": ["x", "y"]}
    assert read(text, options=ROWWISE, column={"a": levels}).tolist() == [[0, 1]]
    with_other = {"a": levels | {"other": "y"}}
    assert read(text, options=ROWWISE, column=with_other).tolist() == [[0, 1], [1, 2]]


def test_check_suggests_the_options_that_a_private_study_needs(read):
    body = "".join(f"{row},5;{row + 1}/03/2021;é\n" for row in range(30))
    path = read.write(f"a;b;c\nkg;[day];\n{body}Mean;15;\n\nSource: x\n".encode("cp1252"))
    bounds = {
        "a": {"min": 0, "max": 40},
        "b": {"kind": "date", "min": "2021-01-01", "max": "2022-01-01"},
    }
    terms = {"columns": ["a", "b"], "column": bounds, "epsilon": 1}
    checked = fedvol.check(path, **terms)
    assert checked.to_dict()["rows"] == 0
    for flag in (
        "--decimal comma",
        "--date-order dmy",
        "--encoding cp1252",
        "--header-rows 2",
        "--skip-bottom 2",
    ):
        assert flag in checked.warnings[-1]
    reading = fedvol.ReadOptions(decimal=",", date_order="dmy")
    assert fedvol.check(path, reading=reading, **terms).to_dict()["rows"] == 30


def test_check_names_the_first_value_that_a_private_study_would_drop(read):
    path = read.write("a\n" + "1\n2\n" * 20 + "oops\n")
    checked = fedvol.check(path, columns=["a"], column={"a": {"min": 0, "max": 9}}, epsilon=1)
    assert 'line 42, column "a": "oops"' in checked.warnings[-1]


@pytest.mark.parametrize(
    ("settings", "values"),
    [
        ({"column": {"a": {"categories": ["0.50", "1.50"]}}}, [0.5, 1.5]),
        (
            {"column": {"a": {"categories": ["1", "o"], "other": "o", "missing_values": [9.9]}}},
            [9.9],
        ),
        ({"column": {"a": {"missing_values": ["true"]}}}, [True, False]),
        ({"columns": ["b"], "person": "a"}, [12.5, 1.5e16, -0.0, 0.0, 7.0, 1e-5]),
    ],
)
def test_a_word_does_not_change_how_the_typed_values_beside_it_are_read(tmp_path, settings, values):
    def rows(some):
        path = read.write("".join(json.dumps({"a": a, "b": 1}) + "\n" for a in some), "t.jsonl")
        return read(path, options=ROWWISE, missing="mean", **settings)

    read = Reader(tmp_path)
    assert_array_equal(rows(values), rows([*values, "word"])[:-1])


def test_a_person_is_the_same_in_text_as_typed(read):
    typed = read(read.write('{"a": 12.5, "b": 1}', "t.jsonl"), ["b"], person="a")
    same, relative = read("a,b\n12.5,1\n12.50,1\n", ["b"], person="a")
    assert typed.tolist() == [same.tolist()] != [relative.tolist()]


def test_a_word_in_an_embedding_that_spans_columns_spoils_only_its_own_row(read):
    array = np.array([[0.5, 2], [1, 2.5], ["word", 3]], dtype=object)
    found = read(array, ["a"], options=ROWWISE, column={"a": {"dimensions": 2}})
    assert found.tolist() == [[0.5, 2], [1, 2.5]]
