"""Reading from files of every format, and from a database server."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import FEDVOL, PYTHON, report, run
from tests.client.reading import postgres as servers

COLUMNS = 8


def formats() -> None:
    print(run(*PYTHON, "-m", "benchmarks.speed.formats").output, end="")


def postgres(count: int = 10_000_000) -> None:
    if (programs := servers.find_programs()) is None:
        raise RuntimeError("This needs PostgreSQL: run .ci/tools.")
    values = ", ".join(f"random() AS x{number}" for number in range(COLUMNS))
    with servers.running(programs) as server, tempfile.TemporaryDirectory() as folder:
        server.run(f"CREATE UNLOGGED TABLE t AS SELECT {values} FROM generate_series(1, {count})")
        Path(password := f"{folder}/password").write_text(servers.PASSWORD)
        usage = run(*FEDVOL, "check", server.url, "--password-file", password, "--json")
    if (rows := json.loads(usage.output)["rows"]) != count:
        raise RuntimeError(f"fedvol read {rows:,} of {count:,} rows.")
    figure = f"{usage.peak / 2**30:.2f} GiB, in {usage.processor:.0f} s of processor time"
    report(f"{rows:,} rows from PostgreSQL", figure, "at most 2 GiB", usage.peak <= 2 << 30)
