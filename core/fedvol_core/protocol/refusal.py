"""The coordinator's "no" to a call, as both sides see it."""

from enum import Enum, auto

from fedvol_core.errors import FedvolError


class Code(Enum):
    """Named as gRPC names its status codes."""

    INVALID_ARGUMENT = auto()  # the message is malformed or contradicts itself
    UNAUTHENTICATED = auto()  # the secret is missing or unknown
    PERMISSION_DENIED = auto()  # the secret is known but spent, expired or withdrawn
    NOT_FOUND = auto()
    ALREADY_EXISTS = auto()  # something else was already accepted in this place
    FAILED_PRECONDITION = auto()  # out of order
    ABORTED = auto()  # made for a roster that has since changed: poll again
    RESOURCE_EXHAUSTED = auto()  # past a stated limit
    UNAVAILABLE = auto()  # try again later
    UNIMPLEMENTED = auto()
    INTERNAL = auto()


class Refusal(FedvolError):
    """A call that was not carried out. Code decides by `code`; the message is for people."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
