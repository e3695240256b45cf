"""What a provider's rounds need from whatever carries their documents.

tests/contracts/test_transports.py states what every transport must do.
"""

from collections.abc import Callable
from typing import Protocol

from fedvol_core.errors import FedvolError
from fedvol_protos import provider_pb2 as pb

SHORT_PATIENCE = 5.0  # seconds to keep trying when nothing is at stake yet


class Unreachable(FedvolError):
    """The call did not get through. It may or may not have had its effect."""


class Unavailable(Unreachable):
    """The coordinator answered that it cannot serve the call now, as when its disk is full."""


class Transport(Protocol):
    """Carries whole documents between one provider and its coordinator.

    Any call may be repeated. It raises Refusal if the coordinator says no, and Unreachable if it
    has no answer.
    """

    credential: str  # says whose calls these are; the provider sets it before the first
    is_connected: bool  # whether a decline or a leave has arrived when its call returns
    patience: float  # seconds for which a transport that can try again does so
    on_retry: Callable[[str], None]  # hears what went wrong before each new try

    def enrol(self, token: str, enrolment: bytes) -> None:
        """Use up an invitation's token on a signed enrolment, and register the credential."""

    def poll(self, wait_seconds: int) -> pb.PollResponse:
        """The provider's next step. With none, the answer may take up to `wait_seconds`."""

    def submit(
        self, upload: pb.Upload, epoch: int, data: bytes, on_progress: Callable[[float], None]
    ) -> None:
        """Hand over a document. On return the coordinator has checked and stored it."""

    def fetch(self, kind: pb.Download, epoch: int) -> bytes:
        """A whole document from the coordinator."""

    def decline(self, request: pb.DeclineRequest, token: str | None) -> None:
        """Say why the provider cannot go on. Before it has enrolled, `token` says who it is."""

    def leave(self) -> None:
        """Leave the study for good."""
