"""Splits a block of regular delimited text with Polars, which is many times quicker than `csv`.

Polars forgives much: it pads short rows, and takes a stray quotation mark in its own way. So a
block is first shown to be regular, and one that is not is left to the caller.
"""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fedvol_client.reading.formats.layout import Row
from fedvol_core.arrays import Bools, Ints

_QUOTE, _LINE_FEED = ord('"'), ord("\n")
_IS_ALNUM = np.array([bytes([code]).isalnum() for code in range(256)])

Bits = NDArray[np.uint64]  # one for each byte of a block, lowest first


@dataclass(frozen=True)
class Block:
    """Rows of one width, in which quotation marks only enclose whole values."""

    data: bytes  # UTF-8, after an empty line
    separator: str
    ends: Ints  # where that line and each row end
    lines: Ints  # how many lines come before each row, and before the end

    def __len__(self) -> int:
        return len(self.ends) - 1

    def text(self, index: int) -> str:
        return self.data[self.ends[index] + 1 : self.ends[index + 1] + 1].decode()

    def row(self, index: int) -> Row:
        return next(csv.reader([self.text(index)], delimiter=self.separator))

    def wordless(self) -> list[int]:
        """The rows that neither start nor end in a letter or a digit, and so may be empty."""
        codes = np.frombuffer(self.data, np.uint8)
        firsts, lasts = self.ends[:-1] + 1, self.ends[1:] - 1
        firsts += codes[firsts] == _QUOTE
        rows = np.flatnonzero(~_IS_ALNUM[codes[firsts]])
        lasts = lasts[rows] - (codes[lasts[rows]] == _QUOTE)
        return list(map(int, rows[~_IS_ALNUM[codes[lasts]]]))

    def columns(self, positions: Sequence[int]) -> list[pl.Series]:
        """Text, with null for an empty value."""
        split = pl.read_csv(
            self.data,
            skip_lines=1,
            has_header=False,
            separator=self.separator,
            quote_char='"' if b'"' in self.data else None,
            null_values="" if b'""' in self.data else None,
            infer_schema=False,
            columns=(order := sorted(set(positions))),
        )
        columns = dict(zip(order, split.get_columns(), strict=True))
        return [columns[at] for at in positions]


def regular_block(text: str, separator: str, width: int) -> Block | None:
    """Whole lines of `text` as a block, if they are regular and every row has `width` values."""
    # Polars would drop a byte-order mark from the row that happens to come first, and no other.
    if "\0" in text or text.startswith("\ufeff") or separator == " " or not separator.isascii():
        return None
    # The empty line in front keeps Polars from taking the first bytes for a compressed file's.
    data = b"\n" + text.encode()
    codes = np.frombuffer(data, np.uint8)
    is_feed = codes == _LINE_FEED
    ends = np.flatnonzero(is_feed)
    lines = np.arange(len(ends))
    marks = _bits(codes == ord(separator))
    if '"' in text:
        quotes = _bits(codes == _QUOTE)
        inside = _running_parity(quotes)
        # An opening mark must follow, and a closing one precede, the edge of a value or a mark.
        within_value = ~(marks | _bits(is_feed) | quotes)
        stray = _next(within_value) & quotes & inside | _next(quotes & ~inside) & within_value
        is_end = ~_at(inside, ends)
        if stray.any() or not is_end[-1]:
            return None
        ends, lines, marks = ends[is_end], lines[is_end], marks & ~inside
    if (np.diff(_count_before(marks, ends)) != width - 1).any():
        return None
    return Block(data, separator, ends, lines)


def _bits(mask: Bools) -> Bits:
    packed = np.packbits(mask, bitorder="little")
    return np.pad(packed, (0, -len(packed) % 8)).view("<u8")


def _next(bits: Bits) -> Bits:
    """Each bit moved to the byte after its own."""
    moved: Bits = bits << np.uint64(1)
    moved[1:] |= bits[:-1] >> 63
    return moved


def _running_parity(bits: Bits) -> Bits:
    """Whether an odd number of bits are set up to and including each."""
    parity = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << shift
    odd_before = np.bitwise_xor.accumulate(parity[:-1] >> 63)
    parity[1:] ^= -odd_before  # unsigned, so -1 has every bit set
    return parity


def _at(bits: Bits, places: Ints) -> Bools:
    return np.asarray(bits[places >> 6] >> (places & 63).astype(np.uint64) & 1, dtype=bool)


def _count_before(bits: Bits, places: Ints) -> Ints:
    """How many bits are set before each of `places`."""
    words = places >> 6
    up_to_word_end = np.cumsum(np.bitwise_count(bits), dtype=np.int64)[words]
    from_place = np.bitwise_count(bits[words] >> (places & 63).astype(np.uint64))
    return np.asarray(up_to_word_end - from_place)
