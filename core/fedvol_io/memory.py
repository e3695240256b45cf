"""Giving memory back to the system."""

import ctypes
import sys


def return_freed_memory() -> None:
    """glibc keeps what each thread has freed, which after large work is hundreds of MiB."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
