"""What a result says of resold rows and lost rows, and what bounding influence must not expose."""

import numpy as np
import pytest

import fedvol
from fedvol.receipts.inspection import compare_tables
from fedvol_client.trusted.placing import grids_of
from fedvol_core.trusted import resale
from fedvol_core.utilities.influence import SHAPE_BOUND, Bound, whitening_of
from fedvol_core.utilities.scale import moments_of, pooled_scale
from tests.core.integrity import cheats
from tests.core.integrity.test_flags import cheating, codes, flagged, honest
from tests.support import gaussian_tables, table_of, terms_of


def test_a_peers_rows_with_noise_are_flagged_at_both_ends():
    found = flagged(cheating(cheats.noisy_peers_rows), merge_radius=0.4)
    assert codes(found) == {"cheat1": {"near-overlap"}, "p2": {"near-overlap"}}
    assert found["cheat1"]["near-overlap"].facts["peers"] == ["p2"]


def test_full_samples_are_compared_only_as_far_as_both_reach():
    rng = np.random.default_rng(0)
    large, other, small = (rng.normal(size=(rows, 5)) for rows in (60_000, 40_000, 6_000))
    resold = large[:20_000] + rng.normal(0, 0.05, (20_000, 5))
    tables = (large, other, small, resold)
    samples = [resale.sample_of(bytes(16), z, np.ones(len(z), dtype=np.int64)) for z in tables]
    assert {len(sample) for sample in samples} == {resale.SAMPLE_CELLS}
    assert resale.resales(samples).tolist() == [[0, 3]]


def test_a_table_inside_a_larger_crowded_one_is_flagged(data):
    cars = np.random.default_rng(0).permutation(np.vstack(list(cheats.makes(data).values())))
    found = flagged({"buyer": cars[:40_000], "copy": cars[:10_000], "fresh": cars[40_000:43_000]})
    assert [name for name in found if "large-overlap" in found[name]] == ["buyer", "copy"]


@pytest.mark.parametrize("rows", [1000, 3000])
def test_exact_copies_under_merging_are_not_said_to_be_noisy_or_paid_twice(data, rows):
    cars = np.random.default_rng(0).permutation(np.vstack(list(cheats.makes(data).values())))
    found = flagged({"owner": cars[:3000], "copy": cars[:rows]}, merge_radius=0.4)
    assert codes(found) == {"owner": {"large-overlap"}, "copy": {"large-overlap"}}
    facts = found["copy"]["large-overlap"].facts
    assert facts["peers"][0]["shared_cells"] == facts["cells"]


@pytest.mark.parametrize("questions", [3, 5, 7])
@pytest.mark.parametrize("radius", [0, 0.4])
def test_a_large_table_of_likert_answers_is_not_taken_for_copies(questions, radius):
    rng = np.random.default_rng(0)

    def answers(rows):
        opinions = rng.normal(size=(rows, 1)) + rng.normal(0, 0.8, (rows, questions))
        return np.clip(np.round(3 + opinions), 1, 5)

    tables = {"a": answers(500), "b": answers(800), "c": answers(600), "large": answers(30_000)}
    assert flagged(tables, merge_radius=radius) == {}


@pytest.mark.parametrize("loss", ["dropped", "withheld", "clipped"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_result_says_whose_rows_were_lost_but_not_how_many(loss):
    def facts(rows):
        tables = {name: table[:100] for name, table in honest(3, width=8).items()}
        for table in tables.values():
            table[:, 4:] = table[:, 4:] > 50
        own = tables["p2"]
        if loss == "withheld":  # each of four flags is raised in a few rows only
            own[:, 4:] = 0
            own[np.arange(rows), 4 + np.arange(rows) % 4] = 1
        else:
            own[:rows, 0] = np.nan if loss == "dropped" else 101
        result = fedvol.simulate(tables, column={"x1": {"max": 100}}, trust_coordinator=True)
        return [[f.facts for f in p.flags if f.code == "rows-lost"] for p in result.providers]

    assert facts(12) == facts(16) == [[], [{"losses": [loss], "fraction": 0.1}], []]
    assert facts(8) == [[], [], []]


@pytest.mark.parametrize("influence", [1, 3, 50])
def test_the_shape_less_the_blocks_is_never_just_a_few_cells(influence):
    rows = np.random.default_rng(0).uniform(-1, 1, (300, 8))
    rows[:2] *= 2.5
    table = table_of([rows], terms_of(gaussian_tables(9, 9, columns=8), max_influence=influence))
    scale = pooled_scale([table.moments])
    grid, z = grids_of({"a": table}, scale)["a"], scale.standardise(rows)
    assert table.rows == 300 and np.count_nonzero(SHAPE_BOUND.influences(z) > 2) <= 4

    bound = Bound(influence, whitening_of(grid.shape(), len(grid)))
    blocks = grid.whole(bound).gram[0]
    spreads = np.abs(np.linalg.eigvalsh(grid.shape() - blocks))
    assert spreads.min() > 1e-3 * spreads.max() and spreads.max() < spreads.sum() / 2
    # The limit only ever falls, and the table keeps most of its weight.
    allowed = np.sum(bound.shortened(z) ** 2)
    assert 0.9 * allowed < np.trace(blocks) <= allowed * (1 + 1e-12)


@pytest.mark.parametrize("noise", [0.01, 0.05])
def test_verify_finds_a_peers_rows_with_noise_among_the_delivered_tables(data, noise):
    rng = np.random.default_rng(0)
    tables = cheats.random_split(cheats.housing(data), [1000] * 4, rng)
    scale = pooled_scale([moments_of(rows) for rows in tables.values()])
    assert list(compare_tables(tables, scale)) == []
    resold = tables["p2"][:500] + rng.normal(0, noise, (500, 8)) * scale.deviation
    tables["p4"] = np.vstack([tables["p4"], resold])
    found = [(name, note.facts["peer"]) for name, note in compare_tables(tables, scale)]
    assert found == [("p2", "p4"), ("p4", "p2")]
