"""What the private release's noise does to shares: python -m benchmarks.privacy [EPSILON...]

Each run plays the real sums, OpenDP's noise and the coordinator's estimates, without messages. The
noise takes no seed, so the figures differ a little each time.
"""

import sys

import numpy as np

from benchmarks.prediction.data import FEDERATIONS, Tables, federation
from benchmarks.valuation_data import DATA
from fedvol.analysis.forecast import forecasts
from fedvol.analysis.private_replay import replayed
from fedvol.api.drafting import bounds
from fedvol_client.session.noise import with_noise
from fedvol_client.summary import Table
from fedvol_core.releases import PrivateRelease
from fedvol_core.releases.private.noise_error import noise_errors
from fedvol_core.terms import parse_terms
from fedvol_core.valuation import value

RUNS = 20
# The most that the median of the largest error may be at ε = 1.
TARGETS = dict.fromkeys(FEDERATIONS, 0.003) | {"california": 0.012, "hospitals": 0.025}


def hospitals() -> Tables:
    """Age, blood pressure, peak heart rate and ST depression, which all four mostly have."""
    tables = {}
    for name in ("cleveland", "hungarian", "switzerland", "va"):
        path = DATA / "heart_disease" / f"processed.{name}.data"
        rows = np.genfromtxt(path, delimiter=",", usecols=(0, 3, 7, 9))
        tables[name] = rows[~np.isnan(rows).any(axis=1)]
    return tables


def prepared(name: str, epsilon: float) -> tuple[PrivateRelease, dict[str, Table]]:
    """A federation without its target, under the bounds that `study init` drafts from all rows."""
    if name == "hospitals":
        tables = hospitals()
    else:
        tables = {provider: rows[:, :-1] for provider, rows in federation(name).items()}
    pooled = np.vstack([*tables.values()]).T
    flags = [bool(np.isin(values, (0, 1)).all()) for values in pooled]
    ends = [(0.0, 1.0) if flag else bounds(v) for v, flag in zip(pooled, flags, strict=True)]
    columns = {
        f"x{number}": {"kind": "boolean"} if flag else {"min": low, "max": high}
        for number, (flag, (low, high)) in enumerate(zip(flags, ends, strict=True))
    }
    settings = {"name": name, "providers": [*tables], "columns": [*columns], "column": columns}
    terms = parse_terms(settings | {"epsilon": epsilon, "utility": "per-dimension"})
    clipped = {provider: np.clip(rows, *np.array(ends).T) for provider, rows in tables.items()}
    return PrivateRelease(terms), {name: Table.of([rows], terms) for name, rows in clipped.items()}


def measure(name: str, epsilon: float) -> list[bool]:
    """Print one row, and return whether `noise_error` covered each error."""
    release, tables = prepared(name, epsilon)
    estimator, received = replayed(release, tables)
    reference, errors, stated = value(estimator.ledger(received)).shares, [], []
    for _ in range(RUNS):
        estimator, received = replayed(release, tables, with_noise)
        errors.append(np.abs(value(estimator.ledger(received)).shares - reference))
        stated.append(noise_errors(estimator, received))
    covered, largest = np.less_equal(errors, stated), float(np.median(np.max(errors, axis=1)))
    expected = [
        f.noise_error for t in tables.values() for f in forecasts(t) if f.epsilon == epsilon
    ]
    rows = [table.rows for table in tables.values()]
    target = f"{TARGETS[name]:g} {'met' if largest <= TARGETS[name] else 'MISSED'}"
    cells = (
        *(name, f"{min(rows):,} to {max(rows):,}", f"{epsilon:g}", f"{largest:.4f}"),
        target if epsilon == 1 else "",
        *(f"{np.median(stated):.4f}", f"{covered.mean():.0%}", f"{np.median(expected):.4f}"),
    )
    print(f"| {' | '.join(cells)} |", flush=True)
    return list(covered.ravel())


def main(epsilons: list[float]) -> None:
    print("| Federation | Rows | ε | Largest error | Target | noise_error | Covered | Forecast |")
    for epsilon in epsilons:
        covered = [one for name in TARGETS for one in measure(name, epsilon)]
        print(f"At ε = {epsilon:g}, noise_error covers {np.mean(covered):.1%} of all errors.")


if __name__ == "__main__":
    main([float(argument) for argument in sys.argv[1:]] or [1, 3])
