"""What a provider does in the rounds of either mode: save each message, then send what is saved."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from fedvol_client.session import inbox, outbox
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.state import State
from fedvol_client.session.user import User
from fedvol_client.summary import Table
from fedvol_client.transport.interface import Transport
from fedvol_core.errors import ProtocolError
from fedvol_core.mode import Mode
from fedvol_core.notes import Note
from fedvol_core.protocol import keys, wire
from fedvol_protos import documents_pb2 as documents
from fedvol_protos import provider_pb2 as pb

CHANGED = (
    "The rows are not those that this provider enrolled with: the file, or an option for reading "
    "it, has changed."
)


class Document(Protocol):
    def SerializeToString(self) -> bytes: ...


class Rounds(ABC):
    """One provider's answers. A mode has a subclass, with a method for each kind of message."""

    changed_advice = (
        "Run this again with the data as it was, or ask the operator for a new invitation (`fedvol "
        "study invite`) to start again with the new data."
    )

    def __init__(
        self,
        invitation: Invitation,
        mode: Mode,
        table: Table,
        state: State,
        transport: Transport,
        user: User,
        provider_key: bytes,
    ) -> None:
        self._invitation = invitation
        self._mode = mode
        self._table = table
        self._state = state
        self._transport = transport
        self._user = user
        self._provider_key = provider_key
        self._roster_checked: inbox.CheckedRoster | None = None

    @abstractmethod
    def enrolment(self) -> tuple[bytes, str]:
        """The saved enrolment, and the digest of the table that it describes."""

    @abstractmethod
    def senders(self) -> dict[str, Callable[[int], None]]:
        """For each later kind of message, the method that sends it in a given epoch."""

    @abstractmethod
    def submissions(self, evidence: documents.Evidence) -> documents.Submissions:
        """All that this provider signed for a result. Call it only once it `has_finished`."""

    @abstractmethod
    def reason_to_send(self, reason: str) -> str:
        """What the coordinator may know of why the provider declines."""

    @abstractmethod
    def _adopt(self, roster: inbox.CheckedRoster) -> None:
        """Go on under another roster than the last, or raise if what was sent forbids that."""

    @property
    @abstractmethod
    def has_finished(self) -> bool:
        """Whether the last message is made, so that the rows are needed no more."""

    @property
    def rows_have_changed(self) -> bool:
        return self._table.digest != self._state.record.table

    def check_rows(self) -> None:
        """Everything that is built after the enrolment needs the rows that it describes."""
        if self.rows_have_changed:
            raise outbox.Declined(CHANGED, self.changed_advice)

    def saved_roster(self) -> bytes | None:
        return self._state.read(f"roster-{self._state.record.attempt}.bin")

    def message(self, kind: str, name: str, build: Callable[[], Document]) -> bytes:
        """The saved message, or a new one that is saved first. Either way it is logged."""
        message = self._state.read(name)
        if message is None:
            message = build().SerializeToString()
            self._user.review(kind, message)
            self._state.save()  # a saved message is useless without the keys that signed it
            self._state.write(name, message)
        self._state.log(kind, name, message)
        return message

    def _submit(self, kind: str, name: str, epoch: int, build: Callable[[], Document]) -> None:
        message = self.message(kind, name, build)
        with self._state.delivering(message):
            self._transport.submit(
                self._mode.messages[kind].upload,
                epoch,
                message,
                lambda part: self._user.status(Note("sending", {"kind": kind, "done": part})),
            )

    def _saved(self, name: str, kind: type[wire.M]) -> wire.M:
        if data := self._state.read(name):
            with suppress(ProtocolError):
                return wire.parse(kind, data)
        raise self._state.damaged(name)

    def _roster(self, epoch: int, context: bytes = b"") -> inbox.CheckedRoster:
        """The checked roster, which is fetched again unless the last one has this `context`.

        The epoch would not do for that: after a restore, it can be another roster's.
        """
        self.check_rows()
        roster = self._roster_checked
        if roster and (roster.context, roster.message.epoch) == (context, epoch):
            return roster
        data = self._transport.fetch(pb.DOWNLOAD_ROSTER, epoch)
        if roster is None or (roster.data, roster.message.epoch) != (data, epoch):
            roster = inbox.check_roster(data, epoch, self._invitation, self._state.record)
            self._user.tell(
                f"The roster has {len(roster.message.members):,} providers. Its fingerprint, which "
                f"must be the same for all: {keys.fingerprint(roster.context)}"
            )
        if data != self.saved_roster():
            self._adopt(roster)
        self._roster_checked = roster
        return roster

    def _start_attempt(self, roster: inbox.CheckedRoster) -> None:
        """Leave behind the messages that were made for another roster or secret."""
        state, record = self._state, self._state.record
        record.attempt, record.key_check = max(record.attempt + 1, roster.message.epoch), ""
        state.write(f"roster-{record.attempt}.bin", roster.data)
        state.save()


def file_of(name: str) -> str:
    """Where a message is saved that a client makes only once in a study, whatever the epoch."""
    return f"messages/{name}.bin"
