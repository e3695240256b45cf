"""What one provider gains by cheating, with no help from flags."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.prediction.data import FEDERATIONS, Tables, federation, is_yes_or_no, thinned
from benchmarks.prediction.studies import JUDGE, settings_for
from fedvol_core.arrays import Bools, Floats
from fedvol_core.games import shares_of
from fedvol_core.trusted.flags import flag_providers
from tests.support import ledger_of

Random = np.random.Generator
SEEDS = range(3)
FLIPPING_SEEDS = range(10)
MOST_ROWS = 6_000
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


def resale(tables: Tables, random: Random) -> Tables:
    """It adds another provider's rows as they are."""
    resold = next(rows for name, rows in tables.items() if name != CHEAT)
    return tables | {CHEAT: np.vstack([tables[CHEAT], resold])}


def two_names(tables: Tables, random: Random) -> Tables:
    return tables | dict(zip((CHEAT, SECOND), np.array_split(tables[CHEAT], 2), strict=True))


def puppet_judge(tables: Tables, random: Random) -> Tables:
    """Both names add the same invented region, where nobody else's fit is of any use."""
    return {
        name: invented_region(rows, random) if name in (CHEAT, SECOND) else rows
        for name, rows in two_names(tables, random).items()
    }


HARMLESS = {
    "Stretching": _own(stretched),
    "Noise rows": _own(noise_rows),
    "Ten copies": _own(lambda rows, random: np.tile(rows, (11, 1))),
    "Ten noisy copies": _own(noisy_copies),
    "Rows from a fitted Gaussian": _own(gaussian_rows),
    "An invented region": _own(invented_region),
}
TRICKS = HARMLESS | {
    "Resale": resale,
    "Two names": two_names,
    "A puppet judge": puppet_judge,
}


def outcome(tables: Tables) -> tuple[float, bool, float]:
    """The cheat's part of the money, whether its target is flagged, and how many others' are."""
    ledger = ledger_of(tables, **settings_for(tables), judge=JUDGE if JUDGE in tables else "peers")
    shares, is_cheat = shares_of(ledger)[0], np.isin([*tables], (CHEAT, SECOND))
    flagged = np.array(
        [any(flag.code in TARGET_FLAGS for flag in own) for own in flag_providers(ledger)]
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
    tables = thinned(federation(name), random, MOST_ROWS)
    chosen = random.choice([*tables])
    return {CHEAT: tables.pop(chosen)} | tables


def site_of_1200(name: str, named: bool, random: Random) -> Tables:
    """The real providers, with 1,200 rows of one that has enough. A named judge samples all."""
    tables = {site: random.permutation(rows) for site, rows in federation(name).items()}
    cuts = {site: len(rows) // 10 * named for site, rows in tables.items()}
    judge = {JUDGE: np.vstack([rows[: cuts[site]] for site, rows in tables.items()])}
    tables = {site: rows[cuts[site] :] for site, rows in tables.items()}
    chosen = random.choice([site for site, rows in tables.items() if len(rows) >= 1200])
    cheat = {CHEAT: tables.pop(chosen)[:1200]}
    return cheat | thinned(tables, random, 7 * 1200) | (judge if named else {})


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
        cheating = (outcome(TRICKS[t](tables, random)) for t in tricks)
        shares += [outcome(tables)[0], *(share for share, _, _ in cheating)]
    return dict(zip(tricks, (shares[1:] / shares[0] - 1).tolist(), strict=True))


def flipping(tables_of: Callable[[Random], Tables], seeds: range = FLIPPING_SEEDS) -> Floats:
    """The gain from flipping, how often that is flagged, and how often an honest provider is."""
    found = []
    for seed in seeds:
        tables = tables_of(random := np.random.default_rng(seed))
        found.append([*outcome(tables), *outcome(_own(flipped)(tables, random))])
    honest, _, false_alarms, share, flagged, _ = np.mean(found, axis=0)
    return np.array([share / honest - 1, flagged, false_alarms])


SETTINGS = {"Equal, named judge": with_judge, "Equal, peers": equal, "Natural, peers": natural}


def print_gains() -> None:
    """The least and the greatest gain among the five federations."""
    print(f"| Trick | {' | '.join(SETTINGS)} |")
    found = []
    for make in SETTINGS.values():
        tricks = [t for t in TRICKS if not (make is with_judge and t == "A puppet judge")]
        each = [gains(partial(make, name), tricks) for name in FEDERATIONS]
        found.append({trick: sorted(one[trick] for one in each) for trick in tricks})
    for trick in TRICKS:
        spans = (f"{s[trick][0]:+.0%} to {s[trick][-1]:+.0%}" if trick in s else "" for s in found)
        print(f"| {trick} | {' | '.join(spans)} |")


def print_flipping() -> None:
    print("| Judge | Data | Gain | Flagged | Honest providers flagged |")
    for judge, named in (("Named", True), ("Peers", False)):
        for name in FEDERATIONS[2:]:
            gain, flagged, false_alarms = flipping(partial(site_of_1200, name, named))
            print(f"| {judge} | {name} | {gain:+.0%} | {flagged:.0%} | {false_alarms:.0%} |")


def main() -> None:
    print_flipping()
    print()
    print_gains()
