"""What became of a table's rows. A provider keeps this for statements that it writes later."""

from dataclasses import dataclass
from typing import Self

import msgspec

from fedvol_client.loaded import Loaded
from fedvol_client.session.state import State
from fedvol_core.errors import FedvolError


@dataclass(frozen=True)
class RowCounts:
    read: int
    dropped: int
    withheld: int
    losses: str  # a sentence on the rows left out or changed; empty if there are none

    @classmethod
    def of(cls, loaded: Loaded) -> Self:
        report, losses = loaded.report, loaded.sentence() if loaded.losses() else ""
        return cls(report.rows_read, report.rows_dropped, loaded.table.withheld, losses)


def keep_counts(state: State, loaded: Loaded) -> None:
    """Save the table's counts, and how it was read, under names made from its digest."""
    with state.locked():
        state.write(_name(loaded.table.digest), msgspec.json.encode(RowCounts.of(loaded)))
        # A later run may read a snapshot, which no longer shows the format.
        if not state.has(name := f"reading-{loaded.table.digest[:12]}.txt"):
            lines = [*loaded.report.routine, *loaded.report.assumptions]
            state.write(name, "".join(f"{line}\n" for line in lines).encode(errors="replace"))


def kept_counts(state: State) -> RowCounts | None:
    """Those of the table that was valued, which a later run may not have been given."""
    try:
        return msgspec.json.decode(state.read(_name(state.record.table)) or b"", type=RowCounts)
    except (FedvolError, msgspec.DecodeError, RecursionError, UnicodeError):
        return None  # the statement says that it lacks them


def _name(table_digest: str) -> str:
    return f"rows-{table_digest[:12]}.json"
