"""JSON files with a `format` number, read into typed values and written from them."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from fedvol_core.errors import InputError, printable
from fedvol_io.files import read_small

Value = TypeVar("Value")

Hex32 = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]  # a key or digest of 32 bytes
Text = Annotated[str, msgspec.Meta(min_length=1)]

MAX_STORED_BYTES = 1 << 22


def stored_bytes(value: object, version: int) -> bytes:
    """The file that holds a dataclass or a msgspec Struct."""
    return json.dumps({"format": version} | msgspec.to_builtins(value), indent=2).encode() + b"\n"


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
    version = values.pop("format", None) if isinstance(values, dict) else None
    if type(version) is not int or version < 1:
        raise damaged("it has no format number")
    if version > newest:
        raise InputError(
            f"{path} is in format {version}, and this fedvol reads up to {newest}. Upgrade fedvol."
        )
    if missing := [name for name in required if name not in values]:
        raise damaged(f"it has no `{missing[0]}`")
    try:
        return msgspec.convert(values, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise damaged(printable(str(error)[:300])) from None
