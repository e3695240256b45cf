"""Honest providers' shares do not depend on accidents: order, gaps, or rows already owned."""

import numpy as np
import pytest

import fedvol
from fedvol_core.games import value
from fedvol_core.reference.pooled import pooled_shares
from fedvol_core.trusted.game.precedence import Claims
from tests.core.integrity import cheats
from tests.core.valuation.studies import study, unequal
from tests.support import ledger_of

MERGED = {"merge_radius": 0.4, "utility": "per-dimension"}


@pytest.fixture(scope="module")
def makes(data):
    return cheats.makes(data)


@pytest.fixture(scope="module")
def cars(makes):
    return np.random.default_rng(0).permutation(np.vstack(list(makes.values())))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("bound", [{}, {"max_influence": 0.25}])
def test_rows_that_a_buyer_owns_add_nothing_under_merging(cars, bound):
    tables = {"copy": cars[:3000], "buyer": cars[:12_000], "fresh": cars[12_000:13_000]}
    result = fedvol.simulate(tables, **MERGED, **bound)
    choice = result.choose(own="buyer", pick=1)
    adds = {seller.name: seller.adds for seller in choice.sellers}
    assert abs(adds["copy"]) < 0.01 < adds["fresh"]
    assert choice.best.names == ("fresh",)
    assert any("merge only within a provider" in warning for warning in choice.warnings)


def test_a_part_of_a_table_gets_about_the_share_of_its_pooled_and_merged_rows(cars):
    tables = [cars[:8000], cars[:2000]]
    ledger = study(tables, **MERGED)
    assert value(ledger).shares == pytest.approx(pooled_shares(tables, ledger.terms), abs=2e-3)


def test_the_merge_error_covers_a_fresh_table_beside_a_copy(cars):
    tables = [cars[:12_000], cars[:3000], cars[12_000:13_000]]
    ledger = study(tables, **MERGED, max_influence=0.25, omega=0.05)
    found = value(ledger)
    assert (
        np.abs(found.shares - pooled_shares(tables, ledger.terms)) <= found.approximation_error
    ).all()


@pytest.mark.parametrize("terms", [{}, MERGED, {"target": "x3", "utility": "prediction"}])
def test_the_order_of_providers_moves_no_share(makes, terms):
    names = ["audi", "bmw", "ford", "toyota", "vw"]
    columns = [0, 4, 1] if "target" in terms else [0, 4]
    shares = []
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(names).tolist()
        tables = {name: makes[name][:4000, columns] for name in order}
        found = value(ledger_of(tables, **terms | {"merge_radius": 0.2 * (terms is MERGED)}))
        shares.append(found.shares[np.argsort(order)])
    assert np.ptp(shares, axis=0).max() < 1e-9


@pytest.mark.parametrize("semivalue", ["shapley", "banzhaf", "leave-one-out"])
def test_each_way_of_valuing_agrees_on_whose_kept_cells_count(semivalue):
    ledger = study(unequal(9, 3, rows=150), omega=0.3, min_group=5, value=semivalue, **MERGED)
    game = ledger.game()
    assert isinstance(game.shared, Claims)
    assert game.log_alone == pytest.approx(game.logs(np.eye(9)), abs=1e-9)
    exact = value(ledger.with_terms(method="exact"))
    sampled = value(ledger.with_terms(method="sampled", tolerance=1e-3))
    assert (np.abs(sampled.shares - exact.shares) <= 2 * sampled.sampling_error + 1e-12).all()


@pytest.mark.parametrize("kind", ["volume", "gaps"])
def test_bounded_shares_are_those_of_the_pooled_rows(kind):
    tables, terms = unequal(3, 4), {"max_influence": 0.5, "omega": 1e-3, "min_group": 1}
    if kind == "gaps":
        tables[0][::3, 1] = tables[1][::4, 2] = np.nan
        terms["missing"] = "mean"
    ledger = study(tables, **terms)
    assert value(ledger).shares == pytest.approx(pooled_shares(tables, ledger.terms), abs=1e-9)


def test_fitted_weights_cut_the_distance_from_the_pooled_shares(makes, monkeypatch):
    tables = [makes[name][:, [0, 4]] for name in ("audi", "bmw", "ford", "skoda", "toyota")]
    ledger = study(tables)
    pooled = pooled_shares(tables, ledger.terms)
    fitted = abs(value(ledger).shares - pooled).mean()
    monkeypatch.setattr("fedvol_core.trusted.game.parts._fitted_weights", lambda *given: 1.0)
    even = abs(value(ledger).shares - pooled).mean()
    assert fitted < even / 2
