import numpy as np
import pytest

from fedvol_client.summary import outliers
from fedvol_core.wording import words
from tests.core.integrity import cheats


def own_outliers(rows, features):
    return [*map(words, outliers.own_outliers(rows, features))]


def test_a_blood_pressure_of_950_is_named_with_the_way_out(data):
    rows = cheats.hospitals(data)["cleveland"]
    assert own_outliers(rows, cheats.HEART) == []
    rows[7, 1] = 950
    (sentence,) = own_outliers(rows, cheats.HEART)
    assert '"trestbps" has one value, 950, far from the rest, which run from 94 to 200' in sentence
    assert "min and max" in sentence


def test_a_car_from_2060_is_found_among_skewed_mileages(data):
    rows = cheats.complete_rows(data / "uk_used_cars" / "ford.csv", ["year", "mileage", "tax"])
    (sentence,) = own_outliers(rows, ["year", "mileage", "tax"])
    assert '"year" has one value, 2060,' in sentence


def test_the_long_tails_of_california_housing_are_left_alone(data):
    assert own_outliers(cheats.housing(data), cheats.HOUSING) == []


@pytest.mark.parametrize("size", [25, 300, 3000])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.lognormal(0, 2, shape),
        lambda rng, shape: rng.standard_t(3, shape),
        lambda rng, shape: rng.poisson(0.3, shape) * 1.0,
        lambda rng, shape: (rng.random(shape) < 0.01) * 1.0,
        lambda rng, shape: rng.lognormal(0, 1, shape) * (rng.random(shape) < 0.04),
    ],
    ids=["lognormal", "heavy tails", "counts", "rare indicator", "mostly zero"],
)
def test_skewed_columns_and_indicators_seldom_raise_an_alarm(draw, size):
    columns = draw(np.random.default_rng(0), (200, size, 1))
    assert sum(bool(own_outliers(rows, ["x"])) for rows in columns) <= 10


def test_strays_at_both_ends_do_not_hide_each_other():
    rows = np.random.default_rng(0).normal(size=(500, 1))
    rows[:9], rows[9], rows[10:40] = -999, 50, np.nan
    (sentence,) = own_outliers(rows, ["x"])
    assert "has 10 values, such as -999," in sentence


def test_empty_short_and_constant_columns_give_nothing():
    assert own_outliers(np.empty((0, 1)), ["x"]) == []
    assert own_outliers(np.array([[1.0], [2.0], [1e9]]), ["x"]) == []
    assert own_outliers(np.tile([np.nan, 3.0], (50, 1)), ["x", "y"]) == []


def test_a_wide_table_gets_a_short_report():
    rows = np.random.default_rng(0).normal(size=(100, 40))
    rows[0] = 1e6
    sentences = own_outliers(rows, [f"x{number}" for number in range(40)])
    assert len(sentences) == 8
    assert "24 more" in sentences[-1]
