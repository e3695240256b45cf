"""What the private release does to shares: python -m benchmarks.privacy [NAME...]

A run is a whole `fedvol.simulate`, with OpenDP's noise. That takes no seed, so the figures differ
a little each time.
"""

import sys
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

import fedvol
from benchmarks.prediction.data import FEDERATIONS, Tables, federation, is_yes_or_no
from benchmarks.valuation_data import DATA
from fedvol.analysis.forecast import forecasts
from fedvol.analysis.private_replay import replayed
from fedvol_client.loaded import load
from fedvol_client.private import noise
from fedvol_client.reading import ReadOptions
from fedvol_client.summary import Table
from fedvol_core.arrays import Floats
from fedvol_core.games import shares_of
from fedvol_core.private.mode import PrivateMode
from fedvol_core.private.pool import is_payable
from fedvol_core.reference.pooled import pooled_shares
from fedvol_core.terms import parse_terms
from tests.core.integrity.playing import bounds

Frames = Mapping[str, pl.DataFrame]
Settings = dict[str, Any]

RUNS = 20
# The most that the median of the largest error may be at ε = 1.
TARGETS = dict.fromkeys(FEDERATIONS, 0.003) | {"california": 0.012, "hospitals": 0.025}
RAND_BOUNDS = {"logc": 5, "disea": 60, "linc": 11, "lfam": 3, "educdec": 25, "xage": 65}


def tables_of(name: str) -> Tables:
    """A federation without its target."""
    if name != "hospitals":
        return {provider: rows[:, :-1] for provider, rows in federation(name).items()}
    tables = {}
    for provider in ("cleveland", "hungarian", "switzerland", "va"):
        path = DATA / "heart_disease" / f"processed.{provider}.data"
        # Age, blood pressure, peak heart rate and ST depression, which all four mostly have.
        rows = np.genfromtxt(path, delimiter=",", usecols=(0, 3, 7, 9))
        tables[provider] = rows[~np.isnan(rows).any(axis=1)]
    return tables


def drafted(tables: Tables, epsilon: float = 1) -> tuple[Frames, Settings]:
    """The tables as frames, and terms with round bounds that hold nearly all rows."""
    columns: Settings = {}
    for number, values in enumerate(np.vstack([*tables.values()]).T, 1):
        low, high = bounds(values)
        is_flag = is_yes_or_no(values)
        columns[f"x{number}"] = {"kind": "boolean"} if is_flag else {"min": low, "max": high}
    frames = {name: pl.DataFrame(rows, [*columns], orient="row") for name, rows in tables.items()}
    return frames, _settings(columns, epsilon)


def prepared(frames: Frames, settings: Settings) -> tuple[PrivateMode, dict[str, Table]]:
    """The release, and each table as its client reads it."""
    terms = parse_terms({"name": "benchmark", "providers": [*frames]} | settings)
    tables = {name: load([f], terms, ReadOptions(), name).table for name, f in frames.items()}
    return PrivateMode(terms), tables


def without_noise(frames: Frames, settings: Settings) -> Floats:
    """(M,) the shares that `simulate(check=True)` compares with."""
    pool = replayed(*prepared(frames, settings))
    return shares_of(pool)[0]


def with_noise(frames: Frames, settings: Settings) -> tuple[Floats, Floats]:
    """(RUNS, M) shares, and their noise errors."""
    runs = [fedvol.simulate(frames, **settings).providers for _ in range(RUNS)]
    found = np.array([[(one.share, one.noise_error) for one in run] for run in runs])
    return found[..., 0], found[..., 1]


def accuracy(epsilon: float) -> None:
    _row("Federation", "Rows", "Largest error", "Target", "noise_error", "Covered", "Fit to pay by")
    everywhere = []
    for name, target in TARGETS.items():
        frames, settings = drafted(tables_of(name), epsilon)
        shares, stated = with_noise(frames, settings)
        errors = np.abs(shares - without_noise(frames, settings))
        largest, rows = np.median(errors.max(axis=1)), [*map(len, frames.values())]
        everywhere += [*(errors <= stated).ravel()]
        _row(
            name,
            f"{min(rows):,} to {max(rows):,}",
            f"{largest:.4f}",
            f"{target:g} {'met' if largest <= target else 'MISSED'}" if epsilon == 1 else "",
            f"{np.median(stated):.4f}",
            f"{np.mean(errors <= stated):.0%}",
            f"{sum(is_payable(run.max(), len(run)) for run in stated)} of {RUNS}",
        )
    print(f"At ε = {epsilon:g}, noise_error covers {np.mean(everywhere):.1%} of all errors.")


def steady() -> None:
    """The largest error at ε = 1 over ten times the runs, which are played without messages."""
    _row("Federation", "Median", "One run in 20 exceeds")
    for name in TARGETS:
        study = drafted(tables_of(name))
        mode, tables = prepared(*study)
        runs = (replayed(mode, tables, noise.with_noise) for _ in range(10 * RUNS))
        shares = np.array([shares_of(pool)[0] for pool in runs])
        largest = np.abs(shares - without_noise(*study)).max(axis=1)
        _row(name, *(f"{error:.4f}" for error in np.quantile(largest, (0.5, 0.95))))


