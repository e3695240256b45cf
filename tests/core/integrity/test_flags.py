import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedvol_core.errors import InputError
from fedvol_core.results.result import Flag
from fedvol_core.trusted.flags import flag_providers
from tests.core.integrity import cheats
from tests.support import ledger_of

pytestmark = pytest.mark.filterwarnings("error")


def honest(providers=4, rows=600, width=6, seed=0):
    """Gaussian tables about 50 with deviation 10, in which x1 and x2 correlate at 0.96."""
    tables = np.random.default_rng(seed).normal(size=(providers, rows, width))
    if width > 1:
        tables[..., 1] = 0.96 * tables[..., 0] + 0.28 * tables[..., 1]
    return {f"p{number}": 50 + 10 * table for number, table in enumerate(tables, 1)}


def flagged(tables, **terms):
    """The flags, by code, of those providers that have any."""
    found = [[*map(Flag.of, own)] for own in flag_providers(ledger_of(tables, **terms))]
    assert len(found) == len(tables)
    for flag in (flag for flags in found for flag in flags):
        json.dumps(flag.facts, allow_nan=False)
        assert flag.message.endswith(".")
        assert not {"nan", "inf"} & set(flag.message.replace(",", " ").split())
    return {n: {f.code: f for f in flags} for n, flags in zip(tables, found, strict=True) if flags}


def codes(found):
    return {name: set(flags) for name, flags in found.items()}


def cheating(cheat, **shape):
    return cheats.played(honest(**shape), cheat, np.random.default_rng(1))


@pytest.mark.parametrize("width", [1, 2, 6, 40])
@pytest.mark.parametrize("providers", [2, 3, 6])
def test_honest_tables_get_no_flag(providers, width):
    assert flagged(honest(providers, width=width)) == {}


def test_heavy_copying_is_flagged_with_the_counts():
    found = flagged(cheating(cheats.copies))
    assert codes(found) == {"cheat1": {"heavy-copying"}}
    assert found["cheat1"]["heavy-copying"].facts == {"rows": 6000, "distinct_rows": 600}


def test_coarse_columns_in_which_everyone_repeats_and_overlaps_get_no_flag():
    rng = np.random.default_rng(0)
    assert flagged({name: rng.integers(0, 8, (2000, 2)) for name in "abcd"}) == {}
    assert flagged({name: rng.integers(0, 8, (2000, 2)) for name in "ab"}) == {}


@pytest.mark.parametrize(("noise", "radius"), [(0.01, 0), (0.01, 0.4), (0.05, 0.4)])
def test_noisy_copies_are_flagged(noise, radius):
    found = flagged(cheating(cheats.noisy_copies(noise)), merge_radius=radius)
    assert codes(found) == {"cheat1": {"near-copies"}}


def test_noisy_copies_in_cells_of_their_own_show_on_a_coarser_grid():
    found = flagged(cheating(cheats.noisy_copies(0.05), width=12))
    assert found["cheat1"]["near-copies"].facts["cell_side"] > 0.1


@pytest.mark.parametrize("radius", [0, 0.4])
@pytest.mark.parametrize("width", [2, 4, 6])
def test_a_much_larger_honest_table_is_not_taken_for_copies(width, radius):
    tables = honest(width=width) | {"large": honest(1, 12_000, width, seed=1)["p1"]}
    assert flagged(tables, merge_radius=radius) == {}


@pytest.mark.parametrize("providers", [2, 5])
def test_an_overlap_is_flagged_at_both_ends_by_name(providers):
    found = flagged(cheating(cheats.peers_rows, providers=providers))
    assert codes(found) == {"cheat1": {"large-overlap"}, "p2": {"large-overlap"}}
    flag = found["cheat1"]["large-overlap"]
    assert flag.facts["peers"] == [{"name": "p2", "shared_cells": 600, "identical_cells": 600}]
    assert '"p2"' in flag.message
    assert '"cheat1"' in found["p2"]["large-overlap"].message


def test_an_overlap_is_flagged_when_most_providers_share_it():
    tables = honest(2)
    found = flagged(tables | dict.fromkeys("abcdefg", tables["p1"]))
    assert codes(found) == {name: {"large-overlap"} for name in ("p1", *"abcdefg")}


def test_cells_in_common_are_counted_for_every_pair():
    held = np.random.default_rng(0).random((80, 300)) < np.linspace(0.02, 0.4, 300)
    tables = {f"p{i}": np.flatnonzero(own)[:, None] for i, own in enumerate(held)}
    pool = ledger_of(tables, omega=0.001, min_group=1)
    expected = held.astype(int) @ held.T * (1 - np.eye(80))
    assert np.array_equal(pool.common_cells(), expected)


def test_noisy_copies_under_other_names_are_flagged():
    found = flagged(cheating(cheats.noisy_aliases), merge_radius=0.4)
    assert codes(found) == {f"cheat{number}": {"near-overlap"} for number in range(1, 5)}
    assert found["cheat1"]["near-overlap"].facts["peers"] == ["cheat2", "cheat3", "cheat4"]


@pytest.mark.parametrize(
    ("times", "plus", "phrase"),
    [
        (10_000, 0, "10,000 times"),
        (0.001, 0, "1/1,000 of"),
        (1.609, 0, "kilometres rather than miles"),
        (1.8, 32, "°F rather than °C"),
    ],
)
@pytest.mark.parametrize("providers", [3, 4])
def test_a_unit_slip_is_named(providers, times, plus, phrase):
    tables = honest(providers)
    tables["p3"][:, 3] = tables["p3"][:, 3] * times + plus
    found = flagged(tables)
    assert codes(found) == {"p3": {"unit-slip"}}
    flag = found["p3"]["unit-slip"]
    assert [flag.facts[key] for key in ("columns", "factor", "offset")] == [["x4"], times, plus]
    assert phrase in flag.message


