"""Dates and times as days since 1970, in UTC."""

import re
from datetime import datetime

import numpy as np
import polars as pl

from fedvol_client.reading.limits import HANDFUL
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.raw import refuse
from fedvol_client.reading.report import SourceReport
from fedvol_client.reading.values.numbers import MICROSECONDS_A_DAY
from fedvol_core.arrays import Floats
from fedvol_core.errors import quoted
from fedvol_core.terms.columns import days

_YEAR = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: at for at, name in enumerate(_YEAR.split(), 1) for end in (3, 4, None)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_PART = r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_GAP = r"(?:[-/.]|[.,]? )"
_DATE = re.compile(
    rf"{_WEEKDAY}{_PART}{_GAP}{_PART}{_GAP}([0-9]{{1,4}})"
    r"(?:(?:t|,? )([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?) ?(am|pm)?"
    r" ?(z|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)
# SAS and Stata: 01MAR2020, and 01MAR2020:14:30:00.
_RUN_TOGETHER = re.compile(r"^([0-9]{1,2})([a-z]{3})([0-9]{4})(?:[: ]|$)")
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ].*)?|[12][0-9]{7}(?:T.*)?")
_COUNT = re.compile(r"-?[0-9]+(?:\.[0-9]*)?(?:e[+-]?[0-9]{1,2})?")
# For --date-numbers: how many make a day, and how many days there are before 1970.
_COUNTS = {
    "unix": (86_400, 0.0),
    "unix-ms": (86_400_000, 0.0),
    "julian": (1, 2_440_587.5),
    "excel": (1, 25_569.0),
}
_COUNT_HINT = " If it counts seconds or days, pass --date-numbers unix, unix-ms, julian or excel."
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of the years 1 to 9999


def read_date(text: str, order: str) -> float | None:
    """`text` in days, if it is a date. `order`, "dmy" or "mdy", applies where the year is last."""
    if _ISO.fullmatch(text):
        try:
            return days(datetime.fromisoformat(text))
        except ValueError:
            pass
    spaced = _RUN_TOGETHER.sub(r"\1 \2 \3 ", text.lower())
    match = _DATE.fullmatch(" ".join(spaced.split()))
    if not match:
        return None
    one, two, three, hours, rest, half, zone = match.groups()
    if len(one) == 4 and one.isdigit():
        year, month, day = one, two, three
    elif one in _MONTHS or (order == "mdy" and two not in _MONTHS):
        month, day, year = one, two, three
    else:
        day, month, year = one, two, three
    try:
        hour = int(hours or 0)
        if half:
            if not 1 <= hour <= 12:
                return None
            hour = hour % 12 + 12 * (half == "pm")
        offset = zone if zone and zone[0] in "+-" else ""
        stamp = f"{year}-{_MONTHS.get(month) or int(month):02}-{int(day):02}"
        return days(datetime.fromisoformat(f"{stamp}T{hour:02}{rest or ':00'}{offset}"))
    except ValueError:
        return None


def may_be_date(text: str) -> bool:
    return (read_date(text, "dmy"), read_date(text, "mdy")) != (None, None)


def are_compact_dates(numbers: Floats, low: float, high: float) -> bool:
    """Whether numbers from `low` to `high` are dates written like 20190314."""
    if not 1900_01_01 <= low <= high <= 2100_12_31:
        return False
    return all(read_date(f"{number:.12g}", "dmy") is not None for number in numbers[:1000])


def within_calendar(values: pl.Series) -> pl.Series:
    """A Date or Datetime column; as text if some of it lies outside the years 1 to 9999."""
    a_day = 1
    if isinstance(values.dtype, pl.Datetime):
        a_day = 86_400 * {"ms": 10**3, "us": 10**6, "ns": 10**9}[values.dtype.time_unit]
    counts = values.to_physical()
    day = counts // a_day
    early, late = (side.fill_null(False) for side in (day < _FIRST_DAY, day > _LAST_DAY))
    if not (early | late).any():
        return values
    texts = counts.set(early | late, None).cast(values.dtype).dt.to_string("iso")
    return texts.set(early, "-infinity").set(late, "infinity")


def typed_days(values: pl.Series) -> Floats:
    """A Date or Datetime column in days, with NaN for null."""
    micro = values.dt.epoch("us")
    if micro.abs().gt(2**53).any():
        # Past 2^53 microseconds a float is inexact; Python divides whole numbers exactly.
        return np.array(
            [np.nan if value is None else value / MICROSECONDS_A_DAY for value in micro]
        )
    return np.asarray(micro.cast(pl.Float64).to_numpy() / MICROSECONDS_A_DAY, dtype=np.float64)


class DateParser:
    """Parses one column of trimmed text, and remembers whether its days or months come first.

    The first date that allows only one order sets it, and one that needs the other is refused.
    """

    def __init__(self, column: str, options: ReadOptions, report: SourceReport) -> None:
        self.column = column
        self.order: str | None = options.date_order
        self.counting = options.date_numbers
        self.report = report
        self._is_settled = self.order is not None
        self._witnesses: set[int] = set()  # the days that allow only that order

    def parse(self, texts: pl.Series) -> Floats:
        distinct = texts.drop_nulls().unique(maintain_order=True)
        spellings: list[str] = distinct.to_list()
        if not spellings:
            return np.full(len(texts), np.nan)
        unclear = [] if self._is_settled else self._unclear(spellings)
        read = list(map(self._read, spellings))
        values = texts.replace_strict(distinct, pl.Series(read, dtype=pl.Float64))
        order = {"dmy": " with the day first", "mdy": " with the month first", None: ""}
        refuse(
            values.is_null() & texts.is_not_null(),
            lambda row: (
                f"is not a date{order[self.order]}. Write it like 2021-03-31, with the year in "
                "full, or list it in the column's missing_values."
                + (_COUNT_HINT if _COUNT.fullmatch(texts[row]) and not self.counting else "")
            ),
        )
        if unclear:
            refuse(
                texts == unclear[0],
                "could have the day or the month first. Pass --date-order dmy or --date-order mdy.",
            )
        return np.asarray(values.to_numpy(), dtype=np.float64)

    def _read(self, text: str) -> float | None:
        written = read_date(text, self.order or "dmy")  # as 20190314 may be, in another column
        if written is not None or not (self.counting and _COUNT.fullmatch(text)):
            return written
        a_day, before = _COUNTS[self.counting]
        day = float(text) / a_day - before
        return day if _FIRST_DAY <= day < _LAST_DAY + 1 else None

    def _unclear(self, spellings: list[str]) -> list[str]:
        """The dates that could be read either way, unless enough others show the order."""
        unclear = []
        for text in spellings:
            if _ISO.fullmatch(text):
                continue
            read = {order: read_date(text, order) for order in ("dmy", "mdy")}
            possible = {order: day for order, day in read.items() if day is not None}
            if len(set(possible.values())) == 2:
                unclear.append(text)
            elif len(possible) == 1:
                order, day = possible.popitem()
                self.order = self.order or order
                self._witnesses.add(int(day))
                if len(self._witnesses) >= HANDFUL:
                    self._is_settled = True
                    first = "day" if self.order == "dmy" else "month"
                    self.report.note(f"Dates in {quoted(self.column)} have the {first} first.")
                    return []
        return unclear
