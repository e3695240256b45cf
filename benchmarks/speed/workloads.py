"""What the benchmarks run in processes of their own.

python -m benchmarks.speed.workloads NAME ARGUMENT...
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

OMEGA = 0.1


def write(path: str, rows: str, columns: str, seed: str) -> None:
    """A Parquet file of Gaussian rows, written without holding them all."""
    import numpy as np
    import polars as pl
    from polars.io.plugins import register_io_source

    names = [f"x{number + 1}" for number in range(int(columns))]

    def frames(*_: object) -> Iterator[pl.DataFrame]:
        random = np.random.default_rng(int(seed))
        spread = random.uniform(0.7, 1.3, (len(names), 1))
        for start in range(0, int(rows), 250_000):
            values = random.standard_normal((len(names), min(250_000, int(rows) - start))) * spread
            yield pl.DataFrame(dict(zip(names, values, strict=True)))

    register_io_source(frames, schema=dict.fromkeys(names, pl.Float64)).sink_parquet(path)


def parts(folder: str, files: str, rows: str, columns: str) -> None:
    """A folder of such files."""
    Path(folder).mkdir()
    for seed in range(int(files)):
        write(f"{folder}/{seed:04}.parquet", rows, columns, str(seed))


def await_workers(address: str, count: str) -> None:
    from distributed import Client

    with Client(address, timeout=60) as client:
        client.wait_for_workers(int(count), timeout=60)


def cars(folder: str, providers: str, rows: str) -> None:
    """Parquet files of used cars, which overlap."""
    import polars as pl

    from benchmarks.valuation_data import drawn_cars

    for number, table in enumerate(drawn_cars(int(providers), int(rows))):
        pl.DataFrame(table).write_parquet(f"{folder}/p{number}.parquet")


def polars(*paths: str) -> None:
    """Read, find distinct rows, and average by cell, with no privacy and no network."""
    import polars as pl

    tables = pl.collect_all([pl.scan_parquet(path).unique() for path in paths])
    pooled, names = pl.concat(tables), tables[0].columns
    means, deviations = pooled.mean().row(0), pooled.std(ddof=0).row(0)
    z = [(pl.col(n) - mean) / dev for n, mean, dev in zip(names, means, deviations, strict=True)]
    cell = [(pl.col(name) / OMEGA).floor().cast(pl.Int32).alias(f"cell {name}") for name in names]
    averages = [pl.col(names).mean(), pl.len()]
    cells = pl.collect_all([t.lazy().select(z).group_by(cell).agg(averages) for t in tables])
    print(sum(map(len, cells)))


def gaussian(providers: int, rows: int, columns: int) -> dict[str, object]:
    import numpy as np

    random = np.random.default_rng(0)
    return {
        f"p{number}": random.normal(size=(rows, columns)) * random.uniform(0.7, 1.3, columns)
        for number in range(providers)
    }


def crowd(providers: str, mode: str) -> None:
    """Prints the seconds that a study of many providers takes, and its error over a mean share."""
    from fedvol import simulate

    count = int(providers)
    tables = gaussian(count, 1_000, 8)
    trusted = {"trust_coordinator": True, "tolerance": 0.05 / count}
    terms = {"private": {"epsilon": 3}, "trusted": trusted}[mode]
    start, processor = time.perf_counter(), time.process_time()
    result = simulate(tables, **terms)
    took = [time.perf_counter() - start, time.process_time() - processor]
    entries = json.loads(result.to_json())["providers"]
    print(json.dumps([*took, max(entry["sampling_error"] for entry in entries) * count]))


def wide(side: str, rows: str) -> None:
    """Prints the seconds that ten tables of 384 columns take in "fedvol" or in "numpy"."""
    import numpy as np

    from fedvol import simulate

    tables = gaussian(10, int(rows), 384)
    start, processor = time.perf_counter(), time.process_time()
    if side == "fedvol":
        simulate(tables)
    else:
        grams = [table.T @ table for table in tables.values()]
        for number in range(2**10):
            np.linalg.cholesky(grams[number % 10])
    print(json.dumps([time.perf_counter() - start, time.process_time() - processor]))


def clients(folder: str, rows: str) -> None:
    """Every client that has an invitation in `folder`, all at once, on Gaussian rows."""
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np

    from fedvol_client.participant import Participant
    from fedvol_client.session.invitation import read_invitation
    from fedvol_client.session.state import State
    from fedvol_client.session.user import User
    from fedvol_client.summary import Table
    from fedvol_client.transport.calls import Calls
    from fedvol_client.transport.link import GrpcLink

    def take_part(seed: int, path: Path) -> None:
        invitation = read_invitation(path)
        terms, state = invitation.terms, State(Path(folder, "providers"), invitation)
        values = np.random.default_rng(seed).normal(size=(int(rows), len(terms.features)))
        with GrpcLink(invitation.coordinator) as link:
            table, calls = Table.of([values], terms), Calls(link)
            Participant(invitation, table, state, calls, User(), accepted_min_group=1).run()

    paths = sorted(Path(folder).glob("*.invite"))
    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(take_part, range(len(paths)), paths))


def exact() -> None:
    """Prints the processor seconds of an exact valuation of 20 providers' overlapping cars."""
    from benchmarks.speed.valuation import ledger, seconds
    from benchmarks.valuation_data import drawn_cars
    from fedvol_core.games import value

    study = ledger(drawn_cars(20, 5_000), method="exact")
    print(seconds(lambda: value(study)))


if __name__ == "__main__":
    workloads = write, parts, await_workers, cars, polars, crowd, wide, clients, exact
    {work.__name__: work for work in workloads}[sys.argv[1]](*sys.argv[2:])
