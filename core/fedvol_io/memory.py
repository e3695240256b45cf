"""Reusing memory and giving it back, under glibc. Elsewhere this does nothing."""

import ctypes
import sys

import numpy as np

_M_ARENA_MAX = -8  # from malloc.h


def return_freed_memory() -> None:
    """glibc keeps what each thread has freed, which after large work is hundreds of MiB."""
    _call("malloc_trim", 0)


def reuse_large_blocks() -> None:
    """glibc maps fresh pages for every block that is larger than all it has freed, up to 32 MiB."""
    np.empty(31 << 20, dtype=np.uint8)  # never touched, so it costs nothing


def share_one_heap() -> None:
    """Let later threads reuse what others freed. The end of a thread's own heap is not returned."""
    _call("mallopt", _M_ARENA_MAX, 1)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
