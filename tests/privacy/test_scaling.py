"""With no bounds, a private study finds each column's scale, and flags tables that are odd."""

import re

import numpy as np
import polars as pl
import pytest

import fedvol
from fedvol_client.loaded import load
from fedvol_client.modes import wing_of
from fedvol_client.reading import ReadOptions
from fedvol_core.errors import FedvolError, InputError, ProtocolError
from fedvol_core.private.accounting import Privacy
from fedvol_core.private.questions import Question, admit
from fedvol_core.private.scaling.stage import Scaling
from fedvol_core.terms import parse_terms
from fedvol_core.wording import words
from tests.privacy.parts import scale_rounds, seeded_noise
from tests.support import table_of


def scaling_of(**settings):
    terms = parse_terms({"name": "test", "columns": ["x", "y"]} | settings)
    return Scaling(terms, 0.23, counts_copies=False)


def played(columns, seed=0, **settings):
    """The stage and its transcript, for each provider's x beside a normal y."""
    scaling, random = scaling_of(**settings), np.random.default_rng(9)
    frames = [
        x
        if isinstance(x, pl.DataFrame)
        else pl.DataFrame({"x": x, "y": random.normal(size=len(x))})
        for x in columns
    ]
    tables = [load([frame], scaling.terms, ReadOptions(), "a").table for frame in frames]
    return scaling, scale_rounds(scaling, tables, seeded_noise(seed))


def normal(rows=500, providers=4, seed=0):
    return np.random.default_rng(seed).normal(size=(providers, rows))


Z = normal()
COLUMNS = {
    "300 rows": (normal(300), {}),
    "5,000 rows": (normal(5000), {}),
    "heavy tails": (np.random.default_rng(0).standard_t(4, Z.shape), {}),
    "a year": (np.rint(2016 + 2 * Z), {}),
    "a million added": (1e6 + Z, {}),
    "negative": (-122.2 + Z / 7, {}),
    "tiny units": (1e-12 * (5 + Z), {}),
    "huge units": (1e15 * Z, {}),
    "skewed": (np.exp(Z / 2), {}),
    "mostly 0": (np.where(Z > 1, 100 * Z, 0), {}),
    "two values": (1.0 + (Z > 0.5), {}),
    "one provider in grams": ((70 + 10 * Z) * [[1000], [1], [1], [1]], {}),
    "gaps": (np.where(normal(seed=1) > 0, 50 + Z, np.nan), {"missing": "mean", "max_dropped": 1}),
    "only a min": (np.abs(Z), {"column": {"x": {"min": 0}}}),
    "only a max": (90 + np.minimum(5 * Z, 10), {"column": {"x": {"max": 100}}}),
    "logarithms": (np.exp(9 + 2 * Z), {"column": {"x": {"transform": "log"}}}),
    "dates": ((19_000 + 40 * Z).astype(int), {"column": {"x": {"kind": "date"}}}),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_the_found_scale_is_near_the_true_one(name):
    x, settings = COLUMNS[name]
    scaling, transcript = played(x.astype("datetime64[D]") if name == "dates" else x, **settings)
    x, scale = np.log(x) if name == "logarithms" else x, scaling.scale(transcript)
    assert scale.deviation / [np.nanstd(x), 1] == pytest.approx(1, abs=0.2)
    assert abs(scale.mean[0] - np.nanmean(x)) < 0.2 * np.nanstd(x)


def test_the_entries_of_an_embedding_share_one_range():
    x = 30 + np.random.default_rng(0).normal(size=(4, 1000, 3))
    scaling, transcript = played(x, column={"x": {"dimensions": 3}})
    assert scaling.scale(transcript).deviation == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("value", "transform"), [(0, "none"), (37.5, "none"), (20, "log")])
def test_a_constant_column_gets_a_scale_that_keeps_it_near_0(value, transform):
    scaling, transcript = played(0 * Z + value, column={"x": {"transform": transform}})
    value = np.log(value) if transform == "log" else value
    assert abs(scaling.scale(transcript).standardise(np.array([[value, 0.0]]))[0, 0]) < 0.5


def test_a_column_that_no_zoom_resolves_ends_the_study_with_a_request_for_its_bounds():
    tables = {name: np.c_[1.234e14 + x, x] for name, x in zip("abcd", Z, strict=True)}
    with pytest.raises(FedvolError, match=r'no range for "x1": .* a min and a max'):
        fedvol.simulate(tables, epsilon=20)


def test_too_many_columns_for_the_rows_get_advice_at_the_site_and_after_one_round():
    rows, advice = normal(40, 50), r"ranges of 40 columns .* about 1,[25]00 rows in all"
    names = {"columns": [f"x{n + 1}" for n in range(40)], "providers": [*"abcd"]}
    scaling = scaling_of(**names)

    def site(table):
        return wing_of(scaling.terms).rehearse(table_of([table], scaling.terms), "a")

    assert re.search(advice, site(rows)[0]) and not site(normal(40, 300))
    with pytest.raises(InputError, match=f"first question was asked.*{advice}"):
        scale_rounds(scaling, [table_of([rows], scaling.terms)] * 4, seeded_noise(0))


