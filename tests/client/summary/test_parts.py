"""A table that is summarised in parts gives what the plain computation on all its rows gives."""

import numpy as np
import pytest

from fedvol_client.loaded import load
from fedvol_client.reading import ReadOptions, ReadReport, read_table
from fedvol_client.session.state import Record
from fedvol_client.summary import rows as row_tasks
from fedvol_client.summary.outofcore.grouping import Groups
from fedvol_client.trusted import outbox
from fedvol_client.trusted.placing import discretise
from fedvol_core.arrays import by_row
from fedvol_core.errors import InputError
from fedvol_core.trusted import census, codec
from fedvol_core.trusted.disclosure import singled_out, witnesses
from fedvol_core.trusted.ledger import COARSE_GRIDS
from fedvol_core.trusted.plan import make_plan
from fedvol_core.trusted.tokens import Cells, tokens_of
from fedvol_core.utilities.cells import cell_of
from fedvol_core.utilities.scale import pooled_scale
from fedvol_protos import documents_pb2 as pb
from tests.client.summary.samples import KEYS, awkward_frame, sent, table_of, terms_with
from tests.support import terms_of

pytestmark = pytest.mark.usefixtures("small_parts")


def awkward_rows(terms):
    return read_table([awkward_frame()], terms, ReadOptions(), ReadReport())


@pytest.mark.parametrize("settings", [{}, {"merge_radius": 0.05}, {"min_group": 1}])
def test_the_order_of_rows_and_the_size_of_batches_change_no_bit(settings):
    terms = terms_with(**settings)
    rows = awkward_rows(terms)
    shuffled = np.random.default_rng(1).permutation(rows)
    shuffled[np.isnan(shuffled)] = -np.nan
    shuffled[::2] = np.where(shuffled[::2] == 0, -0.0, shuffled[::2])
    given = shuffled.tobytes()
    assert sent(table_of(shuffled, terms, batch=137)) == sent(table_of(rows, terms, batch=10**6))
    assert shuffled.tobytes() == given


def test_the_file_format_changes_no_bit(tmp_path):
    frame = awkward_frame()
    frame.write_parquet(tmp_path / "whole.parquet")
    frame[:1000].reverse().write_csv(tmp_path / "head.csv")
    frame[1000:].write_ipc(tmp_path / "tail.arrow")
    one, other = (
        sent(load([tmp_path / name for name in names], terms_with(), ReadOptions(), "a").table)
        for names in (["whole.parquet"], ["tail.arrow", "head.csv"])
    )
    assert one == other


