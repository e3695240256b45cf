import subprocess
import sys

import click
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from fedvol.commands._reading import reading_options
from fedvol_client.reading import ReadOptions, complete_terms
from fedvol_core.errors import InputError


def complete(*sources, **settings):
    tables = {f"site {index}": [source] for index, source in enumerate(sources)}
    completed, notes = complete_terms(tables, settings, ReadOptions())
    return completed, [note.sentence for note in notes]


def test_the_common_numeric_columns_are_taken_and_the_rest_are_named(read):
    one = read.write(",patient_id,Age,bmi,city,paid\n0,17,63,22.5,Bern,1\n1,99,50,?,Chur,2\n")
    two = pl.DataFrame({"paid": [1], "age": [40], "city": ["Sion"], "patient_id": [4]})
    settings, notes = complete(one, two)
    assert settings == {"columns": ["Age", "paid"]}
    for part in ('"patient_id": an identifier', '"bmi": not in every file', '"city": not numeric'):
        assert any(part in note for note in notes)


def test_a_counter_is_a_row_id_but_other_whole_numbers_are_not():
    frame = pl.DataFrame({"n": range(1, 31), "year": range(1990, 2020), "acid": range(30, 0, -1)})
    assert complete(frame)[0]["columns"] == ["year", "acid"]


@pytest.mark.parametrize(
    "name", ["PatientNo", "patient_number", "SUBJID", "mrn", "Subject #", "HOSPNUM", "site", "zip"]
)
def test_an_identifier_or_a_site_code_is_valued_only_if_it_is_named(name):
    frame = pl.DataFrame({name: [704, 31, 31, 250], "age": [61, 45, 45, 80]})
    assert complete(frame)[0]["columns"] == ["age"]
    assert complete(frame, columns=[name])[0]["columns"] == [name]


def test_identifiers_are_told_from_measurements_by_their_values():
    random = np.random.default_rng(0)
    frames = [
        pl.DataFrame(
            {
                "trialled": 1000 * site + random.permutation(400)[:300],
                "zper": np.repeat(np.arange(100), 3) + 100_000 * site,
                "grp": random.integers(0, 2, 300) + 10 * site,
                "price": random.integers(500, 90_000, 300),
                "age": np.sort(random.integers(18, 99, 300)),
                "year": np.full(300, 2020 + site),
                "number_of_patients": random.integers(0, 5, 300),
                "phone": random.integers(0, 2, 300),
            }
        )
        for site in (1, 2, 3)
    ]
    assert complete(*frames)[0]["columns"] == frames[0].columns[3:]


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
