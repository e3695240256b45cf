"""fedvol and pyDVL solve one game exactly: python -m benchmarks.pydvl [GROUPS]

The first run installs pyDVL into .cache/pydvl. Times are those of whole processes.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import FEDVOL, PYTHON, run
from benchmarks.prediction.data import COLUMNS, OTHER_STATIONS, STATIONS, table

ROWS = 2_000
NAMES = COLUMNS["weather_aus"].split()
HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE.parents[1] / ".cache" / "pydvl"
ONE_THREAD = ["env", "OPENBLAS_NUM_THREADS=1"]


def pydvl_python() -> list[object]:
    python = ENVIRONMENT / "bin" / "python"
    if not python.exists():
        run(*PYTHON, "-m", "venv", ENVIRONMENT)
    run(python, "-m", "pip", "install", "--quiet", "--requirement", HERE / "requirements.txt")
    return [python, "-I"]


def write_tables(folder: str, groups: int) -> list[Path]:
    """The judge's file, and then one for each station. The judge draws on their other rows."""
    random = np.random.default_rng(0)
    stations = {name: table("weather_aus", name) for name in (*STATIONS, *OTHER_STATIONS)}
    largest = sorted(stations, key=lambda name: -len(stations[name]))[:groups]
    shuffled = {name: random.permutation(stations[name]) for name in largest}
    rest = random.permutation(np.vstack([rows[ROWS:] for rows in shuffled.values()]))
    tables = {"judge": rest} | shuffled
    for name, rows in tables.items():
        pl.DataFrame(rows[:ROWS], NAMES, orient="row").write_csv(Path(folder, f"{name}.csv"))
    return [Path(folder, f"{name}.csv") for name in tables]


def main(groups: int = 12) -> None:
    retraining = [*ONE_THREAD, *pydvl_python(), HERE / "retraining.py"]
    with tempfile.TemporaryDirectory() as folder:
        files, terms = write_tables(folder, groups), Path(folder, "study.toml")
        terms.write_text(f'target = "{NAMES[-1]}"\nmodel = "linear"\njudge = "judge"\n')
        ours = run(*ONE_THREAD, *FEDVOL, "simulate", *files, "--study", terms, "--json")
        shares = {entry["name"]: entry["share"] for entry in json.loads(ours.output)["providers"]}
        print(f"fedvol: {ours.processor:.1f} s", flush=True)
        for case in ("cached", "plain"):
            theirs = run(*retraining, case, *files)
            gap = max(abs(share - shares[n]) for n, share in json.loads(theirs.output).items())
            print(f"pyDVL, {case}: {theirs.processor:.1f} s, shares within {gap:.1e}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
