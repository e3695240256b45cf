"""Before noise, one row or one person moves no message by more than its declared sensitivity."""

import dataclasses
import math

import numpy as np
import polars as pl
import pytest

from fedvol_client.loaded import load
from fedvol_client.reading import ReadOptions
from fedvol_core import limits
from fedvol_core.private import grams
from fedvol_core.utilities.influence import Bound
from tests.privacy.parts import (
    exact_sums,
    honest_figures,
    honest_sums,
    hostile_sums,
    moves,
    private_mode,
)
from tests.support import table_of

KINDS = {
    "n": {"min": -4, "max": 4},
    "log": {"min": 1, "max": 1000, "transform": "log"},
    "flag": {"kind": "boolean"},
    "level": {"categories": ["a", "b", "c"]},
    "day": {"min": "2020-01-01", "max": "2021-01-01", "kind": "date"},
    "list": {"dimensions": 2, "min": -1, "max": 1},
}
MIXED = {"columns": [*KINDS], "column": KINDS, "missing": "mean"}
OPEN = KINDS | {
    "n": {},
    "log": {"min": 0.5, "transform": "log"},
    "day": {"kind": "date"},
    "list": {"dimensions": 3, "max": 5},
}
STUDIES = {
    "numbers": {},
    "no bounds": {"column": {}},
    "fine grid": {"omega": 1e-4, "max_influence": 100},
    "coarse grid": {"omega": 1, "max_influence": 0.01},
    "every kind": MIXED,
    "every kind, few bounds": MIXED | {"column": OPEN},
    "linear": {"target": "x3", "model": "linear", "column": {}},
    "flexible": MIXED | {"target": "level", "model": "flexible", "column": OPEN},
}
# Far more than the reader lets through: the bound must not rest on the reader.
WILD = [0, 1, -4, 4, 1e6, -1e100, 1e-300, math.nan]


def largest_moves(mode, attacks=40):
    """By topic, the farthest that one more row moves an answer to figures that are made up."""
    random, largest = np.random.default_rng(0), dict.fromkeys(honest_sums(mode), 0.0)
    for _ in range(attacks):
        shape = random.integers(1, 13), len(mode.terms.features)
        wild = random.random(shape) < random.choice([0, 0.3, 1])
        rows = np.where(wild, random.choice(WILD, shape), random.uniform(-5, 5, shape))
        if random.random() < 0.3:  # a copy, or a row in the same cell
            rows[-1] = rows[0] + random.choice([0, 1e-9])
        for topic, move in moves(mode, hostile_sums(mode, random), rows[:-1], rows).items():
            largest[topic] = max(largest[topic], move)
    return largest


@pytest.mark.parametrize("study", STUDIES)
def test_one_row_moves_no_answer_by_more_than_its_sensitivity_and_some_come_close(study):
    found = largest_moves(private_mode(3, **STUDIES[study]))
    assert all(0.8 < move <= 1 for move in found.values()), found


@pytest.mark.parametrize("study", ["numbers", "linear"])
def test_that_check_fails_without_the_shortening(monkeypatch, study):
    mode = private_mode(3, **STUDIES[study])
    honest_sums(mode)
    monkeypatch.setattr(grams, "shortened", lambda q: q)
    assert largest_moves(mode, 10)[mode.topics[-1].name] > 1


@pytest.mark.parametrize("study", STUDIES)
def test_all_the_answers_that_the_terms_allow_spend_the_budget_and_no_more(study):
    topics = private_mode(3, **STUDIES[study]).topics
    assert sum(topic.part * topic.repeats for topic in topics) == pytest.approx(1, abs=1e-12)
    assert min(topic.part for topic in topics) > 0
    assert sum(topic.repeats for topic in topics) <= 1 + limits.MAX_QUESTIONS


@pytest.mark.parametrize("study", ["no bounds", "linear"])
def test_the_sums_are_the_same_however_a_table_is_cut_or_spilled(study, request):
    mode, random = private_mode(3, **STUDIES[study]), np.random.default_rng(0)
    rows, sums = random.normal(size=(4_000, 3)).round(1), honest_sums(mode)
    whole = exact_sums(mode, rows, sums)
    request.getfixturevalue("little_memory")
    table = table_of(np.array_split(random.permutation(rows), 9), mode.terms)
    assert len(table.parts) > 4
    for topic, found in exact_sums(mode, table, sums).items():
        assert np.array_equal(found, whole[topic])


