"""One BLAS thread while a valuation runs.

Its products are many and small. Further threads gain little on them, and spin while they wait for
each other, which multiplies the processor time as soon as anything else wants a core.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

# The limit holds for the whole process, so the last of several valuations lifts it.
_lock = threading.Lock()
_limit = ExitStack()
_running = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _running
    with _lock:
        if not _running:
            _limit.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
        _running += 1
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limit.close()


@lru_cache(maxsize=1)
def _libraries(modules_imported: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
