import numpy as np
import pytest

from fedvol.research import inflation, robustness
from fedvol_core.errors import InputError
from fedvol_core.utilities.cells import robust_volume, volume

# With ω = 1: two rows in the cell [0, 1), of mean 0.3, and one in [2, 3).
ROWS = np.array([[0.2], [0.4], [2.1]])


def test_a_cell_is_its_mean_unless_its_centre_is_asked_for():
    rho = (1 + 0.5 + 0.25) * (1 + 0.5)
    assert robust_volume(ROWS, 1, 0.5) == pytest.approx(np.hypot(0.3, 2.1) * rho)
    assert robust_volume(ROWS, 1, 0.5, statistic="centre") == pytest.approx(
        np.hypot(0.5, 2.5) * rho
    )


def test_a_negative_cell_has_a_negative_centre():
    # Centres (−1, 1) and (1, 3).
    rows = [[-0.1, 0.1], [0.1, 2.1]]
    assert robust_volume(rows, 2, 0, statistic="centre") == pytest.approx(4)


@pytest.mark.parametrize("statistic", ["mean", "centre"])
def test_a_table_without_rows_has_no_robust_volume(statistic):
    assert robust_volume(np.zeros((0, 3)), statistic=statistic) == 0


def test_inflation_and_robustness_match_a_case_worked_by_hand():
    # At α = ½, ρ is 3/2, 7/4 and 31/16 for 1, 2 and 4 rows, and tends to 2.
    assert inflation(ROWS, 2, 1, 0.5) == pytest.approx((31 / 16 * 7 / 4) / (7 / 4 * 3 / 2))
    assert robustness(ROWS, 1, 0.5) == pytest.approx((7 / 4 * 3 / 2) / (2 * 2))


@pytest.mark.parametrize("copies", [1, 2, 7])
@pytest.mark.parametrize("alpha", [None, 0, 0.2])
@pytest.mark.parametrize("statistic", ["mean", "centre"])
def test_inflation_is_what_really_copying_the_rows_gives(copies, alpha, statistic):
    x = np.random.default_rng(0).normal(size=(60, 3))
    copied = np.tile(x, (copies, 1))
    before, after = (robust_volume(t, 0.8, alpha, statistic=statistic) for t in (x, copied))
    assert inflation(x, copies, 0.8, alpha, statistic=statistic) == pytest.approx(
        after / before, rel=1e-12
    )
    assert inflation(x, copies, measure="volume") == pytest.approx(volume(copied) / volume(x))


def test_robustness_is_the_limit_of_inflation():
    x = np.random.default_rng(0).normal(size=(60, 3))
    assert robustness(x, alpha=0.3) == pytest.approx(1 / inflation(x, 1000, alpha=0.3), rel=1e-12)
    assert robustness(x, measure="volume") == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"copies": 0}, "copies must be a whole number"),
        ({"copies": 2.5}, "copies must be a whole number"),
        ({"measure": "area"}, 'not "area"'),
        ({"statistic": "median"}, 'not "median"'),
        ({"alpha": 1}, "alpha must be"),
        ({"omega": 0}, "omega must be"),
        ({"x": [[1, 2], [2, 4]]}, "robust volume is 0"),
        ({"x": np.eye(50), "copies": 10**18, "measure": "volume"}, "too large for a float"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        inflation(**{"x": ROWS, "copies": 2} | arguments)
