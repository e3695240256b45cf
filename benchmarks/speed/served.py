"""Studies by the real commands, with a process for the coordinator and for each provider."""

import json
import socket
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import FEDVOL, Child, Usage, report, report_ratio, run
from benchmarks.speed.simulations import COLUMNS, WORKLOAD, table

TRUSTED = "trust_coordinator = true\n"


def large(rows: int = 30_000_000) -> None:
    clients = []
    for size in (rows, rows // 10):
        with tempfile.TemporaryDirectory() as folder:
            study = study_of([[table(folder, size, 0)], [table(folder, 10_000, 1)]])
        study.check_cells(size)
        clients.append(study.clients[0])
    report_ratio(f"{rows:,} rows × {COLUMNS}, beside a tenth as many", *clients, 12)
    figure = f"{clients[0].peak / 2**30:.2f} GiB"
    report("The client's peak", figure, "under 2 GiB", clients[0].peak < 2**31)


def coordinator(rows: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        idle = study_of([[table(folder, 1_000, s)] for s in range(4)], TRUSTED).coordinator.peak
        for overlap, seeds in {"none": (0, 1, 2, 3), "all": (0, 0, 1, 1)}.items():
            study = study_of([[table(folder, rows, s)] for s in seeds], TRUSTED, count_traffic=True)
            case = f"{study.cells:,} cells, {overlap} shared"
            for what, amount, most in (
                ("Coordinator's memory", study.coordinator.peak - idle, 64),
                ("Traffic", study.traffic, 24),
            ):
                each = amount / study.cells
                report(
                    f"{what}, {case}", f"{each:.1f} bytes a cell", f"at most {most}", each <= most
                )


def grams(providers: int = 16, features: int = 1_024) -> None:
    size = 8 * providers * features**2  # no cell is shared, so each provider sends one matrix
    peaks = []  # the clients are not measured, so they are spared their disclosure rules
    for count, columns in ((2, 2), (providers, features)):
        with ExitStack() as stack:
            folder, server, _ = _serve(stack, count, columns, f"{TRUSTED}min_group = 1")
            run("env", "OPENBLAS_NUM_THREADS=1", *WORKLOAD, "clients", folder, 1_200)
            receipt, state = folder / "receipt.json", folder / "coordinator"
            run(*FEDVOL, "study", "result", "benchmark", "--state", state, "--receipt", receipt)
            kept = server.resident()
            peaks.append((server.stop().peak, kept, run(*FEDVOL, "verify", receipt).peak))
    for what, most, idle, used in zip(
        ("The coordinator's peak", "What it keeps afterwards", "The peak of verify"),
        (3, 0.5, 3),
        *peaks,
        strict=True,
    ):
        figure = f"{(used - idle) / size:.2f}×, {(used - idle) >> 20} MiB beside {size >> 20} MiB"
        case = f"{what}, beside {providers} Gram matrices of {features:,} features"
        report(case, figure, f"at most {most}×", used - idle <= most * size)


@dataclass(frozen=True)
class Study:
    clients: list[Usage]
    coordinator: Usage
    cells: int
    traffic: int  # bytes both ways, TLS included

    def check_cells(self, rows: int) -> None:
        """Nearly every Gaussian row has a cell of its own, so all must have been counted."""
        if self.cells < 0.99 * rows:
            raise RuntimeError(f"Only {self.cells:,} cells came of {rows:,} rows.")


def study_of(
    providers: Sequence[Sequence[object]],
    more_terms: str = "",
    columns: int = COLUMNS,
    count_traffic: bool = False,
) -> Study:
    """Each of `providers` is the files and options of its `fedvol join`."""
    with ExitStack() as stack:
        folder, server, relay = _serve(stack, len(providers), columns, more_terms, count_traffic)
        join = (*FEDVOL, "join", "--yes", "--trust-coordinator", "--json", "--state")
        children = [
            stack.enter_context(Child(*join, folder / f"p{n}", folder / f"p{n}.invite", *arguments))
            for n, arguments in enumerate(providers)
        ]
        clients = [child.wait() for child in children]
        cells = sum(json.loads(client.output)["providers"][0]["cells"] for client in clients)
        return Study(clients, server.stop(), cells, sum(relay.carried))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def _serve(
    stack: ExitStack,
    providers: int,
    columns: int,
    more_terms: str,
    count_traffic: bool = False,
) -> tuple[Path, Child, "_Relay"]:
    """A coordinator with one study. The folder holds its state and the invitations."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    state, names = folder / "coordinator", [f"p{number}" for number in range(providers)]
    port = free_port()
    relay = _Relay(stack.enter_context(socket.create_server(("127.0.0.1", 0))), port)
    address = f"127.0.0.1:{relay.port if count_traffic else port}"
    serve = ("serve", "--state", state, "--listen", f"127.0.0.1:{port}", "--address", address)
    server = stack.enter_context(Child(*FEDVOL, *serve))
    _await_coordinator(state)

    valued = [f"x{number + 1}" for number in range(columns)]
    terms = folder / "study.toml"
    named = f'name = "benchmark"\nproviders = {names}\ncolumns = {valued}\n'
    terms.write_text(named + more_terms)
    run(*FEDVOL, "study", "create", terms, "--state", state, "--invitations", folder)
    return folder, server, relay


def _await_coordinator(state: Path) -> None:
    deadline = time.monotonic() + 60
    while True:
        try:
            run(*FEDVOL, "study", "list", "--state", state)
            return
        except RuntimeError:
            if time.monotonic() > deadline:
                raise


class _Relay:
    """Passes connections on to a loopback port, and counts their bytes."""

    def __init__(self, listener: socket.socket, target: int) -> None:
        self.port = listener.getsockname()[1]
        self.carried: list[int] = []
        threading.Thread(target=self._accept, args=(listener, target), daemon=True).start()

    def _accept(self, listener: socket.socket, target: int) -> None:
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", target))
                for pair in ((near, far), (far, near)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 18):
                self.carried.append(len(data))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
