"""Small versions of `benchmarks.privacy`, with seeded noise and no messages."""

import numpy as np
import pytest

from benchmarks.privacy import CASES, Study, normal, resold
from fedvol_core.games import shares_of, value
from fedvol_core.private.volume.game import rivalries
from fedvol_core.private.volume.overlap import Crowding, EstimatedOverlap


@pytest.mark.parametrize(
    "name", ["The same with 1,000 rows", "Two sites lack half of 20 categories", "Stroke"]
)
def test_shares_are_within_their_limit_and_mostly_within_their_errors(name, request):
    if not (case := CASES[name]).is_drawn:
        request.getfixturevalue("data")
    errors, stated = case.errors(range(3))
    assert np.median(errors.max(axis=1)) <= case.limit
    assert np.mean(errors <= stated) >= 0.75 and np.median(stated) <= 2 * case.limit


@pytest.mark.parametrize("name", ["Two normal columns", "Ten yes/no columns"])
def test_narrow_tables_are_taken_to_meet_by_chance_and_get_no_flag(name):
    study = Study(CASES[name].tables(np.random.default_rng(0)))
    pool, pooled = study.run(0), study.pooled()
    found = value(pool)
    assert (np.abs(found.shares - pooled) <= found.noise_error).all()
    assert pool.shared_cells()[0] > pool.profiles[0].cells / 2
    assert not any(pool.overlap_flags())


@pytest.mark.parametrize("copies", [2, 3, 4])
def test_tables_that_are_all_the_same_are_flagged(copies):
    (rows,) = normal(np.random.default_rng(0), [3_000], 5)
    assert all(Study([rows] * copies).run(0).overlap_flags())


def test_tails_that_a_found_range_clips_widen_the_errors():
    errors, stated = CASES["Lognormal columns of unlike spread"].errors(range(5))
    assert np.median(errors.max(axis=1)) > 0.01 and np.mean(errors <= stated) >= 0.8


def test_a_column_of_zeros_and_a_few_ones_has_no_tail():
    random = np.random.default_rng(0)
    tables = [
        np.c_[rows, 2.0 * (random.random((1_500, 4)) < 0.08)]
        for rows in normal(random, [1_500] * 3, 2)
    ]
    assert Study(tables).run(0).noise_errors().max() < 0.06


def test_a_resale_that_the_sketches_only_hint_at_widens_the_errors():
    study = Study(resold(np.random.default_rng(0), 400))
    pools = (study.run(seed) for seed in range(20))
    missed = next(
        pool for pool in pools if not pool.shared_cells().any() and pool.overlap._apart.max() > 0.3
    )
    assert np.abs(shares_of(missed)[0] - study.pooled()).min() > 0.07
    assert missed.noise_errors().min() > 0.05
    assert Study(normal(np.random.default_rng(0), [400] * 4)).run(0).noise_errors().max() < 0.02


def test_200_providers_with_nothing_in_common_are_seldom_found_to_overlap():
    random, sizes, noise, found = np.random.default_rng(0), np.full(200, 300.0), 3.0, 0
    for _ in range(40):
        sketches = random.normal(0, np.sqrt(300 / 32 + noise**2), (200, 32))
        crowding = Crowding(random.normal(0, 16, 200), 16, 1)
        found += EstimatedOverlap(sketches, noise, sizes, sizes, (crowding,)).common().any()
    assert found <= 2


def test_any_number_of_whole_copies_weigh_as_one():
    for copies in (2, 3, 10):
        weights = 1 / (1 + rivalries(1 - np.eye(copies)).sum(axis=1))
        assert weights.sum() == pytest.approx(1)


def test_an_order_of_arrival_gives_what_its_coalitions_are_worth():
    first, *others = normal(np.random.default_rng(0), [2_000] * 3)
    game, order = Study([first, *others, first, first]).run(0).game(), np.array([3, 1, 0, 4, 2])
    members = (np.argsort(order)[:, None] <= np.arange(5)).astype(float)
    assert game._follow(order)[0] == pytest.approx(game.logs(members))
