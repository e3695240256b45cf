"""Codes for "not known", labelled codes, and the ways in which exports write time and gaps."""

import datetime as dt

import numpy as np
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from fedvol.api.drafting.settings import DraftOptions, draft_terms
from fedvol_client.reading import ReadOptions, limits
from fedvol_core.terms.columns import days
from tests.support import fedvol as command

WEIGHTS = np.random.default_rng(0).normal(78, 12, 60).round(1)
SCALE = np.arange(60.0) % 4
DATES = {"a": {"kind": "date"}}


def frame(*parts):
    return pl.DataFrame({"a": np.concatenate(parts)})


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        *((WEIGHTS, codes) for codes in ([-9], [-9999], [999], [-9, -8, 9999])),
        *((SCALE, codes) for codes in ([7, 9], [9], [-9], [97, 98, 99])),
        *((np.arange(60.0) % 5 + 1, codes) for codes in ([7, 9], [-1], [98], [-9, -8, -7, -2, -1])),
        *((SCALE + 1, codes) for codes in ([6, 7, 8, 9], [95, 96, 97, 98, 99])),
        (np.arange(60.0) % 11, [55, 66, 77, 88, 99]),
    ],
)
@pytest.mark.parametrize("count", [1, 30])
def test_a_code_stops_the_reading_until_it_is_explained(read, monkeypatch, values, codes, count):
    monkeypatch.setattr(limits, "BATCH_BYTES", 16 * 8)
    table, written = frame(values, np.repeat(codes, count)), ",".join(map(str, codes))
    assert f'--missing-values "a={written}"' in read.error(table, "a")
    for setting, rows in (("missing_values", len(values)), ("real_values", len(table))):
        assert len(read(table, "a", {setting: {"a": codes}}, max_dropped=1)) == rows
        assert len(read(table, "a", column={"a": {setting: codes}}, max_dropped=1)) == rows
        assert read.report.assumptions == []


def test_codes_are_found_beside_a_scale_that_thins_out_or_is_centred_on_0(read):
    assert "has 7, 9," in read.error(
        frame(np.repeat([0, 1, 2, 3, 7, 9], [90, 20, 8, 5, 3, 3])), "a"
    )
    assert "has -9," in read.error(frame(np.arange(70) % 7 - 3, [-9, -9]), "a")


def test_a_code_is_found_in_a_long_column_and_across_files(read):
    long = np.random.default_rng(0).normal(78, 12, 50_000)
    assert "has 999" in read.error(frame(long[:7], [999], long), "a")
    assert "has -9" in read.error([frame(part, [-9]) for part in np.split(WEIGHTS, 6)], "a")


@pytest.mark.parametrize("code", ["1900-01-01", "0001-01-01", "9999-09-09"])
def test_a_date_may_be_a_code(read, code):
    text = f"a\n{code}\n" + "".join(f"2021-03-{day:02}\n" for day in range(1, 31))
    assert f'--missing-values "a={code}"' in read.error(text, "a", column=DATES)
    assert len(read(text, "a", {"missing_values": {"a": [code]}}, column=DATES)) == 30
    assert len(read(text, "a", {"real_values": {"a": [code]}}, column=DATES)) == 31
    assert len(read(text.replace(code, "9999-12-31"), "a", column=DATES)) == 31
    assert "repeats 9999-12-31" in read.report.assumptions[0]


def test_a_site_explains_a_code_on_the_command_line(read):
    frame(SCALE, [7, 9]).write_csv(path := read.folder / "t.csv")
    done = command("check", path, "--missing-values", "A=9", "--real-values", "a=7", "--json")
    assert '"rows": 61' in done.stdout
    assert 'the column "b"' in read.error(path, "a", {"missing_values": {"b": [9]}})


def test_a_far_value_that_is_no_usual_code_is_only_named(read):
    read(frame(WEIGHTS, [4242, 4242]), "a")
    assert '"a" repeats 4242' in read.report.assumptions[0]
    read(frame(SCALE + 34, [98] * 15), "a")
    assert '"a" repeats 98' in read.report.assumptions[0]


