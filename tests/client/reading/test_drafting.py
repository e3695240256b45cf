"""Terms drafted from a sample give none of its rows away."""

import tomllib
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import fedvol
from fedvol_client.reading import profile
from fedvol_core.errors import InputError
from fedvol_core.terms import parse_terms


def draft(source, **options):
    return tomllib.loads(fedvol.draft(source, name="pilot", providers=["a"], **options))


def sample_of(**counts):
    words = [word for word, count in counts.items() for _ in range(count)]
    return pl.DataFrame({"state": words, "x": np.random.default_rng(0).normal(size=len(words))})


def test_drafted_terms_read_their_own_sample(read, cars):
    settings = draft(frame := pl.concat([cars[0]] * 4))
    assert settings["columns"] == ["sold", "price", "mpg", "fuel", "used"]
    assert read(frame, **settings).shape == (160, 6)


def test_a_draft_does_not_depend_on_how_a_file_groups_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(profile, "_PROFILED_VALUES", 4_000)  # the values of 400 rows are counted
    frame, drafts = sample_of(well=200, ill=200, gone=200), []
    for size in (300, 400):
        frame.write_parquet(tmp_path / "sample.parquet", row_group_size=size)
        drafts.append(draft(tmp_path / "sample.parquet"))
    assert drafts[0] == drafts[1] and "state" in drafts[0]["columns"]


def test_a_draft_says_its_mode_and_is_private_unless_asked(cars):
    assert draft(cars[0])["epsilon"] == 3
    trusted = draft(cars[0], trust_coordinator=True)
    assert trusted["trust_coordinator"] and "epsilon" not in trusted
    with pytest.raises(InputError, match="only one"):
        draft(cars[0], private=True, trust_coordinator=True)


def test_terms_for_payment_are_protected_before_they_have_a_budget(cars):
    terms = parse_terms(draft(cars[0], trust_coordinator=True, for_payment=True))
    assert (terms.merge_radius, terms.max_influence, terms.utility) == (0.4, 0.25, "per-dimension")


def test_a_yes_or_no_that_is_mostly_missing_is_left_out_of_a_prediction():
    numbers = [row / 7 for row in range(400)]
    frame = pl.DataFrame({"x": numbers, "smokes": [0, 1] * 60 + [None] * 280, "y": numbers[::-1]})
    assert draft(frame, target="y")["columns"] == ["x"]


@pytest.mark.parametrize("options", [{}, {"trust_coordinator": True, "for_payment": True}])
def test_one_persons_values_change_no_word_of_a_draft(options):
    frame = sample_of(asthma=200, copd=100).with_columns(
        surname=pl.Series(["Ng", "Roy"] * 150), postcode=pl.Series(["LS1", "YO1"] * 150)
    )
    one = pl.DataFrame([{"state": "HIV", "x": 48_000.0, "surname": "Orr", "postcode": None}])
    text = fedvol.draft(frame, **options)
    assert fedvol.draft(pl.concat([frame, one], how="vertical_relaxed"), **options) == text
    assert tomllib.loads(text)["column"] == {"state": {"categories": ["asthma", "copd"]}}


@pytest.mark.parametrize(
    ("counts", "settings"),
    [
        ({"a": 100, "b": 30, "c": 29}, {"categories": ["a", "b"], "other": "Other"}),
        ({"a": 2000, "b": 42, "c": 39}, {"categories": ["a", "b"], "other": "Other"}),
        ({"a": 2000, "b": 42, "c": 4}, {"categories": ["a", "b"]}),
        ({"a": 2000, "c": 39}, None),
        ({"a": 50, "other": 40, "c": 9}, {"categories": ["a", "other"], "other": "Unlisted"}),
        ({"None": 40, "Light": 30, "NA": 5}, {"categories": ["None", "Light"]}),
        ({"a": 300, "b": 1}, None),
    ],
)
def test_a_category_is_named_only_with_30_rows_and_2_percent(counts, settings):
    assert draft(sample_of(**counts)).get("column", {}).get("state") == settings


@pytest.mark.parametrize("person", ["patient", None])
def test_the_many_rows_of_one_person_name_no_category(person):
    frame = sample_of(a=50, b=40, HIV=60).with_columns(patient=pl.Series([*range(90), *[90] * 60]))
    assert draft(frame, person=person)["column"]["state"]["categories"] == ["a", "b"]


PEOPLE = [
    "Ann Orr",
    "Bo de Vries",
    "CY LEE",
    "Di O'Neil",
    "Éa Roy",
    "Fay Ng",
    "Gus Hill",
    "Hal Fox",
    "Ivy Wood",
]


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        *((heading, PEOPLE) for heading in ("name_of_patient", "Nom", "x1")),
        ("surname", [name.split()[-1] for name in PEOPLE]),
        ("contact", [f"{number}@example.org" for number in range(9)]),
    ],
)
def test_a_table_of_visits_names_nothing_of_its_few_people(heading, names):
    people = {heading: names, "Postcode (home)": [f"LS{number}" for number in range(9)]}
    people["state"] = ["HIV", *["asthma"] * 4, *["copd"] * 4]
    visits = pl.DataFrame({"x": np.random.default_rng(0).normal(size=360)})
    assert draft(pl.concat([pl.DataFrame(people)] * 40).hstack(visits))["columns"] == ["x"]


def test_labels_that_look_like_names_are_categories():
    places = [
        f"{side} {place}" for side in ("North", "South", "West") for place in ("End", "Bay", "Gate")
    ]
    frame = sample_of(a=180, b=180).with_columns(place=pl.Series(places * 40))
    assert draft(frame)["columns"] == ["state", "x", "place"]


def test_a_column_becomes_boolean_only_if_both_values_are_common():
    frame = sample_of(a=150, b=150).with_columns(
        strokes=pl.Series([0] * 299 + [1]), male=pl.Series([0, 1] * 150)
    )
    settings = draft(frame, target="state")
    assert "strokes" in settings["columns"] and "strokes" not in settings["column"]
    assert settings["column"]["male"] == {"kind": "boolean"}


def test_a_target_of_a_few_whole_numbers_is_asked_about():
    frame = sample_of(a=120).with_columns(digit=pl.Series([7, 10, 2] * 40))
    with pytest.raises(InputError, match="--target-kind"):
        draft(frame, target="digit")
    for kind, settings in [("category", {"categories": ["2", "7", "10"]}), ("number", None)]:
        drafted = draft(frame, target="digit", target_kind=kind)["column"]["digit"]
        assert drafted == (settings or {"kind": "number"})
    assert draft(frame, target="x")["column"]["x"] == {"kind": "number"}


def test_odd_names_stay_text():
    odd = 'x"]\n\x7f[y = 😀'
    frame = pl.DataFrame({odd: [odd] * 40 + ["b"] * 30, "n\n[z]": ["same"] * 70})
    assert draft(frame)["column"] == {odd: {"categories": [odd, "b"]}}


def test_a_drafted_text_column_pins_its_encoder(cars):
    (note, *_) = parse_terms(draft(cars[0], text=["Note"], trust_coordinator=True)).columns
    assert (note.kind, note.dimensions) == ("text", 384)


def test_a_duration_with_few_values_is_drafted_as_a_number():
    frame = pl.DataFrame({"stay": [timedelta(days=n % 3) for n in range(90)]})
    assert 'columns = ["stay"]' in fedvol.draft(frame)