def test_cells_and_blocks_are_those_of_the_plain_computation():
    random = np.random.default_rng(0)
    distinct = random.normal(size=(3_000, 3))
    rows = random.permutation(np.repeat(distinct, random.integers(1, 4, 3_000), axis=0))
    terms = terms_of({"a": rows, "b": rows}, omega=0.3)
    table = table_of(rows, terms)
    assert (table.rows, table.distinct_rows) == (len(rows), 3_000)
    scale = pooled_scale([table.moments])
    np.testing.assert_allclose(scale.mean, distinct.mean(axis=0), atol=1e-14)
    np.testing.assert_allclose(scale.deviation, distinct.std(axis=0), rtol=1e-13)

    z = scale.standardise(rows)
    cells, cell, counts = np.unique(
        cell_of(z, 0.3), axis=0, return_inverse=True, return_counts=True
    )
    means = np.array([z[cell == number].mean(axis=0) for number in range(len(cells))])
    tokens = tokens_of(KEYS.token, cells)
    order = np.lexsort(tokens.T[::-1])
    grid = discretise(table, scale, KEYS)
    assert np.array_equal(grid.cells.tokens, tokens[order])
    assert np.array_equal(grid.cells.counts, counts[order])
    assert grid.coarse_cells == tuple(len(np.unique(cells // s, axis=0)) for s in COARSE_GRIDS)

    assignment = random.choice([0, 1, 3], len(cells)).astype(np.uint16)
    planned = grid.planned(assignment)
    for block in range(4):
        own = means[order][assignment == block]
        assert planned.cells[block] == len(own)
        np.testing.assert_allclose(planned.gram[block], own.T @ own, atol=1e-9)
        assert planned.peak[block] == pytest.approx((own**2).sum(axis=1).max(initial=0))


@pytest.mark.parametrize("shape", [(0, 3), (5, 3), (1_000, 3), (2_048, 1), (4, 600)])
@pytest.mark.parametrize("order", "CF")
def test_working_by_row_is_broadcasting(shape, order):
    rows = np.random.default_rng(0).normal(size=shape).copy(order)
    values = np.arange(1.0, shape[1] + 1)
    expected = rows / values
    assert np.array_equal(by_row(np.divide, rows, values), expected)
    by_row(np.divide, rows, values, rows)
    assert np.array_equal(rows, expected)


def test_a_gap_or_a_negative_zero_late_in_a_batch_makes_no_new_row():
    rows = np.random.default_rng(0).normal(size=(40_000, 2))
    rows[0, 0] = 0.0
    rows[-3:] = [[-0.0, rows[0, 1]], [np.nan, 1.0], [-np.nan, 1.0]]
    assert row_tasks.sort_batch(rows)[0][0][1].tolist().count(2) == 2


def test_the_witnesses_of_pieces_with_gaps_single_out_the_rows_that_the_whole_does():
    random, exposing = np.random.default_rng(0), 0
    for _ in range(300):
        count = random.choice([12, 100, 400])
        odds = random.choice([1e-9, 2 / count, 5 / count, 1, 20], 4)
        column = random.choice([0, 1, 2, np.nan], count, p=odds / odds.sum())
        expected = np.zeros(count, dtype=bool)
        codes = np.nan_to_num(column, nan=-1)
        for among in (codes >= -1, codes >= 0):
            for value in np.unique(codes[among]):
                others = among & (codes != value)
                expected |= others & (others.sum() <= 4)
        rows, pieces = column[:, None], np.array_split(np.arange(count), random.integers(1, 5))
        places = np.concatenate([piece[witnesses(rows[piece], ())] for piece in pieces])
        found = places[singled_out(rows[places], ())[0]]
        assert np.array_equal(found, np.flatnonzero(expected))
        exposing += expected.any()
    assert 50 < exposing < 250


def breaks_rule_2(rows):
    """As the rule is worded, for three plain features and then a category's indicators."""
    for column in np.nan_to_num(rows, nan=-999).T:
        for values in (column, column[column != -999]):
            if any(1 <= len(values) - n <= 4 for n in np.unique(values, return_counts=True)[1]):
                return True
    return bool(1 <= np.count_nonzero(rows[:, 3:].sum(axis=1) == 0) <= 4)


def test_rows_that_the_whole_table_singles_out_are_withheld_from_whichever_part():
    terms = terms_with()
    table = table_of(awkward_rows(terms), terms)
    assert (table.withheld, table.withheld_for) == (18, ("rare", "fuel"))
    assert not breaks_rule_2(table.in_memory()[0])


@pytest.mark.parametrize("seed", range(4))
def test_rule_2_sees_every_row_of_a_block_that_spans_parts(seed):
    random = np.random.default_rng(seed)
    count, terms = 6_000, terms_with()
    fuel = random.choice(4, count, p=[0.004, 0.5, 0.492, 0.004])
    rare = np.where(random.random(count) < 0.004, random.choice([1, 2, np.nan], count), 0)
    rows = np.column_stack([random.normal(size=(count, 2)), rare, np.eye(4)[fuel][:, 1:]])
    table = table_of(rows, terms)
    scale = pooled_scale([table.moments])
    grid = discretise(table, scale, KEYS)
    distinct = table.in_memory()[0]
    row_block = tokens_of(KEYS.token, cell_of(scale.standardise(distinct), 0.5))[:, 15] % 16
    planned = grid.planned(grid.cells.tokens[:, 15].astype(np.uint16) % 16)

    unions = [random.choice(16, size, replace=False) for size in random.integers(1, 12, 60)]
    expected = [breaks_rule_2(distinct[np.isin(row_block, blocks)]) for blocks in unions]
    assert [planned.singles_out(blocks) for blocks in unions] == expected
    assert 5 < sum(expected) < 55


def test_rows_whose_hashes_collide_stay_distinct(monkeypatch):
    terms = terms_with()
    rows = awkward_rows(terms)
    expected = table_of(rows, terms)
    hashes = row_tasks.row_hashes
    monkeypatch.setattr(
        row_tasks, "row_hashes", lambda words: hashes(words) & np.uint64(7 << 61 | 1)
    )
    table = table_of(rows, terms)
    assert (table.rows, table.distinct_rows) == (expected.rows, expected.distinct_rows)
    assert sent(table)["tokens"] == sent(expected)["tokens"]
    assert sent(table) == sent(table_of(rows[::-1], terms, batch=333))


def test_groups_go_by_the_whole_key_and_keep_their_records_in_order():
    random = np.random.default_rng(0)
    keys = (random.integers(0, 4, 500) << 61 | random.integers(0, 3, 500)).astype(np.uint64)
    rest = random.integers(0, 3, (500, 1)).astype(np.uint64)
    groups = Groups.of(keys, rest)
    assert np.array_equal(groups.order, np.lexsort((rest[:, 0], keys)))
    pairs = np.column_stack([keys, rest])
    assert np.array_equal(groups.numbers(), np.unique(pairs, axis=0, return_inverse=True)[1])


def test_a_table_that_falls_into_one_cell_is_summarised():
    rows = np.random.default_rng(0).random((5_000, 2))
    terms = terms_of({"a": rows, "b": rows})
    table = table_of(rows, terms)
    far = table_of(-1e6 * rows, terms)
    grid = discretise(table, pooled_scale([table.moments, far.moments]), KEYS)
    assert (grid.cells.counts.tolist(), grid.coarse_cells) == ([5_000], (1, 1, 1))


def test_merge_radius_refuses_a_table_past_its_limit(monkeypatch):
    monkeypatch.setattr("fedvol_client.trusted.withholding.MOST_MERGED_VALUES", 200)
    rows = np.random.default_rng(0).normal(size=(101, 2))
    terms = terms_of({"a": rows, "b": rows}, merge_radius=0.01)
    assert table_of(np.vstack([rows[:100]] * 2), terms).distinct_rows == 100
    with pytest.raises(InputError, match=r"merge_radius.* 101 distinct rows.* is 100\."):
        table_of(rows, terms)


def test_a_census_taken_range_by_range_gives_the_same_plan(monkeypatch):
    random = np.random.default_rng(0)
    tokens = np.unique(random.integers(0, 256, (2_000, 16), dtype=np.uint8), axis=0)
    providers = []
    for part in (0.9, 0.5, 0.5, 0.05, 0.002):
        own = tokens[random.random(len(tokens)) < part]
        tags = (random.random(len(own)) < 0.1).astype(np.uint32)
        providers.append(Cells(own, random.integers(1, 4, len(own)), tags))

    def plan():
        layout, assignments = make_plan(
            census.take_census(providers), 20, 3, np.arange(len(providers))
        )
        overlap, *parts = vars(layout).values()
        return [array.tolist() for array in (*vars(overlap).values(), *parts, *assignments)]

    at_once = plan()
    monkeypatch.setattr(census, "RANGE_CELLS", 50)
    assert plan() == at_once


@pytest.mark.parametrize("copies", [1, 300])
def test_a_cell_report_is_the_message_that_protobuf_would_write(copies):
    rows = np.random.default_rng(0).normal(size=(2_000, 3))
    rows = np.vstack([rows, np.repeat(rows[:1], copies, axis=0)])
    table = table_of(rows, terms_of({"a": rows, "b": rows}))
    grid = discretise(table, pooled_scale([table.moments]), KEYS)
    data = outbox.cell_report(Record("test", "id", "a"), table, grid, b"", b"").SerializeToString()
    report = pb.CellReport.FromString(data)
    assert report.SerializeToString() == data
    cells = codec.read_cells(report.list, pb.CellSummary.FromString(report.summary.payload))
    assert all(map(np.array_equal, vars(cells).values(), vars(grid.cells).values()))