def test_ordinary_columns_have_no_codes(read):
    random = np.random.default_rng(0)
    for _ in range(50):
        skewed = random.lognormal(0, 1.5, 200)
        counts, change = random.poisson(3, 200), random.integers(-1, 30, 200)
        columns = [skewed, skewed * (random.random(200) < 0.3), counts, change, counts > 5]
        read(np.column_stack(columns), "abcde")
        assert read.report.assumptions == []


def saved(folder, kind, values, **settings):
    path = folder / f"t.{kind}"
    getattr(pyreadstat, f"write_{kind}")(pl.DataFrame(values), path, **settings)
    return path


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_labels_that_are_numbers_are_asked_about(read, tmp_path, kind):
    labels = {"a": {1: "5", 2: "10", 5: "50", 8: "Refused"}}
    path = saved(tmp_path, kind, {"a": [1.0, 2, 5, 8]}, variable_value_labels=labels)
    assert '--labels "a" or --codes "a"' in read.error(path, "a")
    for option, gaps, kept in (
        ("labels", [8], [5, 10, 50]),
        ("labels", [5, "refused"], [10, 50]),
        ("codes", [5, "refused"], [1, 2]),
    ):
        column = {"a": {"missing_values": gaps}}
        assert read(path, "a", {option: ["A"]}, column=column, max_dropped=1).T.tolist() == [kept]


def test_categories_that_fit_codes_and_labels_differently_are_asked_about(read, tmp_path):
    labels = {"a": {1: "2", 2: "1"}, "id": {1: "Ann", 2: "Ann"}}
    path = saved(tmp_path, "sav", {"a": [1.0, 2], "id": [1.0, 2]}, variable_value_labels=labels)
    terms = {"column": {"a": {"categories": [1, 2]}}, "person": "id"}
    assert "--labels" in read.error(path, "a", **terms)
    rows = read(path, "a", {"labels": ["a"]}, **terms)
    assert rows[:, 0].tolist() == [1, 0] and rows[0, 1] != rows[1, 1]


def test_a_draft_names_labels_and_not_their_codes(tmp_path):
    values = {"a": np.tile(WEIGHTS, 2), "sex": [1.0, 2] * 60}
    path = saved(tmp_path, "dta", values, variable_value_labels={"sex": {1: "male", 2: "female"}})
    settings = draft_terms([path], ReadOptions(), DraftOptions()).settings
    assert settings["column"]["sex"]["categories"] == ["male", "female"]


JULY = dt.date(2020, 7, 1)
SAS_DAY, SPSS_SECOND = (
    (JULY - dt.date(1960, 1, 1)).days,
    (JULY - dt.date(1582, 10, 14)).days * 86400,
)


@pytest.mark.parametrize(
    ("kind", "form", "value", "expected"),
    [
        ("dta", "%tm", 726, JULY),
        ("dta", "%tqCCYY!qq", 242, JULY),
        ("dta", "%th", 121, JULY),
        ("dta", "%tw", 60 * 52 + 26, JULY),
        ("dta", "%ty", 2020, dt.date(2020, 1, 1)),
        ("dta", "%tm", -1, dt.date(1959, 12, 1)),
        ("dta", "%tcHH:MM", 69 * 3_600_000, 2.875),
        *(("sav", form, SPSS_SECOND, JULY) for form in ("MOYR8", "QYR8", "WKYR10", "DATETIME20")),
        *(("sav", form, 69 * 3600, 2.875) for form in ("DTIME11", "TIME8")),
        *(("xport", form, SAS_DAY, JULY) for form in ("MONYY7.", "YYQ6.", "YYMMN6.")),
        ("xport", "DTDATE9.", SAS_DAY * 86400, JULY),
        ("xport", "TIME8.", 69 * 3600, 2.875),
    ],
)
def test_a_period_is_its_first_day_and_a_duration_is_days(
    read, tmp_path, kind, form, value, expected
):
    path = saved(
        tmp_path, kind, {"a": [float(value), None], "b": [1.0, 1]}, variable_format={"a": form}
    )
    is_date = isinstance(expected, dt.date)
    rows = read(path, column=DATES if is_date else {}, missing="mean")
    assert_array_equal(rows[:, 0], [days(expected) if is_date else expected, np.nan])


