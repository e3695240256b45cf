"""What wrong outcomes, copies and made-up rows do to a provider's pay."""

import numpy as np

from benchmarks.payouts.studies import MODES, SETTINGS, paid, pool_of, predicting, row
from benchmarks.prediction.cheating import CHEAT, flipped, noisy_copies, site_of_1200
from benchmarks.prediction.data import FEDERATIONS, federation, thinned
from benchmarks.valuation_data import DATA
from fedvol_core.results.sizes import sizes_of

SEEDS = range(4)
YES_OR_NO = ("weather", "stroke", "heart attack")
PADDINGS = (0.02, 0.05, 0.1, 0.3, 1, 9)  # copies for each row


def flips() -> None:
    """The change in pay of a site of 1,200 rows that flips 30% of its outcomes."""
    print(f"| Study | {' | '.join(YES_OR_NO)} | All | All, by share |")
    for label, is_private, named in SETTINGS:
        sums = np.zeros((len(YES_OR_NO), 2, 2))
        for place, name in enumerate(YES_OR_NO):
            for seed in SEEDS:
                honest = site_of_1200(name, named, random := np.random.default_rng(seed))
                wrong = honest | {CHEAT: flipped(honest[CHEAT], random)}
                for kind, tables in enumerate((honest, wrong)):
                    shares, due = paid(pool := predicting(tables, is_private, named, random))
                    at = pool.paid.tolist().index(pool.names.index(CHEAT))
                    sums[place, kind] += due.paid[at], max(shares[at], 0)
        change = sums[:, 1] / sums[:, 0] - 1
        row(label, [*change[:, 0], *change.mean(axis=0)], "+.0%")


def copies() -> None:
    """The change in the first site's size, from the padding that serves it best and from ten."""
    print(f"| Study | {' | '.join(FEDERATIONS)} |")
    for label, is_private in MODES.items():
        changes = []
        for name in FEDERATIONS:
            tables = thinned(federation(name), random := np.random.default_rng(0), 12_000)
            site, rows = next(iter(tables.items()))
            sizes = []
            for part in (0, *PADDINGS):
                padded = np.resize(rows, (int(len(rows) * (1 + part)), rows.shape[1]))
                pool = predicting(tables | {site: padded}, is_private, False, random)
                sizes.append(sizes_of(pool)[0])
            changes.append(np.array(sizes[1:]) / sizes[0] - 1)
        row(f"{label}, at best", np.max(changes, axis=1), "+.1%")
        row(f"{label}, ten times", np.array(changes)[:, -1], "+.1%")


def made_up() -> None:
    """Variety under a budget's defaults, and what noisy copies do under prediction."""
    digits = np.loadtxt(DATA / "optdigits" / "optdigits.tes", delimiter=",")[:, :64]
    houses = np.vstack([*federation("california").values()])
    print(
        "| Study | Random pixels | 10% more rows of noise | Ten noisy copies | and in prediction |"
    )
    for label, is_private in MODES.items():
        found = []
        for seed in SEEDS:
            random = np.random.default_rng(seed)
            honest = dict(zip("abcd", np.array_split(random.permutation(digits), 4), strict=True))
            pixels = random.integers(0, 17, honest["a"].shape).astype(np.float64)
            figures = [paid(pool_of({CHEAT: pixels} | honest, is_private, random))[1].paid[0]]

            own, *rest = np.split(random.permutation(houses)[:10_000], 5)
            others = dict(zip("abcd", rest, strict=True))
            noise = random.normal(own.mean(axis=0), own.std(axis=0), (len(own) // 10, own.shape[1]))
            tricks = [
                {CHEAT: t} | others
                for t in (own, np.vstack([own, noise]), noisy_copies(own, random))
            ]
            variety = [paid(pool_of(t, is_private, random))[1].paid[0] for t in tricks]
            judged = [
                paid(predicting(t, is_private, False, random))[1].paid[0] for t in tricks[::2]
            ]
            found.append(
                [
                    *figures,
                    variety[1] / variety[0] - 1,
                    variety[2] / variety[0] - 1,
                    judged[1] / judged[0] - 1,
                ]
            )
        row(label, np.mean(found, axis=0))
