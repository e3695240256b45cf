import subprocess
import sys
import tomllib
from datetime import date, timedelta

import click
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import fedvol
from fedvol.api.drafting.settings import bounds
from fedvol.commands._reading import reading_options
from fedvol_client.reading import ReadOptions, complete_terms
from fedvol_core.errors import InputError
from fedvol_core.terms import parse_terms
from fedvol_core.wording import words


def complete(*sources, **settings):
    tables = {f"site {index}": [source] for index, source in enumerate(sources)}
    completed, notes = complete_terms(tables, settings, ReadOptions())
    return completed, [words(note) for note in notes]


def test_the_common_numeric_columns_are_taken_and_the_rest_are_named(read):
    one = read.write(",patient_id,Age,bmi,city,paid\n0,17,63,22.5,Bern,1\n1,99,50,?,Chur,2\n")
    two = pl.DataFrame({"paid": [1], "age": [40], "city": ["Sion"], "patient_id": [4]})
    settings, notes = complete(one, two)
    assert settings == {"columns": ["Age", "paid"]}
    for part in ('"patient_id": a row id', '"bmi": not in every file', '"city": not numeric'):
        assert any(part in note for note in notes)


def test_a_counter_is_a_row_id_but_other_whole_numbers_are_not():
    frame = pl.DataFrame({"n": range(1, 31), "year": range(1990, 2020), "acid": range(30, 0, -1)})
    assert complete(frame)[0]["columns"] == ["year", "acid"]


def test_text_among_numbers_is_reported_and_not_a_reason_to_skip(read):
    path = read.write("a,b\n1,2\n3,4\n5,oops\n")
    settings, _ = complete(path)
    assert 'line 4, column "b"' in read.error(path, **settings)


def test_evident_kinds_are_filled_in(read, cars):
    frame = cars[0].with_columns(vector=pl.concat_list("mpg", "mpg"))
    frame.write_ndjson(path := read.folder / "t.jsonl")
    for source in (frame, path):
        settings, _ = complete(source, columns=["sold", "used", "vector", "price"])
        assert settings["column"] == {
            "sold": {"kind": "date"},
            "used": {"kind": "boolean"},
            "vector": {"dimensions": 2},
        }


def test_a_frame_and_its_array_read_alike_wherever_the_target_is(read):
    frame = pl.DataFrame({"a": [1.5, 2], "y": [3.5, 4], "b": [5.5, 6]})
    for given in ({}, {"columns": frame.columns}):
        settings, _ = complete(frame, frame.to_numpy(), target="y", utility="prediction", **given)
        assert_array_equal(read(frame.to_numpy(), **settings), read(frame, **settings))
    with pytest.raises(InputError, match="site 0 has 2 and site 1 has 3"):
        complete(np.eye(2), np.eye(3))


def draft(source, for_payment=False, options=None, **more):
    text = fedvol.draft(
        source, reading=options, name="pilot", providers=["a"], for_payment=for_payment, **more
    )
    return tomllib.loads(text)


def test_drafted_terms_read_their_own_sample(read, cars):
    settings = draft(cars[0])
    assert settings["columns"] == ["sold", "price", "mpg", "fuel", "used"]
    assert read(cars[0], **settings).shape == (40, 6)


def test_terms_for_payment_bound_every_number_and_date(read, cars):
    terms = parse_terms(settings := draft(cars[0], for_payment=True))
    assert (terms.merge_radius, terms.utility) == (0.4, "per-dimension")
    assert [c.name for c in terms.columns if c.min is not None] == ["sold", "price", "mpg"]
    read(cars[0], **settings)
    assert sum(read.report.clipped.values()) <= 2


def test_wild_values_do_not_move_the_bounds():
    pressure = np.random.default_rng(0).normal(130, 18, 300).round()
    low, high = bounds(pressure)
    assert low < pressure.min() and pressure.max() < high < 250
    # They shift the ranks by a place or two, which can tip the rounding by its step of 10.
    assert bounds(np.append(pressure, [950, 1e9, -400])) == pytest.approx((low, high), abs=10)
    assert bounds(np.append(np.zeros(999), 1))[1] >= 1
    assert bounds(np.full(5, 7.0))[0] < 7
    assert bounds(np.array([1.0, 2.0] * 50)) == (1, 2)


