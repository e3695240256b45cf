import datetime as dt
import json
import math

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fedvol_core.errors import InputError
from fedvol_core.terms.columns import parse_column


def column(*values):
    return "a;b\n" + "".join(f"{value};0\n" for value in values)


def values(read, texts, options=None, **settings):
    return read(column(*texts), ["a"], options, column={"a": settings}, max_dropped=1).tolist()


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\u202f234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("1,234,567", 1234567),
        ("1.234.567", 1234567),
        ("12,34,567", 1234567),
        ("0,123", 0.123),
        ("1234,567", 1234.567),
        ("£ 12", 12),
        ("-$12.5", -12.5),
        ("$-12.5", -12.5),
        ("12,5 €", 12.5),
        ("USD 12", 12),
        ("($1,200.50)", -1200.5),
        ("12.5-", -12.5),
        ("12.500,- €", 12500),
        ("CHF 12'500.–", 12500),
        ("-950,--", -950),
        ("−3", -3),
        ("+.5", 0.5),
        ("1,5E-3", 0.0015),
        ("12.5 %", 12.5),
        ("'12", 12),
        ("１２", 12),
    ],
)
def test_a_number_may_be_written_as_people_write_it(read, text, number):
    assert values(read, [text]) == [[number]]


@pytest.mark.parametrize("text", ["1,2,3", "12 34", "<5", "10²", "1-2", "5 kg", "0x10", "1/2", "$"])
def test_what_is_not_plainly_a_number_is_refused(read, text):
    assert "is not a number" in read.error(column("1.5", text))


@pytest.mark.parametrize("text", ["", " ", "NA", "n/a", "?", "-", "NULL", "NaN", "#N/A", "None"])
def test_the_usual_marks_mean_missing(read, text):
    assert read(column(1, text), max_dropped=1).tolist() == [[1, 0]]
    assert read.report.missing == {"a": 1}


def test_an_ambiguous_number_needs_evidence_or_an_option(read):
    for text in (column("1,234"), column("1.234"), 'a,b\n"1,234",5\n', "a,b\n12.500,1\n950,1\n"):
        assert "--decimal" in read.error(text)
    assert values(read, ["1,234"], {"decimal": ","}) == [[1.234]]
    assert values(read, ["1,234"], {"decimal": "."}) == [[1234]]
    assert values(read, ["1.234"], {"decimal": ","}) == [[1234]]
    halves = [f"{n},5" for n in range(5)]
    assert "--decimal" in read.error(column("1,234", *halves[1:], *halves[1:]))
    assert values(read, ["1,234", *halves])[0] == [1.234]
    assert read("a;b\n" + "".join(f"1.234;{half}\n" for half in halves))[0, 0] == 1234
    # Here 1.234 alone is a decimal, so no other value may make it a thousand.
    assert "--decimal" in read.error("a\tb\n" + "".join(f"1.234\t{half}\n" for half in halves))
    assert read("a,b\n1.234,5\n").tolist() == [[1.234, 5]]
    assert "--decimal comma" in read.report.assumptions[0]
    assert "line 4" in read.error(column("1.5", "2.5", "3,5"))


def test_units_in_a_column_must_agree(read):
    assert "another unit" in read.error(column("$1", "€2"))
    assert "--percent" in read.error(column("7%", "0.12"))
    assert values(read, ["1.1%", "0.12"], {"percent": "fraction"}) == [[0.011], [0.12]]


DAY = (dt.date(2021, 3, 31) - dt.date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("2021-03-31", 0),
        ("2021/3/31", 0),
        ("20210331", 0),
        ("20210331T060000", 6),
        ("31/03/2021", 0),
        ("3/31/2021 6:00 PM", 18),
        ("3/31/2021 12:00:00 AM", 0),
        ("31.03.2021 06:00", 6),
        ("31-Mar-2021", 0),
        ("Wednesday, March 31st, 2021", 0),
        ("2021-03-31T08:00:00+02:00", 6),
        ("2021-03-31 06:00:00 UTC", 6),
    ],
)
def test_a_date_is_days_since_1970(read, text, hours):
    assert values(read, [text], kind="date") == [[DAY + hours / 24]]


def test_an_ambiguous_date_needs_evidence_or_an_option(read):
    dates = {"a": {"kind": "date"}}
    assert "--date-order" in read.error(column("03/04/2021"), column=dates)
    assert values(read, ["03/04/2021"], {"date_order": "mdy"}, kind="date") == [[DAY - 27]]
    late = [f"{day}/03/2021" for day in range(27, 32)]
    assert "--date-order" in read.error(column("03/04/2021", *late[1:]), column=dates)
    assert values(read, ["03/04/2021", *late], kind="date")[0] == [DAY + 3]
    assert "the day first" in read.report.routine[0]
    for text in ("03/31/2021", "31/03/21", "2021-02-30", "44286", "1617148800"):
        assert "line 3" in read.error(column("31/03/2021", text), column=dates)


def test_a_typed_time_equals_its_text(read):
    moments = [dt.datetime(2021, 3, 31, 1, 2, 3, 456789), dt.datetime(1601, 1, 1, 0, 0, 0, 1)]
    frame = pl.DataFrame({"a": moments}).with_columns(pl.col("a").dt.replace_time_zone("UTC"))
    terms = {"columns": ["a"], "column": {"a": {"kind": "date"}}}
    assert_array_equal(read(frame, **terms), read(frame.write_csv(), **terms))
    assert 'kind = "date"' in read.error(frame, ["a"])


