"""Time, memory and traffic from a file to a share, measured on whole processes."""

import json
import socket
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import FEDVOL, PYTHON, Child, Usage, quickest, report, report_ratio, run
from benchmarks.sources import formats, postgres

WORKLOAD = [*PYTHON, "-m", "benchmarks.workloads"]
COLUMNS = 16


def _table(folder: str, rows: int, seed: int, columns: int = COLUMNS) -> Path:
    path = Path(folder, f"table{seed}-{rows}-{columns}.parquet")
    if not path.exists():
        run(*WORKLOAD, "write", path, rows, columns, seed)
    return path


def _timed_inside(*arguments: object) -> tuple[Usage, list[float]]:
    """A workload that times itself, to leave out making its tables; and what else it prints."""
    usage = run(*WORKLOAD, *arguments)
    seconds, processor, *rest = json.loads(usage.output)
    return Usage(seconds, processor, usage.peak, ""), rest


def simulate() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = [_table(folder, 500_000, seed) for seed in range(4)]
        ours, theirs = quickest(
            3, [*FEDVOL, "simulate", *files, "--json"], [*WORKLOAD, "polars", *files]
        )
    cells = sum(entry["cells"] for entry in json.loads(ours.output)["providers"])
    if cells != int(theirs.output):
        raise RuntimeError(f"fedvol finds {cells:,} cells and Polars {int(theirs.output):,}.")
    report_ratio("Whole simulate, 4 × 500,000 × 16, beside Polars", ours, theirs, 1.8)


def private() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = [_table(folder, 500_000, seed) for seed in range(4)]
        bounds = (f"[column.x{number + 1}]\nmin = -6\nmax = 6\n" for number in range(COLUMNS))
        terms = Path(folder, "study.toml")
        terms.write_text("epsilon = 1\n" + "".join(bounds))
        command = [*FEDVOL, "simulate", *files, "--study", terms, "--json"]
        ours, theirs = quickest(3, command, [*WORKLOAD, "polars", *files])
    if not json.loads(ours.output)["privacy"]:
        raise RuntimeError("The study was not private.")
    report_ratio("Whole private simulate, 4 × 500,000 × 16, beside Polars", ours, theirs, 1.5)


def crowd() -> None:
    (many, (error,)), (few, _) = (_timed_inside("crowd", count) for count in (1_000, 100))
    report_ratio("1,000 providers through gRPC, beside 100", many, few, 20)
    figure = f"±{100 * error:.2g}% of the mean share"
    report("1,000 providers, largest sampling error", figure, "at most ±5%", error <= 0.05)


def embeddings() -> None:
    (ours, _), (theirs, _) = (_timed_inside("wide", side) for side in ("fedvol", "numpy"))
    report_ratio("Whole simulate, 10 × 20,000 × 384, beside Gram and Cholesky", ours, theirs, 5)


def large() -> None:
    clients = []
    for rows in (30_000_000, 3_000_000):
        with tempfile.TemporaryDirectory() as folder:
            study = _study([_table(folder, rows, 0), _table(folder, 1_000, 1)])
        if study.cells < rows:
            raise RuntimeError(f"Only {study.cells:,} cells came of {rows:,} rows.")
        clients.append(study.clients[0])
    report_ratio("30 million rows × 16, beside 3 million", clients[0], clients[1], 12)
    figure = f"{clients[0].peak / 2**30:.2f} GiB"
    report("30 million rows, the client's peak", figure, "under 2 GiB", clients[0].peak < 2**31)


def coordinator() -> None:
    with tempfile.TemporaryDirectory() as folder:
        idle = _study([_table(folder, 1_000, seed) for seed in range(4)]).coordinator.peak
        for overlap, seeds in {"none": (0, 1, 2, 3), "all": (0, 0, 1, 1)}.items():
            study = _study([_table(folder, 1_000_000, seed) for seed in seeds], count_traffic=True)
            case = f"{study.cells:,} cells, {overlap} shared"
            for what, amount, most in (
                ("Coordinator's memory", study.coordinator.peak - idle, 64),
                ("Traffic", study.traffic, 24),
            ):
                each = amount / study.cells
                report(
                    f"{what}, {case}", f"{each:.1f} bytes a cell", f"at most {most}", each <= most
                )


def grams() -> None:
    providers, features = 16, 1_024
    size = 8 * providers * features**2  # no cell is shared, so each provider sends one matrix
    peaks = []  # the clients are not measured, so they are spared their disclosure rules
    for count, columns in ((2, 2), (providers, features)):
        with ExitStack() as stack:
            folder, server, _ = _serve(stack, count, columns, "min_group = 1")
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


def page() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run(*WORKLOAD, "cars", folder, 50, 2_000)
        plain = [*FEDVOL, "simulate", *sorted(Path(folder).glob("*.parquet")), "--json"]
        ours, theirs = quickest(2, [*plain, "--report", Path(folder, "report.html")], plain)
    report_ratio("simulate --report, 50 providers of cars, beside no report", ours, theirs, 1.5)


def start() -> None:
    ours, theirs = quickest(10, [*FEDVOL, "--help"], [*PYTHON, "-c", "import numpy"])
    report_ratio("fedvol --help, beside importing NumPy", ours, theirs, 2)


@dataclass(frozen=True)
class _Study:
    clients: list[Usage]
    coordinator: Usage
    cells: int
    traffic: int  # bytes both ways, TLS included


def _study(files: list[Path], count_traffic: bool = False) -> _Study:
    """A study by the real commands, with a process for the coordinator and for each provider."""
    with ExitStack() as stack:
        folder, server, relay = _serve(stack, len(files), COLUMNS, count_traffic=count_traffic)
        join = (
            *FEDVOL,
            "join",
            "--yes",
            "--trust-coordinator",
            "--json",
            "--state",
            folder / "providers",
        )
        children = [
            stack.enter_context(Child(*join, folder / f"p{number}.invite", file))
            for number, file in enumerate(files)
        ]
        clients = [child.wait() for child in children]
        cells = sum(json.loads(client.output)["providers"][0]["cells"] for client in clients)
        return _Study(clients, server.stop(), cells, sum(relay.carried))


def _serve(
    stack: ExitStack,
    providers: int,
    columns: int,
    more_terms: str = "",
    count_traffic: bool = False,
) -> tuple[Path, Child, "_Relay"]:
    """A coordinator with one study. The folder holds its state and the invitations."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    state, names = folder / "coordinator", [f"p{number}" for number in range(providers)]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    relay = _Relay(stack.enter_context(socket.create_server(("127.0.0.1", 0))), port)
    address = f"127.0.0.1:{relay.port if count_traffic else port}"
    serve = ("serve", "--state", state, "--listen", f"127.0.0.1:{port}", "--address", address)
    server = stack.enter_context(Child(*FEDVOL, *serve))
    _await_coordinator(state)

    valued = [f"x{number + 1}" for number in range(columns)]
    terms = folder / "study.toml"
    named = f'name = "benchmark"\nproviders = {names}\ncolumns = {valued}\n'
    terms.write_text(f"{named}trust_coordinator = true\n{more_terms}")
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


BENCHMARKS = {
    w.__name__: w
    for w in (simulate, private, crowd, embeddings, large, coordinator, grams, page, start,
              formats, postgres)
}  # fmt: skip
