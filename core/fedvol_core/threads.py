"""One BLAS thread, for work whose products are small or that has threads of its own.

Further threads gain little there, and spin while they wait for each other, which multiplies the
processor time as soon as anything else wants a core.
"""

import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_shared = ExitStack()
_running = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """OpenBLAS's limit holds for the whole process, so the last of several tasks lifts it."""
    global _running
    with _lock:
        if not _running:
            _shared.enter_context(_process_limit())
        _running += 1
    try:
        with _limit():  # for libraries such as MKL, which have a limit for each thread
            yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _shared.close()


@contextmanager
def _process_limit() -> Iterator[None]:
    """threadpoolctl lets only the thread that set a limit lift it, so one thread does both."""
    with ThreadPoolExecutor(1, "fedvol-blas") as keeper:
        limit = ExitStack()
        keeper.submit(lambda: limit.enter_context(_limit())).result()
        try:
            yield
        finally:
            keeper.submit(limit.close).result()


def _limit() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _libraries(len(sys.modules)).limit(
        limits=1, user_api="blas"
    )
    return limit


@lru_cache(maxsize=1)
def _libraries(modules_imported: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
