"""A coordinator under lasting load: python -m benchmarks.endurance [studies] [cells] [listing]

The coordinator is `fedvol serve` in a process of its own, whose memory is read from Linux's /proc.
"""

import re
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.measuring import FEDVOL, report
from fedvol.api.operator import Operator
from fedvol_client.participant import Participant
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.state import State
from fedvol_client.session.user import User
from fedvol_client.transport.calls import Calls
from fedvol_client.transport.link import GrpcLink
from fedvol_core.arrays import Floats
from fedvol_core.reference.pooled import pooled_shares
from fedvol_core.terms import Terms, parse_terms
from tests.support import table_of

COLUMNS = 8  # enough that every row has a cell of its own, so that the pooled shares are exact
WAVES = 4


def _terms(name: str, providers: int) -> Terms:
    names = [f"p{number}" for number in range(providers)]
    columns = [f"x{number}" for number in range(COLUMNS)]
    settings = {"name": name, "providers": names, "columns": columns, "trust_coordinator": True}
    return parse_terms(settings)


def _take_part(parts: list[tuple[Invitation, Floats]], folder: Path) -> None:
    """Run all the clients at once, each on a connection of its own, until they have results."""

    def run(invitation: Invitation, rows: Floats) -> None:
        table = table_of([rows.copy()], invitation.terms)
        state = State(folder / "providers", invitation, durable=False)
        with GrpcLink(invitation.coordinator) as link:
            Participant(invitation, table, state, Calls(link), User()).run()

    with ThreadPoolExecutor(len(parts)) as threads:
        list(threads.map(lambda part: run(*part), parts))


def many_at_once(state: Path, folder: Path, studies: int, providers: int, wave: int = 0) -> float:
    """Run studies side by side. Returns the largest distance of a share from the pooled one."""
    tables = np.random.default_rng(wave).normal(size=(studies, providers, 60, COLUMNS))
    terms = [_terms(f"study-{wave}-{number}", providers) for number in range(studies)]
    with Operator(state) as operator:
        invitations = [one for study in terms for one in operator.create(study)]
        _take_part([*zip(invitations, tables.reshape(-1, 60, COLUMNS), strict=True)], folder)
        shares = [[*operator.result(study.name).shares.values()] for study in terms]
    pooled = [pooled_shares([*rows], study) for rows, study in zip(tables, terms, strict=True)]
    return float(np.abs(np.subtract(shares, pooled)).max())


def large_upload(state: Path, folder: Path, rows: int) -> int:
    """Run a study with one large provider. Returns its cells, as the result counts them."""
    random, terms = np.random.default_rng(0), _terms(f"rows-{rows}", 2)
    tables = [random.normal(size=(size, COLUMNS)) for size in (rows, 100)]
    with Operator(state) as operator:
        _take_part([*zip(operator.create(terms), tables, strict=True)], folder)
        return operator.result(terms.name).providers[0].cells


@contextmanager
def _coordinator() -> Iterator[tuple[Path, int]]:
    """A new folder, and the process that serves the state folder in it."""
    with tempfile.TemporaryDirectory() as name, Path(name, "log").open("w") as log:
        folder = Path(name)
        command = [*FEDVOL, "serve", f"--state={folder / 'state'}", "--listen=127.0.0.1:0"]
        with subprocess.Popen(command, stderr=log) as process:
            try:
                while not (folder / "state" / "operator.json").exists():
                    if process.poll() is not None:
                        raise RuntimeError((folder / "log").read_text())
                    time.sleep(0.1)
                yield folder, process.pid
            finally:
                process.terminate()


def _memory(process: int, field: str) -> int:
    """Bytes resident: VmRSS now, VmHWM at the peak."""
    found = re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    return 1024 * int(found[0])


def studies() -> None:
    errors, resident = [], []
    with _coordinator() as (folder, process):
        for wave in range(WAVES):
            errors.append(many_at_once(folder / "state", folder, 50, 10, wave))
            time.sleep(2)
            resident.append(_memory(process, "VmRSS"))
    what = f"{WAVES} waves of 50 studies of 10 providers at once"
    report(what, f"largest error {max(errors):.0e}", "under 1e-9", max(errors) < 1e-9)
    figure = ", ".join(f"{size / 2**20:.0f}" for size in resident) + " MiB"
    target = "the last at most 1.1× the second"
    report("memory after each wave", figure, target, resident[-1] <= 1.1 * resident[1])


def cells() -> None:
    with _coordinator() as (folder, process):
        large_upload(folder / "state", folder, 100)
        before = _memory(process, "VmHWM")
        count = large_upload(folder / "state", folder, 5_010_000)
        each = (_memory(process, "VmHWM") - before) / count
    report("one provider's cells", f"{count:,}", "5 million", count >= 5_000_000)
    report("the coordinator's peak memory", f"{each:.0f} bytes a cell", "at most 64", each <= 64)


def listing() -> None:
    with _coordinator() as (folder, _), Operator(folder / "state") as operator:
        for number in range(200):
            operator.create(_terms(f"study-{number}", 1000))
        calls = {"the list": operator.studies, "one status": lambda: operator.status("study-7")}
        for what, call in calls.items():
            seconds = float(np.median(timeit.repeat(call, number=1, repeat=9)))
            figure = f"{1000 * seconds:.0f} ms"
            report(f"{what}, of 200 studies of 1,000 providers", figure, "0.5 s", seconds < 0.5)


BENCHMARKS = {"studies": studies, "cells": cells, "listing": listing}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"No benchmark is called {min(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    for chosen in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[chosen]()
