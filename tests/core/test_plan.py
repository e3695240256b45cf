import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedvol_core.trusted.census import take_census
from fedvol_core.trusted.plan import make_plan
from fedvol_core.trusted.tokens import Cells, cmac_rows


def planned(holdings, min_group=20):
    """Each provider's blocks, as {cell: tag}, for providers given as {cell: tag} or as cells."""
    holdings = [h if isinstance(h, dict) else dict.fromkeys(h, 0) for h in holdings]
    lists, names = [], []
    for held in holdings:
        cells = np.array(list(held), dtype="<i8")
        tokens = cmac_rows(bytes(16), cells[:, None].view(np.uint8))
        order = np.lexsort(tokens.T[::-1])
        tags = np.array(list(held.values()), dtype=np.uint32)[order]
        lists.append(Cells(tokens[order], np.ones(len(cells), dtype=np.uint8), tags))
        names.append(cells[order])
    layout, assignments = make_plan(take_census(lists), min_group, 3, np.arange(len(lists)))
    blocks = [
        [{cell: held[cell] for cell in cells[a == b].tolist()} for b in range(int(a.max()) + 1)]
        for held, cells, a in zip(holdings, names, assignments, strict=True)
    ]
    return layout, blocks


def cells_of(blocks):
    return [set(block) for block in blocks]


def test_each_set_of_holders_gets_a_block_and_unshared_cells_form_the_main_one():
    own, pair, trio = set(range(30)), set(range(100, 125)), set(range(200, 240))
    _, blocks = planned([own | pair | trio, pair | trio | {*range(300, 330)}, trio])
    assert cells_of(blocks[0]) == [own, trio, pair]
    assert cells_of(blocks[2]) == [trio]


def test_short_sets_run_together_with_more_holders_first_and_the_rest_joins_the_main_block():
    own, trio = set(range(30)), set(range(100, 112))
    with_b, with_c = set(range(200, 212)), set(range(300, 312))
    b, c = trio | with_b | {*range(400, 430)}, trio | with_c | {*range(500, 530)}
    _, blocks = planned([own | trio | with_b | with_c, b, c])
    assert cells_of(blocks[0]) == [own | with_c, trio | with_b]


def test_a_block_is_given_up_if_a_main_block_is_within_a_few_cells_of_it():
    shared, own = set(range(50)), set(range(100, 150))
    layout, blocks = planned([shared | {98, 99}, shared | own])
    assert cells_of(blocks[1]) == [shared | own]
    assert not len(layout.twins)


def test_a_few_cells_with_different_means_stay_out_of_an_otherwise_equal_block():
    shared = dict.fromkeys(range(50), 0)
    a = shared | dict.fromkeys(range(100, 130), 0)
    b = shared | {7: 1} | dict.fromkeys(range(200, 230), 0)
    _, blocks = planned([a, b])
    assert blocks[0][1] == blocks[1][1]
    assert set(blocks[0][1]) == set(range(50)) - {7}


def test_whole_tables_that_differ_by_a_few_cells_are_reported():
    layout, _ = planned([range(50), range(52), range(100, 150)])
    assert layout.twins.tolist() == [0, 1]


@given(st.integers(0, 2**32 - 1), st.integers(2, 7), st.sampled_from([6, 20]))
def test_any_plan_partitions_the_cells_into_large_blocks_that_are_no_near_twins(seed, count, least):
    random = np.random.default_rng(seed)
    holdings = [
        {
            cell: int(random.random() < 0.02)
            for cell in random.choice(200, random.integers(25, 200), replace=False).tolist()
        }
        for _ in range(count)
    ]
    layout, blocks = planned(holdings, least)
    for provider, (held, mine) in enumerate(zip(holdings, blocks, strict=True)):
        assert sorted(cell for block in mine for cell in block) == sorted(held)
        assert min(map(len, mine)) >= least
        assert layout.part_cells[layout.part_provider == provider].sum() == len(held)
    for (i, mine), (j, theirs) in itertools.combinations(enumerate(blocks), 2):
        for a, b in itertools.product(mine, theirs):
            differing = {cell for cell, _ in a.items() ^ b.items()}
            assert not 0 < len(differing) <= 4 or {i, j} <= set(layout.twins.tolist())


@pytest.mark.parametrize("gone", range(3))
def test_forgetting_a_provider_leaves_the_overlap_of_the_others(gone):
    holdings = [range(60), range(30, 120), [*range(45, 100), *range(500, 530)]]
    reduced = planned(holdings)[0].without(gone).overlap
    fresh = planned(holdings[:gone] + holdings[gone + 1 :])[0].overlap
    for name in ("set_size", "set_holders", "pattern_cells", "pattern_rows"):
        assert getattr(reduced, name).tolist() == getattr(fresh, name).tolist()
