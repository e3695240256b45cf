"""Text from a file that may be gzipped and in any common encoding, within the limits."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, BinaryIO, cast

from fedvol_client.reading import limits
from fedvol_core.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_PROBE_BYTES = 4 << 20


class TextFile:
    """A text file that can be read from its start any number of times."""

    def __init__(
        self, open_bytes: Callable[[], IO[bytes]], size: int, label: str, encoding: str | None
    ) -> None:
        self._open_bytes = open_bytes
        self._size = size
        self.label = label
        with open_bytes() as file:
            self.gzipped = file.read(2) == b"\x1f\x8b"
        with self._open() as file:
            self.encoding = encoding or self._detect(file.read(_PROBE_BYTES))

    @property
    def description(self) -> str:
        return self.encoding.upper() + (", gzipped" if self.gzipped else "")

    def _detect(self, start: bytes) -> str:
        for mark, encoding in _MARKS:
            if start.startswith(mark):
                return encoding
        even, odd = start[:1000:2].count(0), start[1:1000:2].count(0)
        if 4 * abs(even - odd) > len(start[:1000]):
            return "utf-16-be" if even > odd else "utf-16-le"
        if even + odd > 2:
            raise InputError(
                f"{self.label} is not a kind of file that fedvol reads. Save it as CSV, Parquet, "
                "Arrow, Excel, JSON Lines, .npy or .npz."
            )
        try:
            codecs.getincrementaldecoder("utf-8")().decode(start, len(start) < _PROBE_BYTES)
        except UnicodeDecodeError:
            return "cp1252"
        return "utf-8"

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with self._open_bytes() as file:
                yield cast(BinaryIO, gzip.GzipFile(fileobj=file) if self.gzipped else file)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.label} is damaged ({error}). Export it again.") from error
        except UnicodeError as error:
            raise InputError(
                f"{self.label} is not all {self.encoding.upper()} text. Name its encoding, such "
                "as --encoding cp1252, or save it as UTF-8."
            ) from error

    def blocks(self, size: int) -> Iterator[str]:
        """Whole lines, about `size` characters at a time, each ending in a line feed."""
        most = limits.MAX_STREAMED_BYTES
        most = min(most, max(64 << 20, limits.MAX_PACKING * self._size))
        with self._open() as file, io.TextIOWrapper(file, self.encoding) as text:
            total = 0
            while block := text.read(size):
                if not block.endswith("\n"):
                    begun = len(block) - block.rfind("\n") - 1
                    rest = text.readline(max(1, limits.MAX_LINE + 1 - begun)).removesuffix("\n")
                    if begun + len(rest) > limits.MAX_LINE:
                        raise InputError(
                            f"{self.label} has a line of over {limits.MAX_LINE:,} characters, "
                            "which is the limit. Save it with one row on each line."
                        )
                    block += rest + "\n"
                yield block if total else block.removeprefix("\ufeff")
                total += len(block)
                if self.gzipped and total > most:
                    raise InputError(
                        f"{self.label} unpacks to over {most:,} bytes, which is the limit for a "
                        "compressed file of its size. If it is a real table, unpack it first."
                    )
