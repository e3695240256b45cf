"""Giving memory back to the system, where the allocator is glibc's. Elsewhere this does nothing."""

import ctypes
import sys

_M_ARENA_MAX = -8  # from malloc.h


def return_freed_memory() -> None:
    """glibc keeps what each thread has freed, which after large work is hundreds of MiB."""
    _call("malloc_trim", 0)


def share_one_heap() -> None:
    """Let later threads reuse what others freed. The end of a thread's own heap is not returned."""
    _call("mallopt", _M_ARENA_MAX, 1)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
