"""JSON files with a `format` number, read into typed values and written from them."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from fedvol_core.errors import InputError, printable
from fedvol_core.protocol.keys import digest
from fedvol_io.files import read_small

Value = TypeVar("Value")

Hex32 = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]  # a key or digest of 32 bytes
Text = Annotated[str, msgspec.Meta(min_length=1)]

MAX_STORED_BYTES = 1 << 22


def stored_bytes(value: object, version: int, checked: bool = False) -> bytes:
    """The file that holds a dataclass or a msgspec Struct. If `checked`, it shows any damage."""
    values = {"format": version} | msgspec.to_builtins(value)
    return json.dumps(with_checksum(values) if checked else values, indent=2).encode() + b"\n"


def with_checksum(values: Mapping[str, object]) -> dict[str, object]:
    """JSON values and their checksum. It shows damage, and stops nobody who means to edit them."""
    return {**values, "checksum": digest(json.dumps(values, sort_keys=True).encode()).hex()[:16]}


def without_checksum(values: dict[str, Any]) -> dict[str, Any]:
    """Raises ValueError unless the values fit their checksum, or have none."""
    rest = {key: value for key, value in values.items() if key != "checksum"}
    if "checksum" in values and with_checksum(rest)["checksum"] != values["checksum"]:
        raise ValueError("it does not fit its checksum")
    return rest


def read_stored(
    path: Path,
    kind: type[Value],
    what: str,
    newest: int,
    *,
    way_out: str = "",
    required: Collection[str] = (),
    limit: int = MAX_STORED_BYTES,
) -> Value:
    """The `kind` in a file whose format is at most `newest`.

    `what` names such a file, with its article, and `way_out` says what to do if it is damaged.
    The `required` fields must be in the file even though `kind` has defaults for them.
    """

    def damaged(cause: str) -> InputError:
        return InputError(f"{path} is not {what}, or is damaged: {cause}. {way_out}".strip())

    data = read_small(path, what, limit)
    try:
        values: Any = json.loads(data)
    except (RecursionError, ValueError):
        raise damaged("it is not JSON") from None
    del data  # a receipt's may be a gigabyte
    try:
        values = without_checksum(values) if isinstance(values, dict) else {}
    except (RecursionError, ValueError) as error:
        raise damaged(str(error)) from None
    version = values.pop("format", None)
    if type(version) is not int or version < 1:
        raise damaged("it has no format number")
    if version > newest:
        raise InputError(
            f"{path} is not {what} that this fedvol can read: it is in format {version}, and the "
            f"newest known is {newest}. Upgrade fedvol, if it is the right file."
        )
    if missing := [name for name in required if name not in values]:
        raise damaged(f"it has no `{missing[0]}`")
    try:
        return msgspec.convert(values, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise damaged(printable(str(error)[:300])) from None
