"""How the client talks to the person who runs it."""

import warnings

from fedvol_core.errors import listed
from fedvol_protos import documents_pb2, provider_pb2

_AWAITED = {
    documents_pb2.PHASE_ENROL: "to enrol",
    documents_pb2.PHASE_CELLS: "to send cells",
    documents_pb2.PHASE_BLOCKS: "to send blocks",
}


class User:
    """One who has agreed to everything beforehand and is not watching. Subclass to do more."""

    def tell(self, text: str) -> None:
        """Something has happened."""

    def status(self, text: str) -> None:
        """What the client is doing or waiting for now. Each replaces the one before."""

    def warn(self, text: str) -> None:
        """A risk to know of before the next message leaves. Raise to stop."""

    def review(self, kind: str, message: bytes) -> None:
        """A new message is about to be saved and sent. Raise to stop."""


class WarningUser(User):
    """A Python program: it hears of risks through the `warnings` module."""

    def warn(self, text: str) -> None:
        warnings.warn(text, stacklevel=2)


def waiting_for(standing: provider_pb2.PollResponse) -> str:
    """What a study with nothing for this provider to do is waiting for, as a sentence."""
    if standing.phase == documents_pb2.PHASE_VALUING:
        return f"The coordinator is valuing ({standing.progress:.0%})."
    if standing.phase not in _AWAITED:
        return "The coordinator is making the plan."
    names = listed(standing.waiting_for, 10)
    if standing.waiting_count > len(standing.waiting_for):
        names = f"{standing.waiting_count:,} providers, among them {names},"
    sentence = f"Waiting for {names} {_AWAITED[standing.phase]}."
    if standing.blocked_by:
        sentence += f" {listed(standing.blocked_by)} declined; the operator can see why."
    return sentence
