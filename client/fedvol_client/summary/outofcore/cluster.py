"""The provider's own Dask cluster as a workspace. Its workers read the files and keep the rows.

Workers get the study's token keys, and Dask trusts whatever they send back, so the cluster must be
as trusted as the client itself.
"""

import asyncio
import importlib
import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import metadata
from typing import Any

from fedvol_client.summary.outofcore.workspace import Answer, Columns, Stored, Task, joined_columns
from fedvol_core.errors import FedvolError, InputError, printable, quoted

CONNECT_SECONDS = 10.0
PATIENCE_SECONDS = 60.0  # with no worker at all, before the work is given up
_WAVE = 64  # jobs handed to the scheduler at once; their answers wait in memory
_EXAMPLE = "Give one like tcp://host:8786."


def check_scheduler(address: str) -> None:
    """Refuse an address at which no Dask scheduler answers.

    Dask's own client waits for ever on a dashboard's port, and after other mistakes it holds up
    the end of the process and prints a traceback.
    """
    distributed = _distributed()
    if not address.strip():  # given no address, Dask would start a cluster of its own
        raise InputError(f"The Dask scheduler's address is empty. {_EXAMPLE}")
    if importlib.import_module("dask").config.get("distributed.client.security-loader", None):
        return  # only Dask's client can get the credentials

    async def identity() -> Any:
        security = distributed.Security().get_connection_args("client")
        comm = await distributed.comm.connect(address, timeout=CONNECT_SECONDS, **security)
        try:
            await comm.write({"op": "identity"})
            return await comm.read()
        finally:
            comm.abort()

    # In a thread, because a notebook's own is already running an event loop.
    with _connecting(address), ThreadPoolExecutor(1) as thread:
        answer = thread.submit(asyncio.run, asyncio.wait_for(identity(), CONNECT_SECONDS)).result()
    if answer.get("type") == "Worker":
        raise InputError(f"{quoted(address)} is a Dask worker. Give the address of its scheduler.")


def _distributed() -> Any:
    try:
        return importlib.import_module("distributed")
    except ImportError as error:
        raise InputError('--dask needs an extra: pip install "fedvol[dask]".') from error


def _where(address: str) -> str:
    return f"the Dask scheduler at {quoted(address)}"


@contextmanager
def _connecting(address: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot use {_where(address)}: {_line(error)}. {_EXAMPLE}") from error
    # Dask takes the first bytes of a web server's answer for the size of a message.
    except (OSError, RuntimeError, MemoryError) as error:
        raise FedvolError(
            f"Cannot reach {_where(address)}. Check that it runs, and that this is its own address "
            "and not its dashboard's."
        ) from error


class ClusterWorkspace:
    def __init__(self, address: str) -> None:
        check_scheduler(address)
        self._distributed, self._where = _distributed(), _where(address)
        with _connecting(address):
            self._client = self._distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        try:
            with self._failing_clearly():
                self._check_workers()
        except BaseException:
            self.close()
            raise

    def _check_workers(self) -> None:
        self._await_worker(CONNECT_SECONDS)
        ours = metadata.version("fedvol")
        try:
            theirs = set(self._client.run(metadata.version, "fedvol").values())
        except ImportError:
            theirs = {"none"}
        if others := theirs - {ours}:
            raise FedvolError(
                f"A worker of {self._where} has another version of fedvol "
                f"({printable(min(others))}). Install {ours} on each."
            )

    def _await_worker(self, seconds: float) -> None:
        try:
            self._client.wait_for_workers(1, timeout=seconds)
        except TimeoutError as error:
            raise FedvolError(f"There are no workers on {self._where}. Start some.") from error

    @property
    def threads(self) -> int:
        with self._failing_clearly():
            return int(sum(self._client.nthreads().values()))

    def run(
        self, task: Task[Answer], jobs: Iterable[tuple[Any, ...]]
    ) -> Iterator[tuple[list[Stored], Answer]]:
        jobs = iter(jobs)
        with self._failing_clearly():
            while wave := list(itertools.islice(jobs, max(_WAVE, 4 * self.threads))):
                started = [self._start(task, job) for job in wave]
                for outcome, brief in started:
                    lengths, answer = self._result(brief)
                    # A future of its own for each, so that one can be freed before another.
                    kept = [self._submit(_kept, outcome, kind) for kind in range(len(lengths))]
                    yield list(map(Stored.whole, kept, lengths)), answer

    def _start(self, task: Task[Answer], job: tuple[Any, ...]) -> tuple[Any, Any]:
        arguments = [self._joined(one) if isinstance(one, Stored) else one for one in job]
        outcome = self._submit(task, *arguments)
        return outcome, self._submit(_brief, outcome)

    def _joined(self, stored: Stored) -> Any:
        # Each range is cut out on the worker that holds it, so that only the range travels.
        return self._submit(joined_columns, [self._submit(_cut, *one) for one in stored.ranges])

    def _submit(self, function: Any, *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, pure=False)

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=CONNECT_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    raise
                self._await_worker(PATIENCE_SECONDS)

    def fetch(self, stored: Stored) -> Columns:
        with self._failing_clearly():
            pieces = [self._submit(_cut, *one) for one in stored.ranges]
            return joined_columns([self._result(piece) for piece in pieces])

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        again = "Run this again: nothing is lost."
        try:
            yield
        except (self._distributed.KilledWorker, MemoryError) as error:
            raise FedvolError(
                f"Workers of {self._where} keep dying, probably for lack of memory. Give them "
                f"more, or cut the table into smaller files. {again}"
            ) from error
        except (CancelledError, OSError, self._distributed.client.ClosedClientError) as error:
            raise FedvolError(
                f"The work on {self._where} broke off ({_line(error)}). {again}"
            ) from error

    def close(self) -> None:
        self._client.close()


def _line(error: BaseException) -> str:
    return printable(str(error).partition("\n")[0][:200].rstrip(".")) or type(error).__name__


def _brief(outcome: tuple[list[Columns], Answer]) -> tuple[list[int], Answer]:
    kept, answer = outcome
    return [len(columns[0]) for columns in kept], answer


def _kept(outcome: tuple[list[Columns], object], kind: int) -> Columns:
    return outcome[0][kind]


def _cut(columns: Columns, start: int, stop: int) -> Columns:
    return tuple(column[start:stop] for column in columns)
