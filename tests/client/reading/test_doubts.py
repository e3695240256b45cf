"""What a site is asked before consent, and what never stops it."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import fedvol
from fedvol_client.reading import ReadOptions, ReadReport, read_table
from fedvol_client.reading.doubts import check_doubts, repeating_identifier
from fedvol_client.reading.matching import Wanted
from fedvol_core.errors import InputError
from fedvol_core.terms import parse_terms, stored_terms
from fedvol_core.terms.parsing import terms_from_json

X = np.random.default_rng(0).normal(size=120)
DIGITS = pl.DataFrame({"x": X, "y": [7, 10, 2] * 40})
PREDICTS = {"name": "s", "columns": ["x"], "utility": "prediction", "target": "y"}


def check(sources, terms, **options):
    read_table(sources, terms, reading := ReadOptions(**options), report := ReadReport())
    check_doubts(sources, terms, reading, report, "site")


def test_an_identifier_that_repeats_stops_a_site_until_someone_says_what_it_is():
    years = [pl.DataFrame({"Patient ID": ids, "x": X[:3]}) for ids in ([1, 2, 3], ["4", "5", "03"])]
    settings = {"name": "s", "columns": ["x"]}
    check(years[:1], parse_terms(settings))
    with pytest.raises(InputError, match=r'person = "Patient ID".*--not-person "Patient ID"'):
        check(years, parse_terms(settings))
    check(years, parse_terms(settings | {"person": "patient id"}))
    check(years, parse_terms(settings), not_person=["patient id"])


@pytest.mark.parametrize(
    ("name", "people"),
    [
        ("Patient Name", ["Ann"]),
        ("Name", ["A B", "C D", "E F"]),
        ("pt_id", [1, 2]),
        ("patient_nbr", [1, 2]),
        ("resident_id", [1, 2]),
        ("RID", [1, 2, 3]),
        ("patient_full_name", ["A B"]),
        ("E-mail", [f"{number}@example.org" for number in range(10)]),
    ],
)
def test_a_few_people_with_many_rows_stop_a_site_and_stay_out_of_a_draft(name, people):
    frame = pl.DataFrame({name: np.repeat(people, 120 // len(people)), "x": X})
    frame = frame.with_columns(diagnosis=np.repeat(["HIV", "flu"], [40, 80]))
    with pytest.raises(InputError, match=f'--not-person "{name}"'):
        check([frame], parse_terms({"name": "s", "columns": ["x"]}))
    assert "HIV" not in fedvol.draft(frame)


def test_a_name_that_a_draft_is_told_to_include_is_no_persons():
    frame = pl.DataFrame({"name": ["Lux Black", "Black SUV"] * 60, "x": X})
    assert 'categories = ["Lux Black", "Black SUV"]' in fedvol.draft(frame, include=["name"])


def test_a_draft_leaves_room_for_sites_with_more_gaps_than_its_sample():
    frame = pl.DataFrame({"x": X, "y": np.where(np.arange(120) < 18, np.nan, -X)})
    assert 'missing = "mean"' in fedvol.draft(frame)


def test_two_people_of_one_name_stop_nobody():
    frame = pl.DataFrame({"name": [f"person {n % 115}" for n in range(120)], "x": X})
    assert repeating_identifier([frame], Wanted(ReadOptions()), "") is None


def test_a_draft_values_no_name_of_staff_or_kin_and_no_long_number_that_was_drawn():
    random, names = np.random.default_rng(0), ["Ann Lee", "Bo Ray"] * 60
    words = dict.fromkeys(["GP name", "next_of_kin", "Consultant"], names)
    numbers = {"accession": random.integers(1e8, 9e8, 120), "cost": random.integers(1, 1e8, 120)}
    assert 'columns = ["x", "cost"]' in fedvol.draft(pl.DataFrame({"x": X} | words | numbers))


def test_join_stops_before_it_sends_anything(tmp_path):
    frame = pl.DataFrame({"mrn": np.arange(120) // 2, "x": X})
    with fedvol.Federation() as federation:
        terms = {"name": "s", "providers": ["a", "b"], "columns": ["x"], "omega": 0.02}
        invitation = federation.create_study(**terms)["a"]
        with pytest.raises(InputError, match="--not-person"):
            fedvol.join(invitation, frame, state=tmp_path / "state", wait=False)
    assert not [*tmp_path.rglob("*.bin")]


def test_only_the_public_tables_with_several_rows_for_one_identifier_are_stopped(data):
    found = {
        folder.name: repeating_identifier([path], Wanted(ReadOptions()), "")
        for folder in data.iterdir()
        for path in sorted(folder.glob("*.csv"))[:1]
    }
    assert {name: column for name, column in found.items() if column} == {
        "rand_hie": "zper",
        "king_county": "id",
    }


def test_a_site_asks_about_whole_numbers_unless_the_terms_say_what_they_are():
    with pytest.raises(InputError, match=r'categories = \[2, 7, 10\].*kind = "number"'):
        check([DIGITS], parse_terms(PREDICTS))
    for settings in ({"kind": "number"}, {"categories": [2, 7, 10]}, {"transform": "log"}):
        sent = parse_terms(PREDICTS | {"column": {"y": settings}}).to_json()
        check([DIGITS], terms_from_json(sent))
    check([DIGITS], stored_terms(PREDICTS))  # as an earlier release stored them
    for plain in ([0, 1] * 60, range(120), [0.5, 1, 2] * 40):
        check([DIGITS.with_columns(y=pl.Series(plain, dtype=pl.Float64))], parse_terms(PREDICTS))


def test_simulate_and_check_ask_too():
    tables = {"a": DIGITS.with_columns(y=2), "b": DIGITS.with_columns(y=3), "c": DIGITS[1::3]}
    with pytest.raises(InputError, match=r"categories = \[2, 3, 10\]"):
        fedvol.simulate(tables, target="y")
    with pytest.raises(InputError, match="classes or a quantity"):
        fedvol.check(DIGITS, target="y", utility="prediction")


def test_the_numbering_of_classes_moves_no_share():
    classes = np.digitize(X, [-0.5, 0.5])

    def shares(codes):
        frame = pl.DataFrame({"x": X, "y": np.array(codes)[classes]})
        tables = {"a": frame[:30], "b": frame[30:70], "c": frame[70:]}
        result = fedvol.simulate(tables, target="y", column={"y": {"kind": "category"}})
        return [provider.share for provider in result.providers]

    assert shares([0, 1, 2]) == pytest.approx(shares([7, 0, 3]), abs=1e-6)


@pytest.mark.parametrize("settings", [{"categories": ["N", "Y"]}, {"kind": "boolean"}])
def test_a_few_unlisted_values_are_gaps_and_many_are_refused(read, settings):
    terms = {"column": {"b": settings}, "missing": "mean"}
    text = "a,b\n" + "1,Y\n2,N\n" * 20
    assert_array_equal(read(text + "3,U\n" * 5, **terms), read(text + "3,\n" * 5, **terms))
    read(text + "3,U\n", **terms)
    assert '"U". They count as missing' in read.report.assumptions[0]
    assert 'line 42, column "b": "U" is not' in read.error(text + "3,U\n" * 6, **terms)
