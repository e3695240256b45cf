"""The client keeps the disclosure rules whatever plan it is handed."""

import dataclasses

import numpy as np
import pytest

from fedvol_client.session.state import Record
from fedvol_client.trusted import outbox
from fedvol_client.trusted.placing import discretise
from fedvol_core.errors import ProtocolError
from fedvol_core.protocol.keys import derive_keys
from fedvol_core.trusted import codec
from fedvol_core.trusted.tokens import tokens_of
from fedvol_core.utilities.cells import cell_of
from fedvol_core.utilities.scale import pooled_scale
from fedvol_protos import documents_pb2 as pb
from tests.support import table_of, trusted_terms

KEYS = derive_keys(b"secret", b"", b"")
TERMS = trusted_terms(
    {
        "name": "s",
        "providers": ["a", "b"],
        "columns": ["x", "y", "z", "owners", "fuel"],
        "column": {"fuel": {"categories": ["diesel", "petrol", "hybrid"]}},
    }
)


def cars():
    """300 rows, each in its own cell. By hundreds: diesel, petrol, hybrid. Row 0 is far out."""
    random = np.random.default_rng(0)
    fuel = np.repeat(np.eye(3)[:, 1:], 100, axis=0)
    rows = np.c_[random.normal(size=(300, 3)), np.arange(300) % 2, fuel]
    rows[0, 0] = 40
    return rows


class Provider:
    def __init__(self, rows):
        self.table = table_of([rows.copy()], TERMS)
        self.scale = scale = pooled_scale([self.table.moments])
        self.grid, self.z = discretise(self.table, scale, KEYS), scale.standardise(rows)
        place = {token.tobytes(): i for i, token in enumerate(self.grid.cells.tokens)}
        self.places = np.array(
            [place[t.tobytes()] for t in tokens_of(KEYS.token, cell_of(self.z, 0.1))]
        )
        assert len(place) == len(rows)

    def answer(self, plan):
        document = outbox.block_list(
            Record("s", "0", "a"), self.table, self.grid, self.scale, b"c", plan.SerializeToString()
        )
        return codec.read_blocks(pb.BlockList.FromString(document.payload), 6)

    def asked_for(self, *blocks):
        """The answer to a plan that puts these rows into blocks 1, 2, ... and the rest into 0."""
        assignment = np.zeros(len(self.places), dtype="<u2")
        for number, rows in enumerate(blocks, 1):
            assignment[self.places[list(rows)]] = number
        return self.answer(
            pb.Plan(context=b"c", blocks=len(blocks) + 1, assignment=assignment.tobytes())
        )


@pytest.fixture(scope="module")
def provider():
    return Provider(cars())


def test_a_block_that_keeps_the_rules_is_sent_apart(provider):
    placement, grams = provider.asked_for(range(10, 40))
    assert placement.tolist() == [0, 1]
    assert grams[1] == pytest.approx(provider.z[10:40].T @ provider.z[10:40])


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([5], id="one cell"),
        pytest.param(range(10, 29), id="one cell too few"),
        pytest.param([*range(10, 50), 250], id="one hybrid"),
        pytest.param([*range(10, 50), *range(250, 254)], id="four hybrids"),
        pytest.param([7, *range(180, 220)], id="one of the category that has no indicator"),
        pytest.param([*range(10, 70, 2), 71], id="one value in all rows but one"),
        pytest.param(range(25), id="one cell with most of the trace"),
    ],
)
def test_a_block_that_breaks_a_rule_joins_the_main_block(provider, rows):
    placement, grams = provider.asked_for(rows)
    assert placement.tolist() == [0, 0]
    assert grams[0] == pytest.approx(provider.z.T @ provider.z)


def test_a_plan_with_a_block_for_each_cell_gets_one_matrix(provider):
    _, grams = provider.asked_for(*([row] for row in range(1, 300)))
    assert len(grams) == 1


def test_a_main_block_left_with_one_row_takes_the_largest_other(provider):
    placement, _ = provider.asked_for([0, *range(2, 100)], range(100, 260), range(260, 300))
    # Row 1 alone fails; with the 160 it is their only diesel; with the diesels too it passes.
    assert placement.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    "plan",
    [
        pb.Plan(context=b"another", blocks=1),
        pb.Plan(context=b"c", blocks=0),
        pb.Plan(context=b"c", blocks=2),
        pb.Plan(context=b"c", blocks=2, assignment=b"\1\0" * 299),
        pb.Plan(context=b"c", blocks=2, assignment=b"\5\0" * 300),
        pb.Plan(context=b"c", blocks=65536, assignment=b"\xff\xff" * 300),
    ],
)
def test_a_malformed_plan_is_refused(provider, plan):
    with pytest.raises(ProtocolError):
        provider.answer(plan)


def test_with_unmatched_cells_any_plan_of_several_blocks_is_refused(provider):
    plan = pb.Plan(context=b"c", blocks=2, assignment=b"\0\0\1\0" * 150).SerializeToString()
    terms = dataclasses.replace(TERMS, match_cells=False)
    unmatched = dataclasses.replace(provider.table, terms=terms)
    outbox.block_list(
        Record("s", "0", "a"), provider.table, provider.grid, provider.scale, b"c", plan
    )
    with pytest.raises(ProtocolError):
        outbox.block_list(
            Record("s", "0", "a"), unmatched, provider.grid, provider.scale, b"c", plan
        )


def test_rows_that_the_whole_table_singles_out_are_withheld_until_none_is_left():
    rows = cars()[:204]  # four hybrids
    rows[:, 3] = 0
    rows[[1, 2, 200, 201, 202], 3] = 1  # five, but only two once the hybrids are gone
    table = table_of([np.vstack([rows, rows[-1:]])], TERMS)
    assert (table.rows, table.withheld) == (198, 7)
    assert table.withheld_for == ("owners", "fuel")


def test_gaps_do_not_hide_a_rare_category():
    rows = cars()[:201]  # one hybrid
    rows[10:16, 4:] = np.nan
    table = table_of([rows], dataclasses.replace(TERMS, missing="mean"))
    assert (table.withheld, table.withheld_for) == (1, ("fuel",))


@pytest.mark.parametrize("gaps", [0, 6])
def test_the_user_is_warned_when_merging_leaves_a_rare_category_in_one_row(gaps):
    rows = cars()[1:206]
    rows[-6:, :4] = rows[-1, :4] + np.arange(6)[:, None] * [1e-3, 0, 0, 0]  # six hybrids, alike
    rows[:gaps, 4:] = np.nan

    def risks(radius):
        terms = dataclasses.replace(TERMS, merge_radius=radius, missing="mean")
        table = table_of([rows.copy()], terms)
        assert not table.withheld
        scale = pooled_scale([table.moments])
        return outbox.table_risks(table, discretise(table, scale, KEYS), scale)

    assert risks(0) == []
    assert "merge_radius" in risks(0.4)[0]
