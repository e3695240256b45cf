"""How the client talks to the person who runs it."""

import warnings

from fedvol_core.errors import printable
from fedvol_core.notes import Note
from fedvol_protos import documents_pb2, provider_pb2

_AWAITED = {
    documents_pb2.PHASE_ENROL: "enrolment",
    documents_pb2.PHASE_CELLS: "cells",
    documents_pb2.PHASE_BLOCKS: "blocks",
}


class User:
    """One who has agreed to everything beforehand and is not watching. Subclass to do more."""

    def tell(self, text: str) -> None:
        """Something has happened."""

    def status(self, note: Note) -> None:
        """What the client is doing or waiting for now. Each replaces the one before."""

    def warn(self, text: str) -> None:
        """A risk to know of before the next message leaves. Raise to stop."""

    def review(self, kind: str, message: bytes) -> None:
        """A new message is about to be saved and sent. Raise to stop."""


class WarningUser(User):
    """A Python program: it hears of risks through the `warnings` module."""

    def warn(self, text: str) -> None:
        warnings.warn(text, stacklevel=2)


def waiting_for(standing: provider_pb2.PollResponse) -> Note:
    """What a study with nothing for this provider to do is waiting for."""
    if standing.reason:
        return Note("coordinator-says", {"reason": printable(standing.reason[:2000])})
    if standing.phase == documents_pb2.PHASE_VALUING:
        return Note("coordinator-valuing", {"done": standing.progress})
    if standing.phase not in _AWAITED:
        return Note("coordinator-planning")
    facts = {
        "awaited": _AWAITED[standing.phase],
        "names": list(standing.waiting_for),
        "count": standing.waiting_count,
        "declined": list(standing.blocked_by),
    }
    return Note("waiting-for-providers", facts)