def test_a_unit_slip_is_named_in_a_column_of_logarithms():
    tables = {name: rows / 10 for name, rows in honest().items()}
    tables["p1"][:, 3] += np.log(1000)
    found = flagged(tables, column={"x4": {"transform": "log"}})
    assert found["p1"]["unit-slip"].facts["factor"] == 1000


def test_a_unit_slip_clipped_to_a_bound_is_still_suggested():
    tables = honest()
    tables["p1"][:, 3] = 100
    found = flagged(tables, column={"x4": {"min": 0, "max": 100}})
    assert codes(found) == {"p1": {"unusual-mean"}}
    assert "other units" in found["p1"]["unusual-mean"].message


def test_of_two_providers_neither_is_blamed():
    tables = honest(2)
    tables["p1"][:, 3] *= 100
    found = flagged(tables)
    assert [flags["unit-slip"].facts["factor"] for flags in found.values()] == [100, 0.01]
    assert "either may be" in found["p2"]["unit-slip"].message


def test_of_two_providers_only_the_wider_is_flagged_for_its_spread():
    tables = honest(2)
    tables["p1"][:, 3] = 4 * tables["p1"][:, 3] - 150
    assert "p2" not in flagged(tables)
    assert "p1" in flagged(tables)


def test_a_far_mean_names_the_column_and_hides_the_peers_figures():
    evidence = []
    for nudge in (0, 0.5):
        tables = {name: rows + nudge for name, rows in honest().items()} | honest(1, seed=1)
        tables["p1"][:, 4] -= 50
        found = flagged(tables)
        assert codes(found) == {"p1": {"unusual-mean"}}
        evidence.append(found["p1"]["unusual-mean"].facts)
    assert evidence[0] == evidence[1]
    assert (evidence[0]["columns"], evidence[0]["deviations"]) == (["x5"], -5)


def test_stretched_rows_are_flagged_for_their_spread():
    found = flagged(cheating(cheats.stretched(2)))
    assert codes(found) == {"cheat1": {"unusual-spread"}}
    assert found["cheat1"]["unusual-spread"].facts["ratio"] == 2


def test_noise_that_breaks_a_correlation_is_flagged_for_what_it_earns():
    tables = honest()
    np.random.default_rng(1).shuffle(tables["p2"][:200, 1])
    assert codes(flagged(tables, max_influence=0.25)) == {"p2": {"value-in-few-rows"}}


def test_a_few_extreme_rows_are_flagged():
    found = flagged(cheating(cheats.far_rows), min_group=1)  # or the client withholds them
    assert list(found) == ["cheat1"]
    assert "unusual-spread" in found["cheat1"]


def test_rows_off_the_others_lattice_are_scattered():
    rng = np.random.default_rng(0)
    tables = {name: (rows / 5).round() for name, rows in honest(width=3).items()}
    tables["p4"][:200] += rng.normal(0, 0.5, (200, 3))
    assert codes(flagged(tables)) == {"p4": {"scattered-rows"}}


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ((0, 0.05, 0.1, 0.3), {}),
        ((0.015,) * 4, {}),
        # The others withhold their two to four hybrids, which leaves p3 the whole dimension.
        ((0.005,) * 4, {"p3": ["x7=hybrid"]}),
        ((0, 0, 0.02, 0.1), {"p4": ["x7=hybrid"]}),
        ((0.95, 1, 1, 0.995), {"p1": ["x7=petrol"]}),
    ],
)
def test_a_favoured_category_is_no_outlier_and_is_flagged_only_if_rare(rates, expected):
    rng = np.random.default_rng(0)
    tables = {
        name: np.column_stack([rows, rng.random(len(rows)) < rate])
        for (name, rows), rate in zip(honest().items(), rates, strict=True)
    }
    found = flagged(tables, column={"x7": {"categories": ["petrol", "hybrid"]}})
    assert codes(found) == {name: {"rare-category"} for name in expected}
    assert {n: flags["rare-category"].facts["columns"] for n, flags in found.items()} == expected


COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "constant": lambda rng, n: np.full(n, 7.0),
    "zero": lambda rng, n: np.zeros(n),
    "binary": lambda rng, n: rng.integers(0, 2, n),
    "ramp": lambda rng, n: np.arange(n),
    "absent": lambda rng, n: np.full(n, np.nan),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.5, np.nan, rng.normal(size=n)),
    "huge": lambda rng, n: rng.normal(size=n) * 1e100,
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-100,
    "offset": lambda rng, n: 1e9 + rng.normal(size=n),
}


@given(st.data(), st.integers(1, 5), st.integers(1, 4), st.booleans(), st.sampled_from([0, 0.4]))
def test_degenerate_studies_get_well_formed_flags(draws, providers, width, target, radius):
    rng, kind = np.random.default_rng(0), st.sampled_from(list(COLUMNS))
    usual = [draws.draw(kind) for _ in range(width + target)]
    tables = {}
    for number in range(providers):
        rows = draws.draw(st.sampled_from([1, 2, 12, 80, 80]))
        kinds = [draws.draw(st.just(name) | kind) for name in usual]
        tables[f"p{number}"] = np.column_stack([COLUMNS[name](rng, rows) for name in kinds])
    terms = {"target": f"x{width + 1}", "utility": "prediction"} if target else {}
    if radius and not target:
        terms["max_influence"] = 0.25
    try:
        found = flagged(tables, min_group=1, missing="mean", merge_radius=radius, **terms)
    except InputError as refusal:  # the valuation gives it first, so no flags are asked for
        assert target and re.search("nothing to (value|predict)", str(refusal))
        return
    assert providers > 1 or not found
