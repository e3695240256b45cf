"""The noise is enough for the terms' epsilon and delta, by two other libraries and by trial."""

import dataclasses
import math

import numpy as np
import pytest
from opendp import combinators, domains, measurements, metrics, mod
from prv_accountant import GaussianMechanism, PRVAccountant
from scipy.stats import beta

from fedvol_client.private.noise import with_noise
from fedvol_core.errors import FedvolError
from fedvol_core.private import grams
from fedvol_core.utilities.scale import Scale
from tests.privacy.parts import exact_sums, noises, private_mode

DRAWS = 10_000
CONFIDENCE = 1e-7  # that one of the audit's two bounds on a rate is wrong


def quartered(noise):
    return dataclasses.replace(noise, scale=noise.scale / 4, rho=16 * noise.rho)


def numerical_epsilon(all_noise, delta):
    """Lower and upper bounds by Microsoft's accountant, which does not go through zCDP."""
    each = [GaussianMechanism(noise.scale / noise.sensitivity) for noise in all_noise]
    accountant = PRVAccountant(each, 0.02, delta / 1000, [1] * len(each))
    low, _, high = accountant.compute_epsilon(delta, [1] * len(each))
    return low, high


@pytest.mark.parametrize(("epsilon", "delta"), [(0.5, 1e-6), (1, 1e-6), (3, 1e-9), (8, 1e-4)])
def test_a_numerical_accountant_finds_the_messages_within_epsilon_and_not_far(epsilon, delta):
    low, high = numerical_epsilon(
        noises(private_mode(3, epsilon=epsilon, delta=delta)).values(), delta
    )
    assert 0.85 * epsilon < low and high <= epsilon


def test_the_accountant_would_notice_a_quarter_of_the_noise():
    assert numerical_epsilon(map(quartered, noises(private_mode(3)).values()), 1e-6)[0] > 4


@pytest.mark.parametrize("epsilon", [0.01, 0.3, 1, 3, 20, 100])
@pytest.mark.parametrize("delta", [1e-15, 1e-6, 1e-3])
def test_opendp_composes_its_discrete_gaussians_to_the_same_epsilon(epsilon, delta):
    mod.enable_features("contrib")
    space = domains.vector_domain(domains.atom_domain(T="i64")), metrics.l2_distance(T="f64")
    each = [
        measurements.make_gaussian(*space, noise.scale / noise.sensitivity)
        for noise in noises(private_mode(3, epsilon=epsilon, delta=delta)).values()
    ]
    together = combinators.make_zCDP_to_approxDP(combinators.make_composition(each))
    assert 0.998 * epsilon < combinators.make_fix_delta(together, delta).map(1.0)[0] <= epsilon


def test_noise_that_is_too_small_for_its_budget_is_refused():
    noise = noises(private_mode(3))["gram"]
    with pytest.raises(FedvolError, match="too small"):
        with_noise(np.zeros(3, dtype=int), dataclasses.replace(noise, scale=0.999 * noise.scale))


def audited_epsilon(change=lambda noise: noise, draws=DRAWS):
    """A lower bound on epsilon, from trying to tell whether a planted row is in a table.

    The auditor knows every other row, and picks the scale and whitening that show the planted one
    most. It adds up the evidence of all three messages, and says yes above a fixed threshold.
    """
    mode = private_mode(2)
    rows = np.random.default_rng(0).normal(size=(50, 2))
    hostile = Scale(np.zeros(2), np.full(2, 0.05)), np.eye(2) * 3
    tables = rows, np.vstack([rows, [[4, -4]]])
    without, planted = (exact_sums(mode, table, *hostile) for table in tables)
    evidence, variance = np.zeros((2, draws)), 0.0
    for kind, agreed in noises(mode).items():
        noise = change(agreed)
        gap = (planted[kind] - without[kind]) / noise.scale
        variance += gap @ gap
        for side, sums in enumerate((without[kind], planted[kind])):
            sent = with_noise(np.tile(sums, draws), noise).reshape(draws, -1)
            evidence[side] += (sent - without[kind]) / noise.scale @ gap
    wrong, right = (evidence > 2.2 * math.sqrt(variance)).sum(axis=1)
    # The limits of Clopper and Pearson on the rates of right and of wrong claims.
    least_right = beta.ppf(CONFIDENCE, right, draws - right + 1)
    most_wrong = beta.ppf(1 - CONFIDENCE, wrong + 1, draws - wrong)
    return math.log((least_right - mode.privacy.delta) / most_wrong)


def test_an_audit_finds_less_than_the_claimed_epsilon():
    assert audited_epsilon() < 1


def test_the_audit_finds_more_with_a_quarter_of_the_noise():
    assert audited_epsilon(quartered) > 1


def test_the_audit_finds_more_without_the_shortening(monkeypatch):
    monkeypatch.setattr(grams, "shortened", lambda q: q)
    assert audited_epsilon(draws=1_000) > 1
