"""How the client talks to the person who runs it."""

import warnings
from collections.abc import Sequence

from fedvol_client.reading.values.kinds import NOT_EVERYWHERE
from fedvol_core.errors import printable
from fedvol_core.mode import Mode
from fedvol_core.notes import Note
from fedvol_core.protocol.phases import Phase
from fedvol_protos import provider_pb2


class User:
    """One who has agreed to everything beforehand and is not watching. Subclass to do more."""

    consents_by = "program"  # for the audit log

    def tell(self, text: str) -> None:
        """Something has happened."""

    def left_out(self, text: str) -> None:
        """Columns or rows of a table do not count."""
        self.tell(text)

    def status(self, note: Note) -> None:
        """What the client is doing or waiting for now. Each replaces the one before."""

    def warn(self, text: str) -> None:
        """A risk to know of before the next message leaves. Raise to stop."""

    def review(self, kind: str, message: bytes) -> None:
        """A new message is about to be saved and sent. Raise to stop."""


class WarningUser(User):
    """A Python program: it hears of risks through the `warnings` module."""

    def left_out(self, text: str) -> None:
        self.warn(text)

    def warn(self, text: str) -> None:
        warnings.warn(text, stacklevel=2)


def waiting_for(standing: provider_pb2.PollResponse, mode: Mode) -> Note:
    """What a study with nothing for this provider to do is waiting for."""
    if standing.reason:
        return Note("coordinator-says", {"reason": printable(standing.reason[:2000])})
    if Phase(standing.phase) is Phase.VALUING:
        return Note("coordinator-valuing", {"done": standing.progress})
    if Phase(standing.phase) is Phase.REVIEW:
        return Note("awaiting-review")
    awaited = mode.round_in(standing.phase).sends
    if not awaited:
        return Note("coordinator-planning")
    facts = {
        "awaited": awaited.kind,
        "names": list(standing.waiting_for),
        "count": standing.waiting_count,
        "declined": list(standing.blocked_by),
    }
    return Note("waiting-for-providers", facts)


def tell_choices(choices: Sequence[tuple[str, str]], user: User) -> None:
    """Pass on what `complete_terms` decided."""
    for sentence, left_out in choices:
        if not left_out:
            user.tell(sentence)
        elif left_out == NOT_EVERYWHERE:
            # Such a column may be misspelt in one file, and the shares differ without it.
            user.warn(sentence)
        else:
            user.left_out(sentence)
