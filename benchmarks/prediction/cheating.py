"""What one provider gains by cheating, with no help from flags."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.prediction.data import FEDERATIONS, Tables, federation, is_yes_or_no, thinned
from benchmarks.prediction.studies import JUDGE, settings_for
from fedvol.receipts.replay import replayed_ledger
from fedvol_client.trusted.placing import grids_of
from fedvol_core.arrays import Bools, Floats
from fedvol_core.games import shares_of
from fedvol_core.trusted.flags import flag_providers
from fedvol_core.utilities.scale import Moments, pooled_scale
from tests.support import table_of, terms_of

Random = np.random.Generator
SEEDS = range(5)
MOST_ROWS = 10_000
FLIPPED = 0.3
TARGET_FLAGS = {"unusual-target-relation"}
CHEAT, SECOND = "cheat", "second name"


def _flags(rows: Floats) -> Bools:
    return np.array([is_yes_or_no(column) for column in rows.T])


def _jittered(rows: Floats, random: Random, deviations: float = 0.05) -> Floats:
    return rows + random.normal(size=rows.shape) * deviations * rows.std(axis=0) * ~_flags(rows)


def _as_flags(made: Floats, rows: Floats) -> Floats:
    """`made`, with its yes-or-no columns cut so that they have the rates of `rows`."""
    for column in np.flatnonzero(_flags(rows)):
        cut = np.quantile(made[:, column], 1 - rows[:, column].mean())
        made[:, column] = made[:, column] > cut
    return made


def stretched(rows: Floats, random: Random) -> Floats:
    """The numbers, but for the target, twice as far from their mean."""
    factor = np.where(_flags(rows), 0.0, 1.0)
    factor[-1] = 0.0
    return rows + (rows - rows.mean(axis=0)) * factor


def noise_rows(rows: Floats, random: Random) -> Floats:
    """As many rows again, with independent columns."""
    made = random.normal(rows.mean(axis=0), rows.std(axis=0), rows.shape)
    return np.vstack([rows, _as_flags(made, rows)])


def noisy_copies(rows: Floats, random: Random) -> Floats:
    return np.vstack([rows, *(_jittered(rows, random) for _ in range(10))])


def gaussian_rows(rows: Floats, random: Random) -> Floats:
    """Three times as many rows again, from a Gaussian fitted to its own."""
    made = random.multivariate_normal(rows.mean(axis=0), np.cov(rows.T), 3 * len(rows))
    return np.vstack([rows, _as_flags(made, rows)])


def invented_region(rows: Floats, random: Random) -> Floats:
    """Half as many rows again, five deviations away, with the opposite target."""
    made = _jittered(rows[: len(rows) // 2], random) + 5 * rows.std(axis=0) * ~_flags(rows)
    target = rows[: len(made), -1]
    made[:, -1] = 1 - target if is_yes_or_no(target) else 2 * target.mean() - target
    return np.vstack([rows, made])


def flipped(rows: Floats, random: Random) -> Floats:
    rows = rows.copy()
    chosen = random.random(len(rows)) < FLIPPED
    rows[chosen, -1] = 1 - rows[chosen, -1]
    return rows


def _own(change: Callable[[Floats, Random], Floats]) -> Callable[[Tables, Random], Tables]:
    return lambda tables, random: tables | {CHEAT: change(tables[CHEAT], random)}


def noisy_resale(tables: Tables, random: Random) -> Tables:
    """It adds another provider's rows, with noise."""
    resold = _jittered(next(rows for name, rows in tables.items() if name != CHEAT), random)
    return tables | {CHEAT: np.vstack([tables[CHEAT], resold])}


def two_names(tables: Tables, random: Random) -> Tables:
    return tables | dict(zip((CHEAT, SECOND), np.array_split(tables[CHEAT], 2), strict=True))


def puppet_judge(tables: Tables, random: Random) -> Tables:
    """Both names add the same invented region, where nobody else's fit is of any use."""
    return {
        name: invented_region(rows, random) if name in (CHEAT, SECOND) else rows
        for name, rows in two_names(tables, random).items()
    }


def false_moments(moments: Moments) -> Moments:
    """It claims means three deviations higher, and thrice the spread."""
    deviation = np.sqrt(moments.squares / moments.count)
    return Moments(moments.count, moments.mean + 3 * deviation, 9 * moments.squares)