def test_none_is_drafted_as_a_category_and_not_as_a_gap(read):
    frame = pl.DataFrame({"smoker": ["None", "Light", "Heavy"] * 9 + ["NA", None]})
    settings = draft(frame)
    assert settings["column"]["smoker"]["categories"] == ["None", "Light", "Heavy"]
    assert len(read(frame, **settings)) == 27


def test_a_rare_category_is_not_named_and_odd_names_stay_text():
    odd = 'x"]\n\x7f[y = 😀'
    frame = pl.DataFrame({odd: [odd] * 9 + ["b"] * 6 + ["Ms Rare"], "n\n[z]": ["same"] * 16})
    settings = draft(frame)
    assert settings["column"] == {odd: {"categories": [odd, "b"], "other": "Other"}}


def test_a_drafted_text_column_pins_its_encoder(cars):
    (note, *_) = parse_terms(draft(cars[0], text=["Note"])).columns
    assert (note.kind, note.dimensions) == ("text", 384)


def test_the_options_reach_a_command_as_one_value():
    got = []

    @click.command()
    @reading_options
    @click.option("--own")
    def command(reading, own):
        got.append((reading, own))

    line = ["--names", 'a, "b,c"', "--rename", "x=1=y", "--decimal", "comma", "--separator", "tab"]
    assert CliRunner().invoke(command, [*line, "--own", "1"]).exit_code == 0
    wanted = ReadOptions(names=("a", "b,c"), rename={"x=1": "y"}, decimal=",", separator="\t")
    assert got == [(wanted, "1")]
    assert "OLD=NEW" in CliRunner().invoke(command, ["--rename", "x"]).output


def test_nothing_heavy_or_optional_is_imported_before_it_is_needed(read):
    script = f"""
import sys
import fedvol.cli
assert not {{"numpy", "polars"}} & set(sys.modules)
sys.modules.update(dict.fromkeys(["pandas", "pyarrow", "onnxruntime"]))
from fedvol_client.reading import ReadOptions, complete_terms
tables = {{"a": [{str(read.folder)!r}]}}
assert complete_terms(tables, {{}}, ReadOptions())[0] == {{"columns": ["a"]}}
"""
    frame = pl.DataFrame({"a": [5.5]})
    frame.write_excel(read.folder / "t.xlsx")
    frame.write_parquet(read.folder / "t.parquet")
    subprocess.run([sys.executable, "-c", script], check=True)


def test_terms_for_payment_give_no_dimension_to_a_rare_value():
    frame = pl.DataFrame(
        {
            "fuel": ["Petrol"] * 600 + ["Diesel"] * 390 + ["Electric"] * 10,
            "stolen": [True] * 10 + [False] * 990,
            "manual": [True, False] * 500,
        }
    )
    plain, paid = (
        tomllib.loads(fedvol.draft(frame, name="s", for_payment=for_payment))
        for for_payment in (False, True)
    )
    assert plain["columns"] == ["fuel", "stolen", "manual"]
    assert "Electric" in plain["column"]["fuel"]["categories"]
    assert paid["columns"] == ["fuel", "manual"]
    assert paid["column"]["fuel"] == {"categories": ["Petrol", "Diesel"], "other": "Petrol"}


def test_terms_for_payment_bound_influence_and_name_what_they_fold():
    def written(rare):
        classes = ["I"] * 850 + ["II"] * 130 + ["III"] * rare + ["IV"] * 6 + ["V"] * 2
        frame = pl.DataFrame({"killip": classes, "shock": [i % 2 for i in range(len(classes))]})
        return fedvol.draft(frame, name="s", for_payment=True)

    settings = tomllib.loads(text := written(8))
    assert settings["max_influence"] == 0.25
    assert settings["column"]["shock"] == {"min": 0, "max": 1}
    assert settings["column"]["killip"]["other"] == "I"
    assert '"III" and "IV"' in " ".join(text.replace("#", "").split()) and '"V"' not in text
    # Together these are common enough for a category of their own.
    assert tomllib.loads(written(15))["column"]["killip"]["other"] == "Other"


def test_terms_drafted_from_one_year_leave_room_for_the_next_ones():
    days = [date(2020, 1, 1) + timedelta(day) for day in range(730)]
    frame = pl.DataFrame({"sold": days, "year": [day.year for day in days]})
    columns = draft(frame, for_payment=True)["column"]
    assert columns["sold"]["min"] <= date(2016, 1, 1) < date(2026, 1, 1) <= columns["sold"]["max"]
    assert columns["year"] == {"min": 2015, "max": 2026}