def forecast() -> None:
    """What `check` tells each provider, to set beside the noise errors of `accuracy`."""
    _row("Federation", "Least", "Median", "Greatest", "Told that it is fit to pay by")
    for name in TARGETS:
        _, tables = prepared(*drafted(tables_of(name)))
        told = [one for table in tables.values() for one in forecasts(table) if one.epsilon == 1]
        spread = np.quantile([one.noise_error for one in told], (0, 0.5, 1))
        payable = f"{sum(one.payable for one in told)} of {len(told)}"
        _row(name, *(f"{error:.4f}" for error in spread), payable)


def influence() -> None:
    """The largest distance of a share from the paper's value, with no noise anywhere."""
    _row("Federation", "max_influence = 1", "The private release")
    for name in TARGETS:
        tables = tables_of(name)
        frames, settings = drafted(tables)
        plain = {"name": name, "providers": [*tables]}
        plain |= {key: settings[key] for key in ("columns", "utility")}
        paper, bounded = (
            pooled_shares([*tables.values()], parse_terms(plain | more))
            for more in ({}, {"max_influence": 1})
        )
        private = without_noise(frames, settings)
        _row(name, *(f"{np.abs(shares - paper).max():.3f}" for shares in (bounded, private)))


def copying() -> None:
    tables = tables_of("stroke")
    frames, settings = drafted(tables)
    first = next(iter(frames))
    _row(f"Copies of {first}'s table", "Its share without noise", "Mean with noise")
    for copies in (1, 100):
        copied = {**frames, first: pl.concat([frames[first]] * copies)}
        exact, noisy = without_noise(copied, settings), with_noise(copied, settings)[0]
        _row(str(copies), f"{exact[0]:.6f}", _mean(noisy[:, 0]))


def shapes() -> None:
    """Two round tables and two that lean opposite ways. Every row has the same length."""
    random, lean = np.random.default_rng(1), np.repeat([3.0, 1.0], 4)
    spreads = {"round": 1.0, "also round": 1.0, "leaning": lean, "opposite": lean[::-1]}
    tables = {name: random.normal(size=(10_000, 8)) * spread for name, spread in spreads.items()}
    tables = {name: t / np.linalg.norm(t, axis=1)[:, None] for name, t in tables.items()}
    frames, settings = drafted(tables)
    traces = replayed(*prepared(frames, settings)).received.blocks[:, -1]
    exact, (shares, errors) = without_noise(frames, settings), with_noise(frames, settings)
    _row("Table", "Part of the trace", "Share without noise", "Mean with noise", "noise_error")
    for n, name in enumerate(frames):
        part, error = traces[n] / traces.sum(), np.median(errors[:, n])
        _row(name, f"{part:.4f}", f"{exact[n]:.4f}", _mean(shares[:, n]), f"{error:.4f}")
    apart = (shares - errors)[:, :2].min(axis=1) > (shares + errors)[:, 2:].max(axis=1)
    print(f"The intervals of round and leaning tables are apart in {apart.sum()} of {RUNS} runs.")


def people() -> None:
    """The first RAND site sends all of each person's years, and the others the first year."""
    years = {
        path.stem: pl.read_csv(path, infer_schema_length=None)
        .select("zper", *RAND_BOUNDS)
        .drop_nulls()
        for path in sorted((DATA / "rand_hie").glob("*.csv"))
    }
    single = {
        name: f.unique("zper", keep="first", maintain_order=True) for name, f in years.items()
    }
    first = next(iter(years))
    by_row = _settings({name: {"min": 0, "max": most} for name, most in RAND_BOUNDS.items()}, 1)
    by_person, padded = by_row | {"person": "zper"}, single | {first: years[first]}
    print(f"{first} has {len(years[first]):,} rows of {len(single[first]):,} people.")
    _row("All years from", f"Share of {first}", "noise_error", "Shares within the errors")
    usual, usual_errors = with_noise(single, by_person)
    _row("no site", _mean(usual[:, 0]), f"{np.median(usual_errors[:, 0]):.4f}", "")
    for case, frames, settings in (
        (first, padded, by_person),
        ("every site", years, by_person),
        (f"{first}, without person", padded, by_row),
    ):
        shares, errors = with_noise(frames, settings)
        within = np.abs(shares - usual) <= np.hypot(errors, usual_errors)
        _row(case, _mean(shares[:, 0]), f"{np.median(errors[:, 0]):.4f}", f"{within.mean():.0%}")


def _settings(columns: Settings, epsilon: float) -> Settings:
    return {
        "columns": [*columns],
        "column": columns,
        "epsilon": epsilon,
        "utility": "per-dimension",
    }


def _mean(runs: Floats) -> str:
    """The mean, and half of its 95% interval."""
    return f"{runs.mean():.4f} ± {2 * runs.std(ddof=1) / np.sqrt(len(runs)):.4f}"


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


BENCHMARKS = {"epsilon-1": lambda: accuracy(1), "epsilon-3": lambda: accuracy(3)} | {
    work.__name__: work for work in (steady, forecast, influence, copying, shapes, people)
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"No benchmark is called {min(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    warnings.simplefilter("ignore", UserWarning)  # of clipped values and unused columns
    for name in names or BENCHMARKS:
        print(f"\n{name}")
        BENCHMARKS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