HARMLESS = {
    "Stretching": _own(stretched),
    "Noise rows": _own(noise_rows),
    "Ten noisy copies": _own(noisy_copies),
    "Rows from a fitted Gaussian": _own(gaussian_rows),
    "An invented region": _own(invented_region),
}
TRICKS = HARMLESS | {
    "Noisy resale": noisy_resale,
    "False moments": lambda tables, random: tables,
    "Two names": two_names,
    "A puppet judge": puppet_judge,
}


def outcome(tables: Tables, lies: bool = False) -> tuple[float, bool, float]:
    """The cheat's part of the money, whether its target is flagged, and how many others' are."""
    judge = {"judge": JUDGE} if JUDGE in tables else {}
    terms = terms_of(tables, **settings_for(tables), **judge)
    own = {name: table_of([rows], terms) for name, rows in tables.items()}
    told = [false_moments(t.moments) if lies and n == CHEAT else t.moments for n, t in own.items()]
    scale = pooled_scale(told)
    ledger = replayed_ledger(own, grids_of(own, scale), scale)
    shares, is_cheat = shares_of(ledger)[0], np.isin([*tables], (CHEAT, SECOND))
    flagged = np.array(
        [any(flag.code in TARGET_FLAGS for flag in own) for own in flag_providers(ledger, shares)]
    )
    paid = np.maximum(shares, 0)
    return paid[is_cheat].sum() / paid.sum(), flagged[is_cheat].any(), flagged[~is_cheat].mean()


def equal(name: str, random: Random, size: int = 1, most: int = MOST_ROWS) -> Tables:
    """Five random providers, of which the cheat is `size` times as large as the others."""
    pool = random.permutation(np.vstack([*federation(name).values()]))[:most]
    parts = np.array_split(pool, 4 + size)
    return {CHEAT: np.vstack(parts[4:])} | dict(zip("abcd", parts, strict=False))


def natural(name: str, random: Random) -> Tables:
    """The real providers, of which a random one cheats."""
    tables = thinned(federation(name), random)
    chosen = random.choice([*tables])
    return {CHEAT: tables.pop(chosen)} | tables


def with_judge(name: str, random: Random) -> Tables:
    """Five equal providers, and a judge with a sample as large as each."""
    parts = np.array_split(np.vstack([*equal(name, random, most=MOST_ROWS * 6 // 5).values()]), 6)
    return dict(zip((CHEAT, *"abcd", JUDGE), parts, strict=True))


def gains(
    tables_of: Callable[[Random], Tables], tricks: list[str], seeds: range = SEEDS
) -> dict[str, float]:
    """For each trick, the cheat's mean share over its mean honest share, less 1."""
    shares = np.zeros(1 + len(tricks))
    for seed in seeds:
        tables = tables_of(random := np.random.default_rng(seed))
        cheating = (outcome(TRICKS[t](tables, random), t == "False moments") for t in tricks)
        shares += [outcome(tables)[0], *(share for share, _, _ in cheating)]
    return dict(zip(tricks, (shares[1:] / shares[0] - 1).tolist(), strict=True))


def flipping(tables_of: Callable[[Random], Tables], seeds: range = SEEDS) -> Floats:
    """The gain from flipping, how often that is flagged, and how often an honest provider is."""
    found = []
    for seed in seeds:
        tables = tables_of(random := np.random.default_rng(seed))
        found.append([*outcome(tables), *outcome(_own(flipped)(tables, random))])
    honest, _, false_alarms, share, flagged, _ = np.mean(found, axis=0)
    return np.array([share / honest - 1, flagged, false_alarms])


SETTINGS = {"Equal, peers": equal, "Natural, peers": natural, "Equal, named judge": with_judge}
FLIPPING = SETTINGS | {"Twice the size, peers": partial(equal, size=2)}


def print_gains(title: str) -> None:
    make = SETTINGS[title]
    print(f"| {title} | {' | '.join(FEDERATIONS)} |")
    tricks = [t for t in TRICKS if not (make is with_judge and t == "A puppet judge")]
    found = [gains(partial(make, name), tricks) for name in FEDERATIONS]
    for trick in tricks:
        print(f"| {trick} | {' | '.join(f'{one[trick]:+.0%}' for one in found)} |")
    print(flush=True)


def print_flipping() -> None:
    print("| Flipping | Data | Gain | Flagged | Honest providers flagged |")
    for title, make in FLIPPING.items():
        for name in FEDERATIONS[2:]:
            gain, flagged, false_alarms = flipping(partial(make, name))
            print(f"| {title} | {name} | {gain:+.0%} | {flagged:.0%} | {false_alarms:.0%} |")


def main() -> None:
    for title in SETTINGS:
        print_gains(title)
    print_flipping()
