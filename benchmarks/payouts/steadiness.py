"""How far paid shares move by luck, and how closely they follow retraining."""

import numpy as np

from benchmarks.payouts.studies import SETTINGS, Random, moved, paid, predicting, row
from benchmarks.prediction.agreement import truth
from benchmarks.prediction.data import FEDERATIONS, Tables, federation, split
from benchmarks.prediction.studies import JUDGE
from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError
from fedvol_core.games import shapley, value
from fedvol_core.games.solving import solve

SEEDS = range(8)  # the rule was tuned on seeds from 100
SITES, FEWEST_ROWS, MOST_ROWS, JUDGES_ROWS = 5, 90, 300, 150
LOW = 0.2 / SITES
BOOTSTRAPS = 30


def two_samples(name: str, random: Random) -> tuple[Tables, Tables]:
    """Of the same five sites and sizes, with no row in common. A judge samples their other rows."""
    every = federation(name)
    sites = {str(s): random.permutation(every[s]) for s in random.choice([*every], SITES, False)}
    sizes = dict(zip(sites, random.integers(FEWEST_ROWS, MOST_ROWS + 1, SITES), strict=True))
    sizes = {site: min(size, len(sites[site]) // 2) for site, size in sizes.items()}
    rest = random.permutation(np.vstack([sites[s][n:-n] for s, n in sizes.items()]))
    return (
        {s: sites[s][:n] for s, n in sizes.items()} | {JUDGE: rest[:JUDGES_ROWS]},
        {s: sites[s][-n:] for s, n in sizes.items()} | {JUDGE: rest[-JUDGES_ROWS:]},
    )


def _by_share(shares: Floats) -> Floats:
    return np.maximum(shares, 0) / np.maximum(shares, 0).sum()


def small() -> None:
    print(
        "| Study | Moved, by share | Moved | Low, by share | Low | Within the error "
        "| Measured part | Other noise: by share | Moved |"
    )
    for label, is_private, named in SETTINGS:
        found = []
        for name in FEDERATIONS:
            for seed in SEEDS:
                first, second = two_samples(name, random := np.random.default_rng(seed))
                runs = (first, second, first) if is_private else (first, second)
                try:
                    done = [paid(predicting(tables, is_private, named, random)) for tables in runs]
                except InputError as error:
                    print(f"Refused: {name}, seed {seed}. {error}")
                    continue
                old, new = [_by_share(s) for s, _ in done], [one.paid for _, one in done]
                own = done[0][1]
                figures = [moved(*old[:2]), moved(*new[:2])]
                figures += [np.mean(np.less(old, LOW)), np.mean(np.less(new, LOW))]
                figures += [np.mean(abs(new[0] - new[1]) <= own.error), own.measured_part]
                if is_private:
                    figures += [moved(*old[::2]), moved(*new[::2])]
                found.append(figures)
        row(label, np.mean(found, axis=0))


def full(seed: int = 0) -> None:
    print(f"| Study | Misplaced by share | By paid share | Measured | {' | '.join(FEDERATIONS)} |")
    for label, is_private, named in SETTINGS:
        found, random = [], np.random.default_rng(seed)
        for name in FEDERATIONS:
            right = shapley(truth(one := split(name, seed)))
            tables = one.tables | {JUDGE: one.held_out}
            shares, due = paid(predicting(tables, is_private, named, random))
            errors = [moved(parts, right / right.sum()) for parts in (shares, due.paid)]
            found.append([*errors, due.measured_part])
        row(label, [*np.mean(found, axis=0), *(by_pay - by_share for by_share, by_pay, _ in found)])


def variances(seeds: range = range(2)) -> None:
    """The deviation of the signed values in a bootstrap of rows, over the simulated one."""
    print(f"| Study | {' | '.join(FEDERATIONS)} |")
    for label, _, named in SETTINGS[:2]:
        ratios = []
        for name in FEDERATIONS:
            both = np.sum([_variances(name, named, seed) for seed in seeds], axis=0)
            ratios.append(np.sqrt(both[0] / both[1]))
        row(label, ratios, ".2f")


def _variances(name: str, named: bool, seed: int) -> tuple[float, float]:
    tables, _ = two_samples(name, random := np.random.default_rng(seed))
    pool = predicting(tables, False, named, random)
    game, inputs = pool.game(), pool.game().scores
    vectors = [
        inputs.features.vectors(pool.scale.standardise(tables[site])) @ inputs.basis
        for site in pool.names
    ]
    drawn = []
    for _ in range(BOOTSTRAPS):
        again = [own[random.integers(len(own), size=len(own))] for own in vectors]
        other = game.with_tables(np.array([own.T @ own for own in again]))
        drawn.append(solve(other, pool.terms).values)
    simulated = value(pool).scoring.redrawn
    return tuple(np.sum(one, axis=1).var(axis=0, ddof=1).sum() for one in (drawn, simulated))
