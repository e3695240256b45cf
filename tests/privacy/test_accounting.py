"""The noise is enough for the terms' epsilon and delta, by two other libraries and by trial."""

import dataclasses
import math
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from opendp import combinators, domains, measurements, metrics, mod
from prv_accountant import GaussianMechanism, PRVAccountant
from scipy.stats import beta

from fedvol_client.private.noise import with_noise
from fedvol_core.errors import FedvolError
from fedvol_core.private import grams
from tests.privacy.parts import exact_sums, hostile_sums, moves, noises, private_mode, seeded_noise

DRAWS = 10_000
CONFIDENCE = 1e-7  # that one of the audit's two bounds on a rate is wrong
# Without bounds, so that each has every topic.
SCRIPTS = {
    "volume": {"column": {}},
    "prediction": {"column": {}, "target": "x2", "model": "linear"},
}


def all_noise(script="volume", **settings):
    return [noise for _, noise in noises(private_mode(2, **SCRIPTS[script], **settings))]


def quartered(noise):
    return dataclasses.replace(noise, scale=noise.scale / 4, rho=16 * noise.rho)


def numerical_epsilon(added, delta):
    """Lower and upper bounds by Microsoft's accountant, which does not go through zCDP."""
    repeats = Counter(round(noise.scale / noise.sensitivity, 9) for noise in added)
    each, times = [*map(GaussianMechanism, repeats)], [*repeats.values()]
    low, _, high = PRVAccountant(each, 0.02, delta / 1000, times).compute_epsilon(delta, times)
    return low, high


@pytest.mark.parametrize(("epsilon", "delta"), [(0.5, 1e-6), (1, 1e-6), (3, 1e-9), (8, 1e-4)])
def test_a_numerical_accountant_finds_the_messages_within_epsilon_and_not_far(epsilon, delta):
    low, high = numerical_epsilon(all_noise(epsilon=epsilon, delta=delta), delta)
    assert 0.85 * epsilon < low and high <= epsilon


def test_the_accountant_would_notice_a_quarter_of_the_noise():
    assert numerical_epsilon(map(quartered, all_noise()), 1e-6)[0] > 4


@pytest.mark.parametrize("epsilon", [0.01, 0.3, 1, 3, 20, 100])
@pytest.mark.parametrize("delta", [1e-15, 1e-6, 1e-3])
@pytest.mark.parametrize("script", SCRIPTS)
def test_opendp_composes_its_discrete_gaussians_to_the_same_epsilon(script, epsilon, delta):
    mod.enable_features("contrib")
    space = domains.vector_domain(domains.atom_domain(T="i64")), metrics.l2_distance(T="f64")
    each = [
        measurements.make_gaussian(*space, noise.scale / noise.sensitivity)
        for noise in all_noise(script, epsilon=epsilon, delta=delta)
    ]
    together = combinators.make_zCDP_to_approxDP(combinators.make_composition(each))
    assert 0.998 * epsilon < combinators.make_fix_delta(together, delta).map(1.0)[0] <= epsilon


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_proof_lists_each_topic_with_its_repeats_and_its_part(script):
    page = (Path(__file__).parents[2] / "docs" / "privacy.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| (\d) \|(.*?)\|(.*?)\|", page, re.MULTILINE)
    stated = [(*row[:2], row[2 + [*SCRIPTS].index(script)].strip()) for row in rows]
    assert [row for row in stated if row[2]] == [
        (topic.name, str(topic.repeats), f"{100 * topic.part:.3g}%")
        for topic in private_mode(2, **SCRIPTS[script]).topics
    ]


def test_noise_that_is_too_small_for_its_budget_is_refused():
    noise = all_noise()[-1]
    with pytest.raises(FedvolError, match="too small"):
        with_noise(np.zeros(3, dtype=int), dataclasses.replace(noise, scale=0.999 * noise.scale))


def audited_epsilon(script, add_noise, change=lambda noise: noise):
    """A lower bound on epsilon, from trying to tell whether a planted row is in a table.

    The auditor knows every other row, asks as often as the terms allow, and picks the figures that
    show the planted row most. It adds up the evidence, and says yes above a fixed threshold.
    """
    mode, random = private_mode(2, **SCRIPTS[script]), np.random.default_rng(0)
    rows = random.normal(size=(50, 2))
    tables = rows, np.vstack([rows, [[40, -40]]])
    tried = [hostile_sums(mode, random) for _ in range(15)]
    moved = [moves(mode, sums, *tables) for sums in tried]
    best = {name: tried[np.argmax([one[name] for one in moved])][name] for name in tried[0]}
    without, planted = (exact_sums(mode, table, best) for table in tables)
    evidence, variance = np.zeros((2, DRAWS)), 0.0
    for topic, agreed in noises(mode, best):
        noise, gap = change(agreed), planted[topic] - without[topic]
        telling = np.abs(gap) > np.abs(gap).max() / 4  # draws are slow, so it ignores the rest
        sums, gap = np.tile(planted[topic][telling], (DRAWS, 1)), gap[telling] / noise.scale
        # One draw serves both tables: the two limits below need not be independent.
        added = (add_noise(sums.ravel(), noise).reshape(sums.shape) - sums) / noise.scale
        evidence += added @ gap + np.array([[0], [gap @ gap]])
        variance += gap @ gap
    wrong, right = (evidence > 2.2 * math.sqrt(variance)).sum(axis=1)
    # The limits of Clopper and Pearson on the rates of right and of wrong claims.
    least_right = beta.ppf(CONFIDENCE, right, DRAWS - right + 1)
    most_wrong = beta.ppf(1 - CONFIDENCE, wrong + 1, DRAWS - wrong)
    return math.log((least_right - mode.privacy.delta) / most_wrong)


@pytest.mark.parametrize("script", SCRIPTS)
def test_an_audit_finds_less_than_the_claimed_epsilon(script):
    assert audited_epsilon(script, with_noise) < 1


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_audit_finds_more_with_a_quarter_of_the_noise(script):
    assert audited_epsilon(script, seeded_noise(0), quartered) > 1


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_audit_finds_more_without_the_shortening(script, monkeypatch):
    all_noise(script)
    monkeypatch.setattr(grams, "shortened", lambda q: q)
    assert audited_epsilon(script, seeded_noise(0)) > 1
