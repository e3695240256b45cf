"""Text from a file that may be gzipped and in any common encoding, within the limits."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, BinaryIO, cast

from charset_normalizer import from_bytes

from fedvol_client.reading import limits
from fedvol_client.reading.options import ReadOptions
from fedvol_core.errors import InputError

_SAMPLE_BYTES = 4 << 20
_BLOCK = 1 << 16  # characters
_UNDECODED = re.compile("[\udc80-\udcff]")  # what "surrogateescape" makes of a byte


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
        sample = self._sample()
        # Encodings are tried in turn on all of the sample. A table is no prose, so the library's
        # sense of what looks right gets one character to judge, and a cell cannot name an encoding.
        found = from_bytes(
            sample,
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            steps=1,
            chunk_size=1,
            threshold=3,
            preemptive_behaviour=False,
        ).best()
        encoding = found.encoding.replace("_", "-") if found else None
        # One --encoding serves all files of a command, so it spares those that are in UTF-8.
        if options.encoding and (encoding != "utf-8" or sample.isascii()):
            encoding = options.encoding
        if encoding is None:
            raise not_text(label)
        self.encoding = encoding
        self.description = encoding.upper() + (", gzipped" if self.gzipped else "")
        # Windows-1252 fits almost any bytes.
        self.guessed_encoding = encoding if encoding == "cp1252" and not options.encoding else None
        other = options.encoding if encoding == "utf-8" else "utf-8"
        self.rivals = (encoding, other) if options.encoding and other else None

    def _sample(self) -> bytes:
        """The whole file, or the start of a large one up to the end of a character."""
        with self._open() as file:
            start = file.read(_SAMPLE_BYTES)
        ends = (end for end in range(len(start), 0, -2) if start[end - 1] < 0x80)
        return start[: next(ends, None)] if len(start) == _SAMPLE_BYTES else start

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with self._open_bytes() as file:
                yield cast(BinaryIO, gzip.GzipFile(fileobj=file) if self.gzipped else file)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.label} is damaged ({error}). Export it again.") from error
        except UnicodeError as error:
            raise self._undecodable("") from error

    def _undecodable(self, where: str) -> InputError:
        return InputError(
            f"{self.label} is not all {self.encoding.upper()} text{where}. Correct it, name its "
            "encoding, such as --encoding cp1252, or save it as UTF-8."
        )

    def lines(self) -> Iterator[str]:
        """Each line, with a line feed at its end if it is not the last."""
        return chain.from_iterable(self.blocks())

    def blocks(self) -> Iterator[list[str]]:
        """`lines`, many at a time."""
        most, total, before = limits.most_unpacked(self._size), 0, 0
        with self._open() as file, io.TextIOWrapper(file, self.encoding, "surrogateescape") as text:
            while block := text.read(_BLOCK) + text.readline(limits.MAX_LINE + 1):
                if not block.isascii() and (byte := _UNDECODED.search(block)):
                    number = before + 1 + block.count("\n", 0, byte.start())
                    raise self._undecodable(f", from line {number}")
                block = block if total else block.removeprefix("\ufeff")
                lines = io.StringIO(block).readlines()
                if any(len(line.removesuffix("\n")) > limits.MAX_LINE for line in lines[-1:]):
                    raise InputError(
                        f"{self.label} has a line of over {limits.MAX_LINE:,} characters, which is "
                        "the limit. Save it with one row on each line."
                    )
                yield lines
                total, before = total + len(block), before + len(lines)
                if self.gzipped and total > most:
                    raise InputError(
                        f"{self.label} unpacks to over {most:,} bytes, which is the limit for a "
                        "compressed file of its size. If it is a real table, unpack it first."
                    )
