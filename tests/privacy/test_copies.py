"""With a budget, a study takes no table that is padded with copies of its own rows."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import fedvol
from benchmarks.copies import blanked, gapped, halved, is_frame_refused, is_refused, noisy
from fedvol.cli import cli
from fedvol_client.summary import Table, neighbours
from fedvol_client.summary.outofcore import grouping
from tests.core.integrity import cheats
from tests.support import gaussian_tables, terms_of, write_csv

RANDOM = np.random.default_rng
ROWS = gaussian_tables(300, columns=6)["a"]
PADDED = noisy(ROWS, 9, 0.05, RANDOM(0))
COLUMNS = [f"x{number}" for number in range(1, 7)]


@pytest.mark.parametrize(
    "padded",
    [
        PADDED,
        noisy(ROWS, 9, 0.01, RANDOM(0)),
        noisy(ROWS, 9, 0.2, RANDOM(0)),
        noisy(ROWS, 0.2, 0.05, RANDOM(0)),
        noisy(ROWS[:40], 100, 0.05, RANDOM(0)),
        np.column_stack([PADDED[:, 0], np.tile(ROWS[:, 1:], (10, 1))]),
        gapped(ROWS, 0.2, RANDOM(0)),
        gapped(ROWS, 9, RANDOM(0)),
    ],
    ids=[
        "ten",
        "ten close",
        "ten far",
        "a fifth more",
        "a hundred",
        "one column",
        "some with gaps",
        "ten with gaps",
    ],
)
def test_near_copies_are_refused(padded):
    assert is_refused(padded) and not is_refused(ROWS)


def test_copies_in_two_columns_show_at_the_edge_of_the_crowd():
    rows = gaussian_tables(1_000, columns=2)["a"]
    assert is_refused(noisy(rows, 9, 0.05, RANDOM(0))) and not is_refused(rows)


def test_villages_on_a_map_are_no_copies(data):
    places = cheats.housing(data)[:, :2]
    assert not any(is_refused(RANDOM(seed).permutation(places)[:1_000]) for seed in range(5))


def test_a_nearly_blank_row_is_no_copy_and_hides_none():
    blank = np.full((2, 6), np.nan)
    blank[1, 0] = 0
    rows = np.column_stack([np.zeros(len(ROWS)), ROWS[:, 1:]])
    assert not is_refused(np.vstack([rows, blank]))
    assert is_refused(np.vstack([PADDED, blank]))


def test_rows_that_agree_only_in_a_few_common_values_are_no_copies(data):
    rows = RANDOM(0).permutation(cheats.makes(data)["audi"])[:1_000]
    rows = np.where(RANDOM(1).random(rows.shape) < 0.2, np.nan, rows)
    assert not is_refused(rows) and is_refused(gapped(rows, 9, RANDOM(0)))


@pytest.mark.parametrize(("levels", "columns"), [(10, 6), (5, 8)])
def test_copies_with_gaps_show_in_coarse_columns(levels, columns):
    rows = RANDOM(0).integers(levels, size=(1_000, columns)).astype(float)
    assert is_refused(gapped(rows, 3, RANDOM(0))) and not is_refused(rows)


@pytest.mark.parametrize("settings", [{}, {"target": "x3"}], ids=["variety", "prediction"])
def test_copies_with_gaps_are_told_from_honest_gaps_where_many_rows_agree(settings):
    random = RANDOM(0)
    rows = random.integers(30, size=(1_000, 3)).astype(float)
    padded = np.column_stack([gapped(rows[:, :2], 1, random), np.tile(rows[:, 2], 2)])
    honest = rows.copy()
    honest[500:, :2] = gapped(rows[500:, :2], 1, random)[500:]
    assert is_refused(padded, **settings) and not is_refused(honest, **settings)


def test_a_few_honest_gaps_in_coarse_columns_stop_nobody():
    rows = RANDOM(0).integers(5, size=(2_000, 4)).astype(float)
    assert not is_refused(np.where(RANDOM(1).random(rows.shape) < 0.02, np.nan, rows))
    assert is_refused(gapped(rows, 9, RANDOM(1)))


def test_copies_with_gaps_are_refused_without_their_originals():
    rows = gaussian_tables(500, columns=4)["a"].round(1)
    assert is_refused(gapped(rows, 9, RANDOM(0))[500:])
    assert not is_refused(gapped(rows, 1, RANDOM(0))[500:])


@pytest.mark.parametrize("settings", [{}, {"target": "x8"}], ids=["variety", "prediction"])
def test_halves_of_rows_are_refused_however_little_they_share(settings):
    rows = gaussian_tables(500, columns=8)["a"].round(1)
    scraps = blanked(rows[:, :7], 10, 0.7, RANDOM(0))
    for copies in (halved(rows[:, :7]), scraps):
        with_target = np.column_stack([copies, np.resize(rows[:, 7], len(copies))])
        assert is_refused(with_target, **settings)
    assert not is_refused(blanked(rows, 1, 0.2, RANDOM(0)))


def test_halves_are_found_in_a_table_of_many_parts(monkeypatch):
    monkeypatch.setattr(grouping, "PART_BYTES", 1 << 18)
    rows = gaussian_tables(10_000, columns=7)["a"]
    unrelated = halved(rows)[5_000:15_000]  # half of the rows lack some columns, and half others
    assert is_refused(halved(rows)) and not is_refused(unrelated)


@pytest.mark.parametrize(
    ("station", "columns"),
    [
        ("launceston", "Cloud9am Cloud3pm Pressure9am Humidity3pm"),  # it changed its instruments
        ("launceston", "Cloud9am Cloud3pm Pressure9am Pressure3pm Humidity9am WindDir9am"),
        ("launceston", "Cloud9am Cloud3pm Pressure9am Rainfall RainTomorrow"),
        ("uluru", "WindGustDir Rainfall Cloud9am"),  # clouds go unrecorded on dry days
        ("albury", "Cloud9am Rainfall RainTomorrow"),
        ("albury", "Cloud9am Cloud3pm WindDir9am WindDir3pm RainTomorrow"),
    ],
)
def test_a_station_with_many_gaps_is_no_copier(data, station, columns):
    path = data / "weather_aus" / f"{station}.csv"
    frame = pl.read_csv(path, null_values="NA", infer_schema_length=None).select(columns.split())
    assert len(frame.drop_nulls()) < len(frame) / 2 and not is_frame_refused(frame)
    assert not is_frame_refused(frame, target=frame.columns[-1])


def test_a_category_is_one_value_however_many_indicators_it_has():
    codes = RANDOM(0).integers(12, size=(3_000, 3))
    frame = pl.DataFrame(codes, schema=["a", "b", "y"])
    frame = frame.with_columns(pl.format("level {}", name).alias(name) for name in "ab")
    assert not is_frame_refused(frame, target="y")
    fine = frame.with_columns(x=RANDOM(1).normal(size=3_000), y=RANDOM(2).normal(size=3_000))
    assert is_frame_refused(pl.concat([fine, fine]), target="y")
    assert is_frame_refused(pl.concat([fine, fine.with_columns(pl.col("a").shift(3_000))]))


@pytest.mark.parametrize(
    ("file", "columns"),
    [
        (
            "uk_used_cars/audi.csv",
            "model,year,transmission,fuelType,tax,mpg,engineSize,mileage,price",
        ),
        ("uber_lyft/cab_rides_Uber.csv", "source,destination,name,Uber Distance (mi),Uber Price"),
        ("uber_lyft/cab_rides.csv", "source,destination,product_id,name,distance,time_stamp,price"),
        ("uber_lyft/cab_rides_Uber.csv", "source,destination,Uber Distance (mi)"),
        ("uber_lyft/cab_rides.csv", "product_id,name"),
    ],
)
def test_rows_that_their_categories_make_alike_are_no_copies(data, file, columns):
    frame = pl.read_csv(data / file, infer_schema_length=None).select(columns.split(","))
    assert not is_frame_refused(frame) and not is_frame_refused(frame, target=frame.columns[-1])


@pytest.mark.parametrize("columns", ["lat long", "price lat long bedrooms grade"])
@pytest.mark.parametrize("kind", [pl.String, pl.Int64])
def test_the_houses_of_a_district_are_no_copies(data, columns, kind):
    frame = pl.read_csv(next((data / "king_county").glob("*.csv")), infer_schema_length=None)
    frame = frame.unique("id", keep="first", maintain_order=True)
    assert not is_frame_refused(frame.select(pl.col("zipcode").cast(kind), *columns.split()))


def test_exact_copies_do_not_make_themselves_likely(data):
    frame = pl.read_csv(data / "uk_used_cars" / "audi.csv").sample(1_000, seed=0)
    frame = frame.select("model", "transmission", "year", "price")
    assert is_frame_refused(pl.concat([frame] * 10), "price")
    assert not is_frame_refused(frame, "price")


def test_noisy_copies_are_refused_with_their_categories(data):
    frame = pl.read_csv(data / "uk_used_cars" / "audi.csv").sample(500, seed=0)
    numbers = frame.select(pl.selectors.numeric())
    padded = pl.DataFrame(noisy(numbers.to_numpy(), 9, 0.05, RANDOM(0)), schema=numbers.columns)
    words = pl.concat([frame.drop(numbers.columns)] * 10)
    assert is_frame_refused(padded.hstack(words)) and not is_frame_refused(frame)


def test_an_embedding_never_repeats_by_chance():
    rows = np.column_stack([ROWS, ROWS[:, 0] > 0])
    terms = {"columns": ["e"], "column": {"e": {"dimensions": 6}}, "target": "y", "budget": "100"}
    once = pl.DataFrame({"e": rows[:, :6].tolist(), "y": rows[:, 6]})
    assert fedvol.check(once, **terms)
    assert "Remove the copies" in fedvol.check(pl.concat([once, once]), **terms).obstacle


@pytest.mark.parametrize("size", [300, 5_000])
def test_independent_rows_are_no_halves_however_often_they_agree(size):
    rows = gaussian_tables(size, columns=8)["a"]
    disjoint, panels = rows.copy(), halved(rows[:, :7].round(1))[size // 2 : -size // 2]
    disjoint[: size // 2, :4] = disjoint[size // 2 :, 4:] = np.nan
    for honest in (disjoint, panels, blanked(rows, 1, 0.5, RANDOM(0))):
        assert not is_refused(honest)


@pytest.mark.parametrize(("levels", "columns", "missing"), [(2, 12, 0.02), (10, 4, 0.25)])
def test_rows_that_repeat_by_chance_make_no_halves(levels, columns, missing):
    rows = RANDOM(0).integers(levels, size=(10_000, columns))
    assert not is_refused(blanked(rows, 1, missing, RANDOM(1)))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("missing", [0, 0.02])
def test_a_wide_table_is_searched_with_no_overflow(missing):
    assert not is_refused(blanked(RANDOM(0).normal(size=(300, 200)), 1, missing, RANDOM(1)))


def test_a_site_that_lacks_whole_columns_is_no_copier():
    rows = gaussian_tables(1_000, columns=4)["a"].round(1)
    rows[:700, 2:] = np.nan
    assert not is_refused(rows) and not is_refused(rows[:700])


def test_exact_copies_are_refused_only_where_rows_count():
    twice = np.vstack([ROWS, ROWS])
    assert is_refused(twice, target="x6") and not is_refused(twice)


@pytest.mark.parametrize("settings", [{}, {"target": "x1"}], ids=["variety", "prediction"])
def test_rows_that_repeat_by_nature_are_no_copies(settings):
    random = RANDOM(0)
    flags = (random.random((5_000, 4)) < 0.3).astype(float)
    gaps = np.where(random.random(flags.shape) < 0.1, np.nan, flags)
    survey = random.integers(0, 4, (1_000, 20)) * (random.random((1_000, 1)) < 0.6)
    for rows in (flags, flags[:100], gaps, survey * 1.0, ROWS[:1], np.ones((50, 3))):
        assert not is_refused(rows, **settings)


def test_public_tables_are_taken_and_their_noisy_copies_are_not(data):
    for rows in (cheats.housing(data), cheats.makes(data)["audi"], cheats.tripadvisor(data)):
        assert not is_refused(rows[:3_000])
        assert is_refused(noisy(RANDOM(0).permutation(rows)[:500], 9, 0.05, RANDOM(0)))


def test_the_search_finds_the_true_neighbours_in_a_table_of_many_parts(monkeypatch):
    monkeypatch.setattr(grouping, "PART_BYTES", 1 << 15)
    rows = gapped(gaussian_tables(2_000)["a"], 0.1, RANDOM(0))
    table = Table.of([rows.copy()], terms_of({"a": rows, "b": rows}, missing="mean"))
    probes = neighbours.Probes(
        rows[:20], np.zeros(3), np.ones(3), np.ones((20, 3)), np.zeros(3, bool)
    )
    *thinner, found = neighbours.neighbours_in_samples(table, probes)
    every = np.sqrt(np.nansum((rows[:20, None] - rows) ** 2, axis=2))
    assert thinner and len(table.parts) > 1
    assert found.distance == pytest.approx(np.sort(every)[:, 1 : neighbours.NEAREST + 1])


@pytest.mark.parametrize("trusts", [False, True], ids=["private", "trusted"])
def test_every_way_in_refuses_before_anything_is_sent(fedvol_federation, tmp_path, trusts):
    mode = {"trust_coordinator": True} if trusts else {"epsilon": 3}
    terms = {"columns": COLUMNS, "budget": "100", **mode}
    invitation = fedvol_federation.create_study(name="paid", providers=["a", "b"], **terms)["a"]
    state, path = tmp_path / "state", write_csv(tmp_path / "a.csv", PADDED)
    advice = "Remove the copies.*the terms lack `person`"
    with pytest.raises(fedvol.InputError, match=advice):
        fedvol.join(invitation, PADDED, state=state, wait=False, trust_coordinator=trusts)
    with pytest.raises(fedvol.InputError, match=advice):
        fedvol.simulate({"a": PADDED, "b": ROWS}, **terms)
    arguments = ["join", invitation, path, "--yes", "--state", state]
    arguments += ["--trust-coordinator"] * trusts
    assert "Remove the copies" in str(CliRunner().invoke(cli, [*map(str, arguments)]).exception)
    assert "Remove the copies" in fedvol.check(PADDED, invitation=invitation).obstacle
    assert not [path for path in state.rglob("*") if path.is_file()]
    assert fedvol.check(PADDED, columns=COLUMNS, **mode)  # no money rides on it


def test_a_plain_simulation_values_a_padded_table_and_flags_it():
    others = gaussian_tables(300, 300, 300, columns=6)
    result = fedvol.simulate(others | {"a": PADDED}, budget="100")
    assert [provider.name for provider in result.providers if provider.flags] == ["a"]
