"""Which vectors stand alone, against the hat matrix worked out in full."""

from itertools import combinations

import numpy as np
import pytest

from fedvol_core.trusted.disclosure import Planned, settle
from fedvol_core.trusted.leverage import ALONE, Spread


def alone(vectors, pieces=1):
    places = np.array_split(np.arange(len(vectors)), pieces)
    spread = Spread.total(Spread.of(vectors[some], some) for some in places)
    return [set(group.labels.tolist()) for group in spread.alone()]


def with_a_total(count, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(count, 5))
    vectors[:, 0] = vectors[:, 1] + vectors[:, 2] + 3  # the constant is part of the pattern
    return vectors


@pytest.mark.parametrize("slip", [1.0, 1e-4, 1e-8])
@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_up_to_four_that_break_a_pattern_stand_alone_however_slightly(size, slip):
    vectors = with_a_total(3_000)
    breakers = [7, 900, 1_500, 2_999][:size]
    vectors[breakers, 0] += slip
    assert alone(vectors) == alone(vectors, pieces=7) == [set(breakers)]


def test_five_that_break_it_alike_do_not_and_nor_does_rounding():
    vectors = with_a_total(3_000)
    assert alone(vectors) == alone(vectors.astype("f4").astype("f8")) == []
    vectors[:5, 0] += 1
    assert alone(vectors) == []


def test_the_direction_names_the_pattern():
    vectors = with_a_total(200)
    vectors[0, 0] += 0.01
    (group,) = Spread.of(vectors, np.arange(200)).alone()
    assert group.direction / group.direction[0] == pytest.approx([1, -1, -1, 0, 0], abs=1e-3)


def test_chance_alignments_in_small_tables_do_not_count():
    random = np.random.default_rng(0)
    assert not any(alone(random.normal(size=(20, 6))) for _ in range(200))


def test_the_search_agrees_with_trying_every_group():
    random, marked = np.random.default_rng(1), 0
    groups = np.array([*combinations(range(28), 4)])
    for _ in range(25):
        vectors = random.normal(size=(28, 2))
        vectors[: random.integers(1, 5), 0] *= random.uniform(1, 25)
        full = np.c_[np.ones(28), vectors]
        hat = full @ np.linalg.pinv(full)
        largest = np.linalg.eigvalsh(hat[groups[:, :, None], groups[:, None]]).max()
        found = alone(vectors)
        # Between the two, it turns on members that hold only a slight part of the direction.
        assert not found if largest <= ALONE else found or largest < 0.95
        marked += bool(found)
    assert 5 < marked < 20


def test_a_block_that_fails_only_rule_4_takes_in_the_next_and_spares_the_main_block():
    def stands_alone(blocks):
        return blocks.tolist() in ([1], [4])  # the last has no next block

    grams, peaks = np.tile(np.eye(2), (5, 1, 1)), np.zeros(5)
    planned = Planned(np.full(5, 30), grams, peaks, lambda blocks: False, stands_alone)
    assert settle(planned, 20).tolist() == [0, 1, 1, 2, 0]
