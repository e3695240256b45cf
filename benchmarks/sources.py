"""Reading from files of every format, and from a database server."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import FEDVOL, PYTHON, report, run
from tests.client.reading import postgres as servers

COLUMNS = 8
POSTGRES_ROWS = 10_000_000


def formats() -> None:
    print(run(*PYTHON, "-m", "benchmarks.formats").output, end="")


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
