"""Spreading a valuation's coalitions over the operator's Dask cluster."""

import importlib
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from fedvol_core.errors import FedvolError, InputError, quoted

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

CONNECT_SECONDS = 10.0


@contextmanager
def dask_executor(address: str, timeout: float = CONNECT_SECONDS) -> Iterator[Executor]:
    """An executor for `fedvol_core.valuation.value` on the scheduler at `address`.

    The workers receive every block, and Dask trusts what they send back, so the cluster must be
    as trusted as the coordinator itself.
    """
    try:
        distributed: Any = importlib.import_module("distributed")
    except ImportError as error:
        raise InputError(
            'Using a Dask cluster needs an extra: pip install "fedvol[dask]".'
        ) from error
    where = f"the Dask scheduler at {quoted(address)}"
    if not address.strip():
        # Given no address, Dask would start a cluster of its own.
        raise InputError("The Dask scheduler's address is empty. Give one like tcp://host:8786.")
    try:
        client = distributed.Client(address, timeout=timeout, set_as_default=False)
    except ValueError as error:
        raise InputError(f"Cannot use {where}: {error}. Give one like tcp://host:8786.") from error
    except OSError as error:
        raise FedvolError(f"Cannot reach {where}. Check the address, and that it runs.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout)
        except TimeoutError as error:
            raise FedvolError(f"There are no workers on {where}. Start some.") from error
        try:
            client.run(importlib.import_module, "fedvol_core.valuation")
        except ImportError as error:
            raise FedvolError(
                f"A worker of {where} lacks fedvol. Install the coordinator's version on each."
            ) from error
        yield _Cluster(client)


class _Cluster(Executor):
    """Sends a function once for all its tasks, since it carries the whole game with it."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._sent: tuple[object, object] = (None, None)

    def submit(
        self, fn: Callable[Arguments, Outcome], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Outcome]:
        last, remote = self._sent
        if fn is not last:
            # A task's outcome, unlike scattered data, is made again if its worker dies.
            remote = self._client.submit(_same, fn, pure=False)
            self._sent = (fn, remote)
        future: Future[Outcome] = self._executor.submit(_call, remote, *args, **kwargs)
        return future


def _same(function: object) -> object:
    return function


def _call(function: Callable[..., Outcome], *args: object, **kwargs: object) -> Outcome:
    return function(*args, **kwargs)