def test_a_bad_byte_in_a_label_stops_only_a_study_that_uses_it(read, tmp_path):
    labels = {"b": {1: "süd", 2: "north"}, "c": {1: "cafXs", 2: "bar"}}
    path = saved(tmp_path, "sav", dict.fromkeys("bc", (1.0, 2.0)), variable_value_labels=labels)
    path.write_bytes(path.read_bytes().replace(b"cafXs", b"caf\xe9s"))
    column = {"categories": ["north", "süd", "cafés"], "other": "north"}
    assert read(path, "b", column={"b": column}).tolist() == [[1, 0], [0, 0]]
    assert "--encoding" in read.error(path, "c", column={"c": column})
    assert read(path, "c", {"encoding": "cp1252"}, column={"c": column})[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("xport", {"file_format_version": 5}),
        ("xport", {}),
        ("sav", {"row_compress": True}),
        ("por", {}),
    ],
)
def test_a_statistics_file_gives_every_row_once(read, tmp_path, monkeypatch, kind, settings):
    monkeypatch.setattr(limits, "BATCH_BYTES", 7 * 8)
    monkeypatch.setattr(limits, "PASS_VALUES", 3)
    path = saved(tmp_path, kind, {"a": WEIGHTS, "z": ["x", "yy"] * 30}, **settings)
    assert read(path, "a")[:, 0] == pytest.approx(WEIGHTS, rel=1e-12)


def test_redcaps_rows_of_other_forms_are_not_lost_rows(read):
    rows = "".join(f"{n},,{n},1\n{n},drugs,,\n{n},drugs,,\n" for n in range(1, 6))
    text = f"record_id,redcap_repeat_instrument,a,b\n{rows}6,,,1\n"
    assert read(text, person="record_id")[:, 0].tolist() == [1, 2, 3, 4, 5]
    assert (read.report.rows_read, read.report.missing) == (6, {"a": 1})


@pytest.mark.parametrize(("weight", "columns"), [("{}", ["weight"]), ("", ["dose"])])
def test_a_draft_from_redcap_takes_the_main_form_if_that_has_values(read, weight, columns):
    rows = "".join(
        f"{n},,{weight.format(kg)},,\n{n},drugs,,{kg / 2},a\n{n},drugs,,{kg / 4},\n"
        for n, kg in enumerate(WEIGHTS)
    )
    path = read.write(f"record_id,redcap_repeat_instrument,weight,dose,route\n{rows}")
    asked = DraftOptions(person="record_id")
    assert draft_terms([path], ReadOptions(), asked).settings["columns"] == columns


def test_eurostats_flags_are_dropped_on_request(read):
    text = "geo\ta\tb\nAT\t13.2 p\t: c\nBE\t9.1 \t1 be\nCH\t: \t2 \n"
    assert "--drop-flags" in read.error(text)
    rows = read(text, options={"drop_flags": True}, missing="mean")
    assert_array_equal(rows, [[13.2, np.nan], [9.1, 1], [np.nan, 2]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_no_content_makes_a_file_pass_for_another_encoding(read, encoding):
    text = "€;b;z\n1,5 €;7,00 €;charset=cp1252\n"
    assert read(text.encode(encoding), ["€", "b"]).tolist() == [[1.5, 7]]


def test_a_persons_name_is_not_read_in_a_guessed_encoding(read):
    data = "id,a,b\nŁoś,1,2\n".encode("cp1250")
    assert "--encoding" in read.error(data, person="id")
    assert_array_equal(
        read(data, options={"encoding": "cp1250"}, person="id"),
        read(data.decode("cp1250"), person="id"),
    )
