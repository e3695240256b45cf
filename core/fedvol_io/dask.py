"""The connection to a Dask cluster, for a provider's rows or a coordinator's valuations.

Dask trusts whatever its workers send back, so a cluster must be as trusted as whoever uses it.
"""

import asyncio
import importlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import metadata
from typing import Any, TypeVar

from fedvol_core.errors import FedvolError, InputError, first_line, printable, quoted

Returned = TypeVar("Returned")

CONNECT_SECONDS = 10.0
PATIENCE_SECONDS = 60.0  # with no worker at all, before the work is given up

_EXAMPLE = "Give one like tcp://host:8786."


class Cluster:
    """A scheduler that answers, with at least one worker, all on this version of fedvol."""

    def __init__(self, address: str, timeout: float = CONNECT_SECONDS) -> None:
        try:
            self.distributed: Any = importlib.import_module("distributed")
        except ImportError as error:
            raise InputError('--dask needs an extra: pip install "fedvol[dask]".') from error
        self.where = f"the Dask scheduler at {quoted(address)}"
        self.version = metadata.version("fedvol")
        self._check_scheduler(address, timeout)
        with self._connecting():
            self.client = self.distributed.Client(address, timeout=timeout, set_as_default=False)
        try:
            self.await_worker(timeout)
            with self._connecting():
                self.check_versions()
        except BaseException:
            self.close()
            raise

    def await_worker(self, seconds: float) -> None:
        """Return once there is a worker. It is an error if none comes within `seconds`."""
        try:
            self.client.wait_for_workers(1, timeout=seconds)
        except TimeoutError as error:
            raise FedvolError(f"There are no workers on {self.where}. Start some.") from error

    def check_versions(self) -> None:
        """Refuse workers with another version of fedvol: they could compute something else."""
        try:
            theirs = set(self.client.run(metadata.version, "fedvol").values())
        except ImportError:
            theirs = {"none"}
        if others := theirs - {self.version}:
            raise FedvolError(
                f"A worker of {self.where} has another version of fedvol "
                f"({printable(min(others))}). Install {self.version} on each."
            )

    def close(self) -> None:
        self.client.close()

    def _check_scheduler(self, address: str, timeout: float) -> None:
        """Refuse an address at which no Dask scheduler answers.

        Dask's own client waits for ever on a dashboard's port, and after other mistakes it holds
        up the end of the process and prints a traceback.
        """
        if not address.strip():  # given no address, Dask would start a cluster of its own
            raise InputError(f"The Dask scheduler's address is empty. {_EXAMPLE}")
        if importlib.import_module("dask").config.get("distributed.client.security-loader", None):
            return  # only Dask's client can get the credentials

        async def identity() -> Any:
            security = self.distributed.Security().get_connection_args("client")
            comm = await self.distributed.comm.connect(address, timeout=timeout, **security)
            try:
                await comm.write({"op": "identity"})
                return await comm.read()
            finally:
                comm.abort()

        # In a thread, because a notebook's own is already running an event loop.
        with self._connecting(), ThreadPoolExecutor(1) as thread:
            answer = thread.submit(asyncio.run, asyncio.wait_for(identity(), timeout)).result()
        if answer.get("type") == "Worker":
            raise InputError(
                f"{quoted(address)} is a Dask worker. Give the address of its scheduler."
            )

    @contextmanager
    def _connecting(self) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError) as error:
            raise InputError(f"Cannot use {self.where}: {first_line(error)}. {_EXAMPLE}") from error
        # Dask takes the first bytes of a web server's answer for the size of a message.
        except (OSError, RuntimeError, MemoryError) as error:
            raise FedvolError(
                f"Cannot reach {self.where}. Check that it runs, and that this is its own address "
                "and not its dashboard's."
            ) from error


def on_version(
    version: str, function: Callable[..., Returned], *args: Any, **kwargs: Any
) -> Returned:
    """Run a task on a worker, which may have joined long after `check_versions`."""
    if (here := metadata.version("fedvol")) != version:
        raise FedvolError(f"A Dask worker has fedvol {here}. Install {version} on each.")
    return function(*args, **kwargs)
