"""A state folder's logs, each line with a checksum, and the files whose digests one of them has."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fedvol_core.protocol.keys import digest
from fedvol_io.files import naming
from fedvol_io.stored import with_checksum, without_checksum

MESSAGES_LOG, EVENTS_LOG, DIGESTS_LOG = "audit.jsonl", "events.jsonl", "digests.jsonl"
_LONGEST_LINE = 4096


def append(log: Path, entry: Mapping[str, object], durable: bool) -> None:
    with naming(log), log.open("a+b") as file:
        # Half a line is left by a crash or a full disk, before what it announces could happen.
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - _LONGEST_LINE))
        if (tail := file.read()) and not tail.endswith(b"\n"):
            file.truncate(start + tail.rfind(b"\n") + 1)
        file.write(json.dumps(with_checksum(entry)).encode() + b"\n")
        if durable:
            file.flush()
            os.fsync(file.fileno())


def read_log(log: Path, having: bytes = b"") -> tuple[list[dict[str, Any]], list[int]]:
    """The sound entries, and the numbers of the damaged lines. A last half line is neither.

    Lines that lack the bytes `having` are skipped, which is far quicker than checking them.
    """
    entries, damaged = [], []
    for number, line in enumerate(log.read_bytes().split(b"\n")[:-1] if log.exists() else (), 1):
        if having not in line:
            continue
        try:
            entries.append(without_checksum(dict(json.loads(line))))
        except (RecursionError, TypeError, ValueError):
            damaged.append(number)
    return entries, damaged


def is_as_written(folder: Path, name: str, data: bytes) -> bool:
    """Whether a file has a digest that was logged for it. Releases before 0.3.0 logged none."""
    entries = read_log(folder / DIGESTS_LOG, json.dumps(name).encode())[0]
    logged = {entry.get("sha256") for entry in entries if entry.get("file") == name}
    return not logged or digest(data).hex() in logged
