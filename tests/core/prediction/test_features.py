"""The model's features keep the disclosure rules."""

import numpy as np
import pytest

from fedvol_client.session.state import Record
from fedvol_client.trusted import outbox
from fedvol_client.trusted.placing import grids_of
from fedvol_core.errors import ProtocolError
from fedvol_core.games import value
from fedvol_core.trusted.flags import flag_providers
from fedvol_core.trusted.game.checks import check_grams
from fedvol_core.trusted.leverage import Spread
from fedvol_core.utilities import utility_of
from fedvol_protos import documents_pb2 as pb
from tests.core.prediction.tasks import study, tables_of
from tests.support import table_of


def matrix(ledger, provider):
    return ledger.blocks.gram[ledger.blocks.owner == provider].sum(axis=0)


@pytest.mark.parametrize(("fewest", "width"), [(115, 23), (114, 20), (99, 14), (69, 8), (39, 5)])
def test_the_features_shrink_until_the_smallest_table_has_five_rows_for_each(fewest, width):
    ledger = study(tables_of(300, fewest, 200))
    assert ledger.blocks.gram.shape[1] == width
    assert ("model-shrunk" in [note.code for note in value(ledger).warnings]) == (width < 23)


def test_a_client_refuses_a_plan_with_more_features_than_its_rows_can_hide():
    tables = tables_of(300, 50, 200)
    ledger = study(tables)
    table = table_of([tables["p1"]], ledger.terms)
    grid = grids_of({"p1": table}, ledger.scale)["p1"]

    def answer(width):
        plan = pb.Plan(context=b"c", blocks=1, width=width).SerializeToString()
        return outbox.block_list(Record("s", "0", "p1"), table, grid, ledger.scale, b"c", plan)

    assert answer(8).payload
    for width in (0, 14, 9):
        with pytest.raises(ProtocolError, match=r"too few rows|no Gram matrix has"):
            answer(width)


@pytest.mark.parametrize("judge", ["peers", "p0"])
def test_a_row_alone_on_a_ramp_cannot_be_read_from_the_matrix(judge):
    tables = tables_of(400, 2000, 2000)
    tables["p0"][:, 0] = np.random.default_rng(1).uniform(-1.8, 0.5, 400)
    tables["p0"][0, 0] = 2.3  # ordinary among all rows, but its table's only one on the last ramp

    def reading(ledger):
        """The target of the rows on that ramp, which is this row's if the ramp is as it was."""
        gram = matrix(ledger, 0)
        ramp = utility_of(ledger.terms).features.names.index("x1 from 1.5 to 3")
        on_ramp = gram[ramp] + gram[0] / 2
        return on_ramp[0], on_ramp[-1]

    open_, guarded = study(tables, judge=judge, min_group=1), study(tables, judge=judge)
    weight, weighted = reading(open_)
    assert weighted / weight == pytest.approx(open_.scale.standardise(tables["p0"])[0, -1])
    assert reading(guarded) == pytest.approx((0, 0), abs=1e-9)
    assert guarded.profiles[0].rows == 400
    assert value(guarded).shares == pytest.approx(value(open_).shares, abs=0.01)


def test_flattening_leaves_no_cell_alone_among_products_of_rare_flags():
    tables = tables_of(400, 400, 400)
    for rows in tables.values():
        rows[:, 1:3] = np.random.default_rng(0).random((400, 2)) < 0.3
    tables["p0"][:, 0] = np.random.default_rng(0).permutation(np.linspace(-2, 2, 400))
    tables["p0"][:, 1] = np.arange(400) < 40
    tables["p0"][:, 2] = (np.arange(400) >= 39) & (np.arange(400) < 80)  # only row 39 has both
    ledger = study(tables, column={name: {"kind": "boolean"} for name in ("x2", "x3")})
    features, z = utility_of(ledger.terms).features, ledger.scale.standardise(tables["p0"])

    def spread(features):
        return Spread.of(features.vectors(z), np.arange(400))

    (group,) = spread(features).alone()
    assert group.labels.tolist() == [39]
    flat = features.flattened(group.direction[None], features.vectors(z).T @ features.vectors(z))
    assert not spread(flat).alone()
    assert matrix(ledger, 0) == pytest.approx(flat.vectors(z).T @ flat.vectors(z))


@pytest.mark.parametrize(("repeated", "counted"), [(4, 300), (5, 305)])
def test_copies_count_unless_so_few_that_they_would_show(repeated, counted):
    tables = tables_of(300, 200, 200)
    tables["p0"] = np.vstack([tables["p0"], tables["p0"][:repeated]])
    assert matrix(study(tables), 0)[0, 0] == counted


def flags_of(size, random):
    """Four yes-or-no columns, and a fifth that follows them."""
    x = random.random((size, 4)) < [0.5, 0.4, 0.3, 0.3]
    return 1.0 * np.c_[x, random.random(size) < 0.1 + x @ [0.3, 0.2, 0.2, 0.1]]


FLAGS = {
    "columns": [*"abcd"],
    "column": {name: {"kind": "boolean"} for name in "abcdy"},
    "omega": 0.1,
}


def test_seventeen_hospitals_with_four_flags_are_valued_by_their_rows():
    random = np.random.default_rng(0)
    tables = {f"p{number}": flags_of(150 + 20 * number, random) for number in range(17)}
    ledger = study(tables, **FLAGS)
    assert ledger.grams()[:, 0, 0] == pytest.approx([*map(len, tables.values())])
    assert max(profile.cells for profile in ledger.profiles) < ledger.terms.min_group
    assert not any(flag_providers(ledger)) and not ledger.twins


@pytest.mark.parametrize(("rare", "withheld"), [(4, 4), (5, 0)])
@pytest.mark.parametrize("rule", ["a rare value", "a broken pattern"])
def test_the_rules_count_rows_where_rows_repeat(rule, rare, withheld):
    random = np.random.default_rng(0)
    tables = {name: flags_of(300, random) for name in ("p0", "p1", "p2")}
    rows = tables["p0"]
    rows[:, 3] = 0 if rule == "a rare value" else rows[:, 2]
    rows[:rare] = [1, 0, 0, 1, 1]
    assert study(tables, **FLAGS).profiles[0].rows == 300 - withheld


def test_the_coordinator_refuses_a_provider_that_counts_more_rows_than_it_has():
    ledger = study(tables_of(300, 200, 200), judge="p0")
    gram = matrix(ledger, 0)[None]
    check_grams(ledger.terms, gram, ledger.profiles[0], ledger.scale)
    with pytest.raises(ProtocolError, match="other rows than the provider sent"):
        check_grams(ledger.terms, 2 * gram, ledger.profiles[0], ledger.scale)
