"""Documents from the other side become checked, typed values here. Inner code trusts them."""

from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from fedvol_core.errors import ProtocolError
from fedvol_core.protocol import keys
from fedvol_protos import documents_pb2 as pb
from fedvol_protos.provider_pb2 import Briefing

M = TypeVar("M", bound=Message)

_LABELS: dict[type[Message], str] = {
    pb.Enrolment: "enrolment",
    pb.Envelope: "envelope",
    pb.CellSummary: "cell summary",
    pb.Shape: "shape",
    pb.BlockList: "blocks",
    pb.NoisyAnswer: "answer",
    pb.Verdict: "verdict",
    Briefing: "briefing",
}


def require(condition: object, fault: str) -> None:
    """Raise ProtocolError with the words `fault` unless `condition` holds."""
    if not condition:
        raise ProtocolError(fault)


def parse(kind: type[M], data: bytes | bytearray) -> M:
    """The message of this `kind` in `data`. Its fields are not yet checked."""
    try:
        with memoryview(data) as view:  # protobuf reads a view in place
            return kind.FromString(view)  # type: ignore[arg-type]
    except (DecodeError, UnicodeDecodeError):
        raise ProtocolError(f"The {kind.DESCRIPTOR.name} is not a valid message.") from None


def consume(kind: type[M], data: bytearray) -> M:
    """Parse a large document and free its bytes, as reading its fields makes another copy."""
    message = parse(kind, data)
    data.clear()
    return message


def signed(message: Message, signing_key: bytes) -> pb.Signed:
    """The message's bytes with a signature under the label of its kind."""
    payload = message.SerializeToString()
    signature = keys.sign(signing_key, _LABELS[type(message)], payload)
    return pb.Signed(payload=payload, signature=signature)


def verified(kind: type[M], document: pb.Signed, verifying_key: bytes) -> M:
    """The message in a signed document. Raises ProtocolError unless this key signed it."""
    keys.verify(verifying_key, _LABELS[kind], document.payload, document.signature)
    return parse(kind, document.payload)
