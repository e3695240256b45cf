"""Reading from a database server, and from CSV with quotation marks."""

import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import FEDVOL, PYTHON, report, run
from tests.client.reading import postgres as servers

COLUMNS = 8
QUOTED_ROWS, POSTGRES_ROWS = 1_000_000, 10_000_000


def quoted() -> None:
    with tempfile.TemporaryDirectory() as folder:
        seconds = json.loads(run(*PYTHON, "-m", "benchmarks.sources", folder).output)
    for style, what in (("non_numeric", "text"), ("always", "every value")):
        ratio = seconds[style] / seconds["never"]
        figure = f"{ratio:.2f}× in processor time, beside {seconds['never']:.2f} s"
        report(f"CSV with {what} in quotes", figure, "at most 1.3×", ratio <= 1.3)


def postgres() -> None:
    if (programs := servers.find_programs()) is None:
        raise RuntimeError("This needs PostgreSQL: run .ci/tools.")
    values = ", ".join(f"random() AS x{number}" for number in range(COLUMNS))
    with servers.running(programs) as server, tempfile.TemporaryDirectory() as folder:
        server.run(
            f"CREATE UNLOGGED TABLE t AS SELECT {values} FROM generate_series(1, {POSTGRES_ROWS})"
        )
        Path(password := f"{folder}/password").write_text(servers.PASSWORD)
        usage = run(*FEDVOL, "check", server.url, "--password-file", password, "--json")
    if (rows := json.loads(usage.output)["rows"]) != POSTGRES_ROWS:
        raise RuntimeError(f"fedvol read {rows:,} of {POSTGRES_ROWS:,} rows.")
    figure = f"{usage.peak / 2**30:.2f} GiB, in {usage.processor:.0f} s of processor time"
    report(f"{rows:,} rows from PostgreSQL", figure, "at most 2 GiB", usage.peak <= 2 << 30)


def _time_quoting(folder: str) -> dict[str, float]:
    """The least processor time that reading one table takes, by its style of quoting."""
    import numpy as np
    import polars as pl

    from fedvol_client.reading import ReadOptions, ReadReport, read_table
    from fedvol_core.terms import parse_terms

    random, wards = np.random.default_rng(0), ["north", "south", "east"]
    table = pl.DataFrame(random.normal(50, 10, (QUOTED_ROWS, COLUMNS)).round(2))
    table = table.with_columns(ward=pl.Series(wards).gather(random.integers(0, 3, QUOTED_ROWS)))
    settings = {"columns": table.columns, "column": {"ward": {"categories": wards}}}
    terms = parse_terms({"name": "quoted", **settings})
    seconds = dict.fromkeys(("never", "non_numeric", "always"), float("inf"))
    for style in seconds:
        table.write_csv(Path(folder, style), quote_style=style)
    for style in [*seconds] * 5:
        start = time.process_time()
        read_table([Path(folder, style)], terms, ReadOptions(), ReadReport())
        seconds[style] = min(seconds[style], time.process_time() - start)
    return seconds


if __name__ == "__main__":
    print(json.dumps(_time_quoting(sys.argv[1])))
