"""What every transport does with a call: find the method, and word a failure."""

import re
import sqlite3
from collections.abc import Callable

from google.protobuf.message import Message

from fedvol_core.errors import FedvolError
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_server import events

UNKNOWN_SECRET = (
    "The coordinator does not know this invitation or credential: the invitation was replaced, or "
    "the study deleted. Run `fedvol join` with your newest invitation, or ask the operator for one."
)


def rpc_method(service: object, rpc: str) -> Callable[[str, Message], Message]:
    """The service's method for an RPC: `CreateStudy` is `create_study`."""
    method: Callable[[str, Message], Message] = getattr(
        service, re.sub(r"\B([A-Z])", r"_\1", rpc).lower()
    )
    return method


def refusal_for(error: Exception) -> Refusal:
    """What the caller is told of an error. The details of an unexpected one go to the log."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, FedvolError):
        return Refusal(Code.INVALID_ARGUMENT, str(error))
    if isinstance(error, sqlite3.OperationalError):
        events.error("store-unwritable", cause=str(error))
        return Refusal(Code.UNAVAILABLE, f"The coordinator cannot use its store: {error}.")
    events.error("call-failed", error)
    return Refusal(Code.INTERNAL, "The coordinator failed. Its log says why.")
