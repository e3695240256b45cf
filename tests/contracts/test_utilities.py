"""What every utility must do. A new entry in `UTILITIES` is held to all of it."""

import pickle

import numpy as np
import pytest

from fedvol_core.errors import ProtocolError
from fedvol_core.games import value
from fedvol_core.terms.terms import TAKES_TARGET
from fedvol_core.trusted.game.checks import check_grams
from fedvol_core.utilities import UTILITIES, utility_of
from fedvol_core.wording.utilities import describe_utility
from tests.core.valuation.studies import all_coalitions, study, unequal, with_target, worths

PROVIDERS = 5


@pytest.fixture(params=UTILITIES)
def name(request):
    return request.param


@pytest.fixture
def settings(name):
    return {"utility": name, "omega": 0.01} | ({"target": "x4"} if TAKES_TARGET[name] else {})


@pytest.fixture
def tables():
    return with_target(unequal(PROVIDERS, 3, rows=150))


@pytest.fixture
def ledger(tables, settings):
    return study(tables, **settings)


def test_the_terms_know_every_utility_and_whether_it_fits_a_target():
    assert {name: kind.fits for name, kind in UTILITIES.items()}.items() <= TAKES_TARGET.items()


def test_it_is_described_in_whole_sentences(ledger):
    description = describe_utility(ledger.terms)
    assert description.worth.endswith(".")
    assert bool(description.discloses) == utility_of(ledger.terms).fits


def test_a_vector_has_a_name_for_each_entry_and_depends_on_its_own_row_alone(ledger, tables):
    features, z = utility_of(ledger.terms).features, ledger.scale.standardise(tables[0])
    vectors = features.vectors(z)
    assert vectors.shape == (len(z), len(set(features.names)))
    assert (np.vstack([features.vectors(row[None]) for row in z]) == vectors).all()
    assert (pickle.loads(pickle.dumps(features)).vectors(z) == vectors).all()
    assert features.vectors(z[:0]).shape == (0, features.width)


def test_the_features_say_truly_what_comes_from_each_input(ledger, tables):
    features, z = utility_of(ledger.terms).features, ledger.scale.standardise(tables[0])
    vectors = features.vectors(z)
    for index, place in enumerate(features.places):
        assert place < 0 or (vectors[:, place] == z[:, index]).all()
        moved = features.vectors(z - 3 * z * (np.arange(z.shape[1]) == index))
        changed = np.flatnonzero((moved != vectors).any(axis=0))
        assert set(changed) <= set(features.made_from(np.array([index])))


def test_the_coordinator_accepts_honest_matrices_and_refuses_impossible_ones(ledger):
    profile = ledger.profiles[0]
    grams = ledger.blocks.gram[ledger.blocks.owner == 0]
    check_grams(ledger.terms, grams, profile, ledger.scale)
    stretched, indefinite = grams.copy(), grams.copy()
    stretched[:, 1, :] *= 100
    stretched[:, :, 1] *= 100
    indefinite[0, 1, 2] = indefinite[0, 2, 1] = np.trace(grams[0])
    for forged in (stretched, indefinite):
        with pytest.raises(ProtocolError):
            check_grams(ledger.terms, forged, profile, ledger.scale)


def test_nobody_is_worth_zero_and_everybody_one(ledger):
    values = worths(ledger, all_coalitions(PROVIDERS))
    assert (values[0], values[-1]) == (0, pytest.approx(1))
    assert np.isfinite(values).all()


def test_a_coalition_is_worth_the_same_in_any_batch_and_on_a_worker(ledger):
    game, members = ledger.game(), 1.0 * all_coalitions(PROVIDERS).T
    sent = pickle.loads(pickle.dumps(game))
    one_by_one = np.hstack([sent.values(coalition[:, None]) for coalition in members.T])
    assert game.values(members) == pytest.approx(one_by_one, abs=1e-10)


def test_shares_sum_to_one_and_follow_their_providers(ledger, tables, settings):
    shares = value(ledger).shares
    assert shares.sum() == pytest.approx(1)
    assert value(study(tables[::-1], **settings)).shares[::-1] == pytest.approx(shares, abs=1e-9)


def test_the_units_of_a_column_move_no_share(ledger, tables, settings):
    converted = [table * [1, 1000, 0.01, 7] + [5, 0, -3, 100] for table in tables]
    shares = value(study(converted, **settings)).shares
    assert shares == pytest.approx(value(ledger).shares, abs=1e-6)


@pytest.mark.parametrize("name", [name for name, kind in UTILITIES.items() if not kind.is_judged])
def test_copying_a_table_gains_next_to_nothing_unless_rows_count(ledger, tables, settings):
    copied = [np.tile(tables[0], (10, 1)), *tables[1:]]
    assert value(study(copied, **settings)).shares[0] <= value(ledger).shares[0] + 1e-3


def test_sampled_shares_lie_within_their_errors_of_the_exact_ones(ledger):
    sampled = value(ledger.with_terms(method="sampled", tolerance=0.005))
    assert sampled.method == "sampled"
    assert (abs(sampled.shares - value(ledger).shares) <= 2 * sampled.sampling_error + 1e-9).all()
