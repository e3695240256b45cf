"""The folder that is carried: `NN-KIND.message` with its twin `NN-KIND.txt`, and `NN.answer`.

Names hold a count and a kind, and nothing that depends on the table.
"""

import re
from contextlib import suppress
from pathlib import Path

from google.protobuf.message import Message

from fedvol_core.errors import InputError, ProtocolError, quoted
from fedvol_core.protocol import wire
from fedvol_core.protocol.keys import digest
from fedvol_io.files import read_small
from fedvol_protos.exchange_pb2 import Parcel

MAX_FILE_BYTES = (2 << 30) - 1  # the most that a protobuf message can hold

_DIGEST_BYTES = 32
_MESSAGE = re.compile(r"([0-9]{2,6})-[a-z]+\.message")
_REPLY = re.compile(r"([0-9]{2,6})\.answer")


class DamagedFile(InputError):
    """A carried file is not as it was written."""


def message_name(parcel: Parcel) -> str:
    return f"{parcel.number:02}-{parcel.kind}.message"


def twin_name(parcel: Parcel) -> str:
    return f"{parcel.number:02}-{parcel.kind}.txt"


def reply_name(parcel: Parcel) -> str:
    return f"{parcel.number:02}.answer"


def messages_in(folder: Path) -> dict[Path, int]:
    """Each message's file with its number, the newest first."""
    return _numbered(folder, _MESSAGE)


def replies_in(folder: Path) -> dict[Path, int]:
    """Each reply's file with its number, the newest first."""
    return _numbered(folder, _REPLY)


def _numbered(folder: Path, pattern: re.Pattern[str]) -> dict[Path, int]:
    found = [(int(m[1]), path) for path in folder.iterdir() if (m := pattern.fullmatch(path.name))]
    return {path: number for number, path in sorted(found, reverse=True)}


def refuse_others(folder: Path, study_id: str, provider: str) -> None:
    """A folder serves one provider in one study."""
    for path in messages_in(folder):
        with suppress(DamagedFile):  # whoever needs it hears of that
            found = read_packed(path, Parcel)
            if (found.study_id, found.provider) != (study_id, provider):
                raise InputError(
                    f"{path} is from another study or provider: {quoted(found.provider)} in "
                    f"{quoted(found.study_name)}. Give each invitation an --exchange folder of its "
                    "own. Nothing was changed or sent."
                )


def packed(message: Message) -> bytes:
    """The file that holds a Parcel or a Reply. The digest in front shows a bad copy."""
    data = message.SerializeToString()
    return digest(data) + data


def read_packed(path: Path, kind: type[wire.M]) -> wire.M:
    """The message in a carried file. Raises DamagedFile unless it fits the digest before it."""
    data = read_small(path, "a carried file", MAX_FILE_BYTES)
    body = data[_DIGEST_BYTES:]
    try:
        wire.require(digest(body) == data[:_DIGEST_BYTES], "The digest differs.")
        return wire.parse(kind, body)
    except ProtocolError:
        raise DamagedFile(
            f"{path} is damaged, or was only partly copied. Copy it again, and run this again: "
            "nothing is lost."
        ) from None
