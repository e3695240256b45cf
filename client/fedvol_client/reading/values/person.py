"""The column that says whose row it is. It is not valued, and nothing of it is sent."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fedvol_client.reading.raw import number_text
from fedvol_client.reading.values.features import as_among_text, as_text
from fedvol_client.reading.values.numbers import without_missing
from fedvol_core.arrays import Bools, Floats
from fedvol_core.terms.columns import Column

PERSON_WIDTH = 2  # an identifier's digest travels beside its row, as this many whole numbers
PERSON_BITS = 52  # in each of them, so that float64 holds it exactly

_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+")


@dataclass(frozen=True)
class PersonColumn(Column):
    @classmethod
    def named(cls, name: str) -> "PersonColumn":
        return cls(name, kind="text")  # as text, so that a long number keeps every digit

    @property
    def width(self) -> int:
        return PERSON_WIDTH


class PersonReader:
    """Reads identifiers as `ColumnReader` reads values, each with no regard to the others."""

    parts: Sequence[pl.Series] = ()

    def take(self, parts: Sequence[pl.Series]) -> None:
        self.parts = parts

    def features(self) -> tuple[Floats, Bools | None, None]:
        """(n, PERSON_WIDTH) digests, and which rows have no identifier."""
        texts = spelt_alike(self.parts[0])
        digests = b"".join(
            hashlib.blake2b(_as_typed(text).encode(), digest_size=8 * PERSON_WIDTH).digest()
            for text in texts.fill_null("").to_list()
        )
        words = np.frombuffer(digests, dtype="<u8").reshape(-1, PERSON_WIDTH)
        missing = texts.is_null().to_numpy() if texts.null_count() else None
        return (words >> np.uint64(64 - PERSON_BITS)).astype(np.float64), missing, None


def spelt_alike(values: pl.Series) -> pl.Series:
    """Identifiers as text, with null for a gap.

    Counting one person as two is the worse mistake. So case, surrounding spaces, a number's
    leading zeros and a final ".0" make no difference.
    """
    values = as_among_text(values)
    texts = values.bin.encode("hex") if values.dtype == pl.Binary else as_text(values)
    return without_missing(texts).str.to_lowercase().str.replace(r"^0*([0-9]+)(?:[.,]0*)?$", "${1}")


def _as_typed(text: str) -> str:
    """The 12.5 of a text file is the person of a typed 12.5. But 12.50 may be a relative."""
    is_number = "." in text and _FRACTION.fullmatch(text) and repr(float(text)) == text
    return number_text(float(text)) if is_number else text
