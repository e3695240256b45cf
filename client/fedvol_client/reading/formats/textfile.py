"""Text from a file that may be gzipped and in any common encoding, within the limits."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, BinaryIO, cast

import charset_normalizer

from fedvol_client.reading import limits
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.raw import RawTable
from fedvol_core.errors import InputError

# Where several fit, these come first: text that is valid UTF-8 is hardly ever anything else.
_PREFERRED = ["utf_8", "cp1252"]
_ENCODINGS = [*_PREFERRED, "utf_32", "utf_16", "utf_16_le", "utf_16_be"]
# How odd the library may find a text. Its default suits prose, and refuses a column of £ signs.
# UTF-16 that is read byte by byte scores about 4.
_ODDNESS = 3.0
_PROBE_BYTES = 4 << 20


def not_text(label: str) -> InputError:
    return InputError(
        f"{label} is not a kind of file that fedvol reads, or is text in another encoding than "
        "UTF-8, UTF-16 or Windows-1252. Name its encoding, such as --encoding gbk or --encoding "
        "cp932, or save it as CSV in UTF-8."
    )


class TextFile:
    """A text file that can be read from its start any number of times."""

    def __init__(
        self, open_bytes: Callable[[], IO[bytes]], size: int, label: str, options: ReadOptions
    ) -> None:
        self._open_bytes = open_bytes
        self._size = size
        self.label = label
        with open_bytes() as file:
            self.gzipped = file.read(2) == b"\x1f\x8b"
        self._errors = "replace" if options.rowwise else "strict"
        self._is_detected = not (options.encoding or options.rowwise)
        if options.rowwise:
            self.encoding = options.encoding or "utf-8"
        else:
            self.encoding = self._detect(options.encoding)

    @property
    def description(self) -> str:
        return self.encoding.upper() + (", gzipped" if self.gzipped else "")

    def describe(self, table: RawTable) -> None:
        """Tell the table that is read from this file what was detected."""
        if self._is_detected and self.encoding != "utf-8":
            table.account.detected["encoding"] = self.encoding
            if self.encoding == "cp1252":
                table.guessed_encoding = self.encoding

    def _detect(self, stated: str | None) -> str:
        """One --encoding serves all files of a command, so it spares those that are in UTF-8."""
        with self._open() as file:
            start = file.read(_PROBE_BYTES)
        if len(start) == _PROBE_BYTES:  # end between characters, whatever their size
            ends = (end for end in range(len(start), 0, -4) if start[end - 1] < 0x80)
            start = start[: next(ends, None)]
        if stated and start.isascii():
            return stated
        candidates = ["utf_8"] if stated else _ENCODINGS
        matches = charset_normalizer.from_bytes(
            start, cp_isolation=candidates, threshold=_ODDNESS, preemptive_behaviour=False
        )
        if fitting := [name for match in matches for name in match.could_be_from_charset]:
            return next((name for name in _PREFERRED if name in fitting), fitting[0]).replace(
                "_", "-"
            )
        if stated:
            return stated
        raise not_text(self.label)

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with self._open_bytes() as file:
                yield cast(BinaryIO, gzip.GzipFile(fileobj=file) if self.gzipped else file)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.label} is damaged ({error}). Export it again.") from error
        except UnicodeError as error:
            raise InputError(
                f"{self.label} is not all {self.encoding.upper()} text{self._bad_line()}. Correct "
                "it, name its encoding, such as --encoding cp1252, or save it as UTF-8."
            ) from error

    def _bad_line(self) -> str:
        with suppress(UnicodeError, OSError, EOFError, zlib.error), self._open_bytes() as file:
            data = gzip.GzipFile(fileobj=file) if self.gzipped else file
            text, line = io.TextIOWrapper(cast(BinaryIO, data), self.encoding, "replace"), 1
            while block := text.read(limits.TEXT_BLOCK):
                before, found, _ = block.partition("\N{REPLACEMENT CHARACTER}")
                line += before.count("\n")
                if found:
                    return f", from line {line}"
        return ""

    def blocks(self, size: int) -> Iterator[str]:
        """Whole lines, about `size` characters at a time, each ending in a line feed."""
        most = limits.most_unpacked(self._size)
        with self._open() as file, io.TextIOWrapper(file, self.encoding, self._errors) as text:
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
