"""What leaves a provider, as data.

The consent screen and the disclosure page are worded from these values.
tests/contracts/test_modes.py holds the real messages to them, field by field.
"""

from dataclasses import dataclass
from typing import Literal

from google.protobuf.message import Message as Protobuf

from fedvol_protos import provider_pb2

# What an item says of the table: nothing, exact figures, figures under a key that the coordinator
# lacks, figures with noise added, or a digest under a salt that only the provider has.
Reveals = Literal["nothing", "exact", "keyed", "noisy", "salted"]
Per = Literal["message", "provider", "cell", "block"]


@dataclass(frozen=True)
class Item:
    """Fields of a message that mean one thing to a reader."""

    code: str  # such as "moments"
    reveals: Reveals
    fields: tuple[str, ...]  # dotted paths in the message, looking through signatures
    # How many figures about the table it holds for each `per`. Of noisy ones it is the most,
    # since the coordinator may ask for fewer.
    numbers: int = 0
    per: Per = "message"


@dataclass(frozen=True)
class Message:
    """A document that a provider sends. Every field that it may set is in one of its items."""

    kind: str  # its name in state folders, audit logs and the coordinator's store
    content: type[Protobuf]
    items: tuple[Item, ...]
    largest: int  # the most bytes that a valid one has
    upload: provider_pb2.Upload = provider_pb2.UPLOAD_UNSPECIFIED  # none for the enrolment
    signed: bool = True  # whether `content` travels as the payload of a Signed


SMALL = 1000  # bytes: room for a document's digests, keys, signature and totals

IDENTITY = Item(
    "identity",
    "nothing",
    ("study_id", "provider", "terms_digest", "verifying_key", "sealing_key"),
)
COMMITMENT = Item("commitment", "salted", ("commitment",))


def binding(*fields: str) -> Item:
    """Digests of what the coordinator sent, which tie an answer to it."""
    return Item("binding", "nothing", fields)
