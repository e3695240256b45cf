import numpy as np
import pytest

from fedvol_core.trusted.merging import merge_rows
from fedvol_core.trusted.neighbours import NearPairs
from fedvol_core.utilities.cells import cell_of


def merged(z, radius=0.4, counts=None, width=None):
    counts = np.ones(len(z), dtype=np.int64) if counts is None else counts
    return merge_rows(z, counts, radius, width or z.shape[1])


def one_row_at_a_time(z, radius):
    kept, counts = np.empty((0, z.shape[1])), []

    def turn(row):
        length = np.float32(sum(x * x for x in row if x == x))
        return np.isnan(row).sum(), length, np.nan_to_num(row, nan=np.inf).tolist()

    for row in sorted(z.tolist(), key=turn):
        reach = radius * np.sqrt(np.mean(~np.isnan(kept - row), axis=1))
        near = np.flatnonzero(np.linalg.norm(np.nan_to_num(kept - row), axis=1) <= reach)
        if len(near):
            counts[near[0]] += 1
        else:
            kept = np.vstack([kept, row])
            counts.append(1)
    return kept, counts


def tables():
    rng = np.random.default_rng(0)
    wide = np.repeat(rng.normal(size=(40, 40)), 40, axis=0)
    levels = np.c_[rng.normal(size=(2500, 2)), 5 * np.eye(30)[rng.integers(30, size=2500)]]
    gappy = levels.copy()
    gappy[rng.random(2500) < 0.05, 2:] = gappy[rng.random(2500) < 0.1, 0] = np.nan
    return {
        "categories": levels,
        "categories with gaps": gappy,
        "gaps": np.where(rng.random((2500, 7)) < 0.1, np.nan, rng.normal(size=(2500, 7))),
        "far apart": rng.normal(size=(2000, 3)) + 1e5 * rng.integers(3, size=(2000, 3)),
        "one column": rng.normal(size=(3000, 1)),
        "dense": rng.normal(size=(4000, 2)),
        "mixed": rng.standard_t(3, size=(3000, 4)) / 2,
        "sparse": rng.normal(size=(1500, 6)),
        "lattice": np.unique(rng.integers(-8, 9, size=(3000, 3)), axis=0) / 7,
        "wide": wide + rng.normal(0, 0.05, wide.shape),
        "one crowd": rng.normal(5, 0.001, size=(2000, 3)),
        "one row": np.array([[1.0, 2.0]]),
    }


@pytest.mark.parametrize("name", tables())
def test_merging_equals_its_definition_in_any_order_of_rows(name):
    z = tables()[name]
    kept, counts = one_row_at_a_time(z, 0.4)
    for rows in (z, np.asfortranarray(z[::-1]), np.random.default_rng(1).permutation(z)):
        points, merged_counts = merged(rows)
        assert np.array_equal(points, kept, equal_nan=True)
        assert merged_counts.tolist() == counts


def test_copies_with_values_blanked_merge_into_their_originals():
    z, _ = merged(tables()["sparse"])
    copies = np.tile(z, (3, 1))
    copies[np.random.default_rng(0).random(copies.shape) < 0.2] = np.nan
    points, _ = merged(np.vstack([z, copies]))
    assert np.array_equal(points, z)


def test_rows_of_different_categories_are_hardly_ever_compared(monkeypatch):
    rng, compare, compared = np.random.default_rng(0), NearPairs._compare, []

    def counting(self, first, second):
        compared.append(len(first) * len(second))
        return compare(self, first, second)

    monkeypatch.setattr(NearPairs, "_compare", counting)
    rows = 30_000
    merged(np.c_[rng.normal(size=(rows, 2)), 14 * np.eye(200)[rng.integers(200, size=rows)]])
    assert 0 < sum(compared) < 0.1 * rows**2


def test_merging_reports_its_progress():
    z, heard = tables()["mixed"], []
    merge_rows(z, np.ones(len(z), dtype=np.int64), 0.4, 4, heard.append)
    assert heard == sorted(heard)
    assert heard[0] < 0.5 < 0.9 < heard[-1] <= 1


def test_copying_some_or_all_rows_moves_no_point():
    z = tables()["mixed"]
    counts = np.random.default_rng(2).integers(1, 50, len(z))
    points, merged_counts = merged(z, counts=counts)
    assert np.array_equal(points, merged(z)[0])
    assert merged_counts.sum() == counts.sum()


def test_rows_either_side_of_a_cell_edge_merge():
    z = np.array([[0.999, 0.0], [1.001, 0.0], [3.0, 0.0]])
    assert cell_of(z, 0.1)[0, 0] != cell_of(z, 0.1)[1, 0]
    points, counts = merged(z)
    assert points.tolist() == [[0.999, 0.0], [3.0, 0.0]]
    assert counts.tolist() == [2, 1]


def test_the_radius_is_inclusive_to_the_last_bit():
    assert len(merged(np.array([[0.0], [0.5]]), 0.5)[0]) == 1
    assert len(merged(np.array([[0.0], [np.nextafter(0.5, 1)]]), 0.5)[0]) == 2


def test_a_chain_of_near_rows_does_not_collapse_to_one():
    points, _ = merged(np.arange(100)[:, None] * 0.3)
    assert len(points) == 50


def test_rounding_in_the_scale_keeps_the_same_rows():
    z = tables()["mixed"]
    assert np.allclose(merged(z * (1 + 1e-12))[0], merged(z)[0])


def test_providers_with_half_their_rows_in_common_keep_most_of_those():
    z = np.random.default_rng(3).normal(size=(3000, 6))
    first, second = ({*map(tuple, merged(rows)[0])} for rows in (z[:2000], z[1000:]))
    assert len(first & second) > 0.9 * 1000


def test_a_target_adds_no_distance():
    z = np.array([[0.0, 9.0], [0.0, -3.0], [0.1, 50.0], [2.0, 1.0]])
    points, counts = merged(z, counts=np.array([1, 7, 1, 1]), width=1)
    assert points.tolist() == [[0.0, -3.0], [2.0, 1.0]]
    assert counts.tolist() == [9, 1]


def test_no_radius_or_no_rows_changes_nothing():
    z = tables()["dense"]
    assert np.array_equal(merged(z, 0.0)[0], z)
    assert merged(z[:0])[0].shape == (0, 2)
