"""Prediction under noise. Seeded Gaussian noise of the same scale stands in for OpenDP's."""

from itertools import product
from unittest import mock

import numpy as np

from benchmarks.prediction import agreement, cheating
from benchmarks.prediction.cheating import CHEAT, FLIPPING_SEEDS
from benchmarks.prediction.data import FEDERATIONS, Split, Tables, split
from benchmarks.prediction.errors import halves
from benchmarks.prediction.studies import JUDGE, settings_for
from fedvol.analysis.private_replay import replayed
from fedvol_core.arrays import Floats
from fedvol_core.games import shapley, shares_of, value
from fedvol_core.private.mode import PrivateMode
from fedvol_core.private.prediction.estimates import MOST_EASE, Estimator
from fedvol_core.private.prediction.pool import PredictionPool
from tests.privacy.parts import seeded_noise
from tests.support import table_of, terms_of

EPSILONS = (3, 8)
DRAWS, COVER_SEEDS = range(5), range(3, 6)
JUDGES = {"Named": True, "Peers": False}


def pool_of(tables: Tables, seed: int | None, **settings: object) -> PredictionPool:
    """A study with no bounds, by default at ε = 3. With no seed: no noise, and the widest caps."""
    usual = {"epsilon": 3, "judge": JUDGE if JUDGE in tables else "peers"}
    terms = terms_of(tables, **settings_for(tables) | usual | settings)
    own = {name: table_of([rows], terms) for name, rows in tables.items()}
    if seed is not None:
        return replayed(PrivateMode(terms), own, seeded_noise(seed))
    with mock.patch.object(Estimator, "ease", MOST_EASE):
        return replayed(PrivateMode(terms), own)


def agreement_of(one: Split, epsilon: float | None, draws: range = DRAWS) -> Floats:
    """The mean rank correlation and money misplaced. With no epsilon, the same sums are exact."""
    tables, retrained, found = one.tables | {JUDGE: one.held_out}, agreement.truth(one), []
    for seed in draws if epsilon else [None]:
        game = pool_of(tables, seed, epsilon=epsilon or 3).game()
        worths = game.values(agreement.COALITIONS.T.astype(np.float64))[0]
        shares = game.shares(shapley(worths)[None])
        found.append(agreement.agreement((worths, shares), retrained))
    return np.mean(found, axis=0)


def flipping(name: str, named: bool, seeds: range = FLIPPING_SEEDS) -> Floats:
    """The gain from flipping, how often that is flagged, and how often an honest provider is."""
    found = []
    for seed in seeds:
        honest = cheating.site_of_1200(name, named, random := np.random.default_rng(seed))
        flipped = honest | {CHEAT: cheating.flipped(honest[CHEAT], random)}
        found.append([*_outcome(honest, seed), *_outcome(flipped, seed)])
    honest_share, _, false_alarms, share, flagged, _ = np.mean(found, axis=0)
    return np.array([share / honest_share - 1, flagged, false_alarms])


def _outcome(tables: Tables, seed: int) -> tuple[float, bool, float]:
    """The first provider's part of the money, whether it is flagged, and the part who are."""
    pool = pool_of(tables, seed)
    paid = np.maximum(shares_of(pool)[0], 0)
    flagged = [provider for provider, _ in pool.outcome_flags()]
    return paid[0] / paid.sum(), 0 in flagged, len(flagged) / len(tables)


def cover(name: str, named: bool, seeds: range = COVER_SEEDS) -> Floats:
    """How often `noise_error` and `score_error` reach the figures without noise, and `error` the
    share that another sample gets without noise."""
    found = []
    for seed in seeds:
        first, second = halves(name, np.random.default_rng(seed), named)
        noisy, exact = value(pool_of(first, seed)), pool_of(first, None)
        by_noise = abs(noisy.shares - shares_of(exact)[0]) <= noisy.noise_error
        in_all = abs(noisy.shares - shares_of(pool_of(second, None))[0]) <= noisy.error
        of_score = abs(noisy.scoring.score - exact.game().score) <= noisy.scoring.score_error
        paid = exact.paid
        found.append([by_noise[paid].mean(), of_score, in_all[paid].mean()])
    return np.mean(found, axis=0)


def print_agreement() -> None:
    print(f"| Noise | Rank correlation | Money misplaced | {' | '.join(FEDERATIONS)} |")
    for epsilon in (*EPSILONS, None):
        found = np.array([agreement_of(split(name, 0), epsilon) for name in FEDERATIONS])
        each = " | ".join(f"{rank:.2f}, {money:.2f}" for rank, money in found)
        means = " | ".join(f"{mean:.3f}" for mean in found.mean(axis=0))
        print(f"| {f'ε = {epsilon}' if epsilon else 'None'} | {means} | {each} |", flush=True)


def print_flipping() -> None:
    print("| Judge | Data | Gain | Flagged | Honest providers flagged |")
    for (judge, named), name in product(JUDGES.items(), FEDERATIONS[2:]):
        gain, flagged, others = flipping(name, named)
        print(f"| {judge} | {name} | {gain:+.0%} | {flagged:.0%} | {others:.0%} |", flush=True)


def print_cover() -> None:
    print("| Judge | `noise_error` | `score_error` | `error` |")
    for judge, named in JUDGES.items():
        found = np.mean([cover(name, named) for name in FEDERATIONS], axis=0)
        print(f"| {judge} | {' | '.join(f'{part:.0%}' for part in found)} |", flush=True)


def main() -> None:
    for table in (print_agreement, print_flipping, print_cover):
        table()
        print()