@pytest.mark.parametrize("study", ["every kind, few bounds", "flexible"])
def test_the_moments_are_the_sum_of_each_row_s_own_term(study):
    mode, random = private_mode(3, **STUDIES[study]), np.random.default_rng(0)
    sums, shape = honest_sums(mode)["moments"], (300, len(mode.terms.features))
    rows = np.where(random.random(shape) < 0.4, random.choice(WILD, shape), random.random(shape))
    counts = random.choice([1, 2, 2**25], len(rows))
    alone = [sums.of(rows[at, None], counts[at, None]) for at in range(len(rows))]
    assert np.array_equal(sums.of(rows, counts), sum(alone))


# The ends of what the terms allow, and the last cells that fit 8 and 16 bits with the next ones.
@pytest.mark.parametrize("farthest", [10.24, 126, 127, 128, 32_766, 32_767, 32_768, 10_240_000])
def test_the_farthest_cells_keep_their_numbers_in_a_narrow_type(farthest):
    mode = private_mode(3, omega=grams.FARTHEST / farthest, column={})
    sums = mode.topics[-2].sums(np.array([0, 0, 0, 1e-300, 1, 1e300]))
    rows = np.array([[1e100, 1e100, 0], [-1e100, -1e100, 0], [1e100, 0, math.nan], [0, -3, 1]])
    cells = grams.cells_of(rows, sums.scale, mode.terms.omega)
    expected = sums.of(cells, np.ones(len(cells), dtype=np.int64))
    assert np.array_equal(exact_sums(mode, rows, {"shape": sums})["shape"], expected)


@pytest.mark.parametrize("width", [1, 7, 300])
def test_a_vector_is_the_same_alone_as_among_others(width):
    random = np.random.default_rng(width)
    layout = grams.GramSums(width, Bound(1, random.normal(size=(width, width))), is_shape=False)
    vectors = random.normal(size=(200, width)) * 10.0 ** random.uniform(-3, 4, (200, 1))
    together = layout.integers(vectors)
    assert np.array_equal(together, np.vstack([layout.integers(one[None]) for one in vectors]))
    assert (together == np.rint(together)).all()
    assert ((together.astype(int) ** 2).sum(axis=1) <= grams.LENGTH**2).all()


def read(frame, terms):
    return load([frame], terms, ReadOptions(), "a").table


@pytest.mark.parametrize("study", ["numbers", "no bounds", "linear"])
def test_a_person_with_many_rows_moves_no_answer_by_more_than_one_row_can(study):
    mode = private_mode(3, person="id", max_dropped=1, **STUDIES[study])
    by_row, random = dataclasses.replace(mode.terms, person=None), np.random.default_rng(1)
    values = np.where(random.random((600, 3)) < 0.2, np.nan, 3 * random.normal(size=(600, 3)))
    frame = pl.DataFrame(values, schema=["x1", "x2", "x3"])
    frame = frame.with_columns(id=random.integers(0, 12, 600))

    def largest(person, terms):
        tables = (read(one, terms) for one in (frame, frame.filter(pl.col("id") != person)))
        sums = hostile_sums(mode, random) if person else honest_sums(mode)
        return max(moves(mode, sums, *tables).values())

    assert all(0 < largest(person, mode.terms) <= 1 for person in range(12))
    assert largest(0, by_row) > 2


def test_a_row_that_is_both_a_copy_and_clipped_or_is_dropped_stays_within_the_bound():
    mode = private_mode(3, max_dropped=1, target="x3", model="linear")
    sums, corner = {"moments": honest_sums(mode)["moments"]}, [9.0, 9.0, 9.0]

    def move(row):
        tables = (read(np.array(rows), mode.terms) for rows in ([corner], [corner, row]))
        return moves(mode, sums, *tables)["moments"]

    assert move(corner) == pytest.approx(1) and move(corner) <= 1
    assert 0 < move([math.nan, 0, 0]) < 0.2


@pytest.mark.parametrize("study", ["no bounds", "linear"])
def test_no_row_stops_a_program_that_has_numpy_raise_on_underflow(study):
    """With a huge deviation, only a value very near the mean underflows."""
    mode = private_mode(3, **STUDIES[study])
    figures, last = honest_figures(mode.terms), mode.topics[-1]
    aimed = np.concatenate([[48_000 + 1e-9, 0, 0], [1e300] * 3, figures[last.name][6:]])
    sums = honest_sums(mode) | {last.name: last.sums(aimed)}
    table = table_of([np.array([[48_000, 1e-300, 0], [1, 2, 3]])], mode.terms)
    usual = exact_sums(mode, table, sums)
    with np.errstate(all="raise"):
        strict = exact_sums(mode, table, sums)
    assert all(np.array_equal(usual[topic], strict[topic]) for topic in sums)