def test_booleans_have_many_spellings(read):
    assert values(read, ["TRUE", "no", "1.0", " f"], kind="boolean") == [[1], [0], [1], [0]]
    assert "not true or false" in read.error(column(2), column={"a": {"kind": "boolean"}})


def test_categories_have_one_encoding_however_a_site_spells_them(read):
    assert values(read, [" b", "NONE", "a", "?"], categories=["A", "B", "None"]) == [
        [1, 0],
        [0, 1],
        [0, 0],
    ]
    assert values(read, ["3.0", "7"], categories=[3, 7]) == [[0], [1]]
    assert values(read, ["c", "b"], categories=["a", "b"], other=True) == [[0, 1], [1, 0]]
    error = read.error(column("Petrl"), column={"a": {"categories": ["Diesel", "Petrol"]}})
    assert 'line 2, column "a": "Petrl" is not among' in error
    assert 'Did you mean "Petrol"' in error


def test_an_embedding_may_be_a_list_an_array_or_text(read):
    rows = [[0.1, -2.0], None, [3.0, 4e-9]]
    terms = {"columns": ["a"], "column": {"a": {"dimensions": 2}}, "max_dropped": 1}
    lists = pl.DataFrame({"a": rows})
    lines = read.write("".join(json.dumps({"a": row}) + "\n" for row in rows), "t.jsonl")
    arrays = lists.cast(pl.Array(pl.Float32, 2))
    text = column("[0.1, -2]", "", "[3. 4e-9]")
    for source in (lists, arrays, arrays.to_pandas(), lines, text):
        assert read(source, **terms).tolist() == [rows[0], rows[2]]
    assert "row 2" in read.error(pl.DataFrame({"a": [[1, 2], [1, 2, 3]]}), **terms)
    assert '"x" among its numbers' in read.error(column("[1, 2]", "[1, x]"), **terms)


def test_missing_values_come_before_bounds_and_bounds_before_the_logarithm(read):
    settings = {"missing_values": [0, "unknown"], "min": 1, "max": 100, "transform": "log"}
    matrix = values(read, ["0.0", -5, 10, 950, "Unknown"], **settings)
    assert matrix == [[0], [math.log(10)], [math.log(100)]]
    assert (read.report.missing, read.report.clipped) == ({"a": 2}, {"a": 2})
    assert "no logarithm" in read.error(column(0), column={"a": {"transform": "log"}})
    assert values(read, ["2060-01-01"], kind="date", max=dt.date(2021, 3, 31)) == [[DAY]]


def test_the_mean_keeps_gaps_but_not_rows_with_no_target_or_no_value(read):
    text = "a,b,y\n1,?,5\n?,?,5\n1,2,?\n"
    matrix = read(text, missing="mean", target="y", utility="prediction", max_dropped=1)
    assert_array_equal(matrix, [[1, np.nan, 5]])
    assert (read.report.rows_read, read.report.rows_dropped) == (3, 2)


def test_dropping_over_a_fifth_stops_and_names_the_column(read):
    assert len(read(column(1, 2, 3, 4, "?"))) == 4
    error = read.error(column(1, 2, 3, "?"))
    for part in ("1 of its 4 rows", '"a" in 1', 'missing = "mean"', "max_dropped"):
        assert part in error


def test_minus_zero_is_zero(read):
    assert read(np.array([[-0.0, 0.0]])).tobytes() == bytes(16)


PINNED = {"model": "some/model", "fingerprint": "sha256:" + "0" * 64, "dimensions": 3}


@pytest.mark.parametrize(
    "settings",
    [
        {"min": 1, "max": 2, "transform": "log", "aliases": ["b"], "missing_values": [0, "x"]},
        {"kind": "boolean"},
        {"kind": "date", "min": dt.date(2020, 1, 1), "max": "2021-03-04T05:06:07.5+01:00"},
        {"categories": [1, "two"], "other": True},
        {"kind": "embedding", "dimensions": 4},
        PINNED,
    ],
)
def test_settings_survive_the_journey_to_a_provider(settings):
    parsed = parse_column("a", settings)
    assert parse_column("a", json.loads(json.dumps(parsed.to_mapping()))) == parsed
    assert len(parsed.features) == parsed.width


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min": 2, "max": 1}, "above min"),
        ({"min": 0, "transform": "log"}, "above 0"),
        ({"categories": ["a"]}, "list of 2"),
        ({"categories": ["a", " A"]}, "twice"),
        ({"categories": ["a", "b"], "min": 0}, "min is for the kind"),
        ({"kind": "date", "min": 2020}, "a date"),
        ({"kind": "embedding"}, "dimensions"),
        ({"dimensions": 10**12}, "from 1 to 2,048"),
        ({"model": "some/model"}, "must be pinned"),
        (PINNED | {"fingerprint": "abc"}, "sha256"),
        *[(PINNED | {"model": name}, "hub") for name in ("../a", "/a/b", "a/b/c", "a/..", "a")],
    ],
)
def test_settings_that_make_no_sense_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        parse_column("a", settings)
