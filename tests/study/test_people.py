"""The RAND sites, whose tables have a row for each person and year."""

import polars as pl
import pytest

import fedvol

BOUNDS = {
    "logc": (0, 5),
    "disea": (0, 60),
    "linc": (0, 11),
    "lfam": (0, 3),
    "educdec": (0, 25),
    "xage": (0, 70),
}
TERMS = {
    "columns": [*BOUNDS],
    "column": {name: {"min": low, "max": high} for name, (low, high) in BOUNDS.items()},
    "utility": "per-dimension",
}


@pytest.fixture(scope="module")
def sites(data):
    files = sorted((data / "rand_hie").glob("site*.csv"))
    return {file.stem: pl.read_csv(file, infer_schema_length=None) for file in files}


def one_year_each(frame):
    return frame.sample(fraction=1, shuffle=True, seed=0).unique("zper", maintain_order=True)


def with_all_years_from_site1(sites):
    return {name: one_year_each(frame) for name, frame in sites.items()} | {"site1": sites["site1"]}


def test_sending_every_year_pays_only_if_people_are_not_counted(sites):
    once = fedvol.simulate({n: one_year_each(f) for n, f in sites.items()}, **TERMS).shares
    every = with_all_years_from_site1(sites)
    assert fedvol.simulate(every, **TERMS).shares["site1"] > once["site1"] + 0.1
    assert fedvol.simulate(every, person="zper", **TERMS).shares == pytest.approx(once, abs=0.002)


def test_under_epsilon_every_year_gives_the_share_of_one_row_each(sites):
    once = {name: one_year_each(frame) for name, frame in sites.items()}
    first, second = (
        fedvol.simulate(tables, person="zper", epsilon=3, **TERMS)
        for tables in (once, with_all_years_from_site1(sites))
    )
    assert first.privacy["unit"] == "person"
    for one, other in zip(first.providers, second.providers, strict=True):
        # Each error is about two deviations, so this is over five of the difference's.
        allowed = 2.5 * (one.noise_error + other.noise_error)
        assert abs(one.share - other.share) < allowed < 0.05
