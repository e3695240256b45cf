"""Each provider's connection takes one of the files that a process may have open."""

import errno
import os
import sys
from contextlib import suppress

from fedvol_core.limits import MAX_PROVIDERS
from fedvol_server import events

OWN_FILES = 200  # generous, for the store, the log, gRPC itself and the operator's calls
WANTED = 65_536  # room for several studies of the largest size at once
_MACOS_MOST = 10_240  # it may refuse more, whatever its hard limit says


def raise_limit() -> None:
    """Raise the limit as far as the system allows, and warn if a full study would not fit."""
    if sys.platform == "win32":  # sockets there have no such limit
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return
    allowed = WANTED if hard == resource.RLIM_INFINITY else hard
    for limit in (min(WANTED, allowed), min(_MACOS_MOST, allowed)):
        if limit > soft:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
                soft = limit
    if soft < MAX_PROVIDERS + OWN_FILES:
        events.warning(
            "few-open-files",
            limit=soft,
            providers=max(0, soft - OWN_FILES),
            needed=MAX_PROVIDERS + OWN_FILES,
        )


def are_used_up() -> bool:
    """Whether new connections have to wait. gRPC does not say so itself."""
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return error.errno in (errno.EMFILE, errno.ENFILE)
    return False