def test_a_site_hears_that_two_hundred_rows_in_all_are_too_few_for_six_ranges():
    terms = scaling_of(columns=[f"x{n + 1}" for n in range(6)], providers=[*"abcd"]).terms
    (advice,) = wing_of(terms).advice(table_of([normal(6, 50)], terms))
    assert "about 500 rows in all" in advice


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tail_of_old_years_does_not_stretch_the_range_to_0(sign):
    years = sign * (2020 - np.random.default_rng(0).geometric(0.3, (4, 4_000)))
    for seed in range(6):
        scaling, transcript = played(years, seed)
        assert scaling.scale(transcript).deviation[0] == pytest.approx(years.std(), rel=0.25)


def test_noise_seldom_makes_up_a_tail():
    runs = [played(normal(150, seed=seed), seed) for seed in range(20)]
    ends = np.abs([scaling.moments(transcript)[0].ranges for scaling, transcript in runs])
    assert np.mean(ends > 5) < 0.03


def test_rounds_that_are_not_needed_are_not_asked():
    def topics(*given, **settings):
        return [answered.asked.question.topic for answered in played(*given, **settings)[1]]

    bounds = {name: {"min": -4, "max": 4} for name in "xy"}
    assert topics(Z, column=bounds) == ["moments"]
    assert topics(normal(20_000, 2)) == ["magnitudes", "moments"]
    assert topics(Z) == ["magnitudes", "ranges", "ranges", "moments"]
    assert scaling_of(column=bounds).rest > scaling_of().rest


@pytest.mark.parametrize("rows", [1, 10, 50])
def test_a_study_that_is_mostly_noise_still_gets_a_scale_that_clients_accept(rows):
    for seed in range(15):
        scaling, transcript = played(55 + 12 * normal(rows, 3, seed), seed)
        scale = scaling.scale(transcript)
        assert scaling.read(scaling.figures(scale))[0].agrees_with(scale, 0)


@pytest.mark.parametrize(
    ("topic", "figures"),
    [
        ("ranges", [0, 0]),
        ("ranges", [0, 2, 1, 1]),
        ("ranges", [0, 1.5, 1]),
        ("ranges", [0, -1]),
        ("ranges", [0, 81, *range(81)]),
        ("ranges", [1, 0, 5]),
        ("moments", [1, 1]),
        ("moments", [-1e300, 1e300]),
        ("moments", []),
    ],
)
def test_a_question_of_the_wrong_form_is_refused(topic, figures):
    scaling = scaling_of(column={"x": {"min": 0, "max": 9}})
    with pytest.raises(ProtocolError):
        admit(
            [Question(topic, np.array(figures, float))], scaling.topics, Privacy.of(scaling.terms)
        )


def flags(columns, seed=0, **settings):
    scaling, transcript = played(columns, seed, **settings)
    found = scaling.flags(transcript)
    assert all(words(flag) for own in found for flag in own)
    return found


@pytest.mark.parametrize(
    ("mean", "codes"), [(5, {"unit-slip", "unusual-mean"}), (0, {"unusual-spread"})]
)
def test_pounds_for_kilograms_are_flagged_nine_times_in_ten(mean, codes):
    runs = [flags((mean + normal(seed=n)) * [[2.2], [1], [1], [1]], n) for n in range(20)]
    assert sum(any(flag.code in codes for flag in run[0]) for run in runs) >= 18
    assert sum(bool(own) for run in runs for own in run[1:]) <= 2


def test_a_slip_is_flagged_in_a_skewed_column_whose_mean_it_moves_little():
    runs = [flags(np.exp(normal(seed=n) * 0.7) * [[2.2], [1], [1], [1]], n) for n in range(10)]
    assert sum(bool(run[0]) for run in runs) >= 9


@pytest.mark.parametrize("rows", [40, 500])
def test_equal_providers_are_seldom_flagged(rows):
    assert sum(map(bool, flags(np.exp(normal(rows, 100) / 2)))) <= 3


def test_equal_providers_are_seldom_flagged_where_noise_alone_makes_large_differences():
    scaling = scaling_of(columns=[f"x{n}" for n in range(16)])
    rows = np.random.default_rng(0).normal(size=(150, 300, 16))
    tables = [table_of([own], scaling.terms) for own in rows]
    assert (
        np.mean([*map(bool, scaling.flags(scale_rounds(scaling, tables, seeded_noise(0))))]) <= 0.05
    )


def test_a_table_that_was_read_twice_is_flagged():
    twice = pl.concat([pl.DataFrame({"x": Z[0], "y": normal(seed=1)[0]})] * 2)
    (flag,), *others = flags([twice, *Z[1:]])
    assert flag.code == "heavy-copying" and not any(others)
    assert flag.facts == pytest.approx({"rows": 1000, "distinct_rows": 500}, abs=100)


@pytest.mark.parametrize(("loss", "value"), [("dropped", np.nan), ("clipped", 5)])
def test_a_table_that_is_mostly_lost_is_flagged(loss, value):
    x = Z.copy()
    x[0, :300] = value + np.abs(x[0, :300])
    own, *others = flags(x, column={"x": {"min": -4, "max": 4}}, max_dropped=1)
    assert [flag.facts["losses"] for flag in own if flag.code == "rows-lost"] == [[loss]]
    assert not any(others)
