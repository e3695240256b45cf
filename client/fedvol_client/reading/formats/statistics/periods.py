"""Dates, periods and durations as SPSS, Stata and SAS store them: a count and a display format."""

import re

import numpy as np
import polars as pl

from fedvol_client.reading.values.numbers import MICROSECONDS_A_DAY
from fedvol_core.arrays import Floats
from fedvol_core.terms.columns import Column

# The unit in which a column of each display format counts, from its program's first day.
_STATA_UNITS = {
    "%-?t[cC][Hh]{2}[:MmSs.aApP_]*": "milliseconds long",
    "%-?t[cC].*": "millisecond",
    "%-?t?d.*": "day",
    "%-?tw.*": "week",
    "%-?tm.*": "month",
    "%-?tq.*": "quarter",
    "%-?th.*": "half",
}
_SPSS_UNITS = {
    "[DM]?TIME": "seconds long",
    "DATETIME|YMDHMS": "second",
    "[AEJS]?DATE|MOYR|QYR|WKYR": "second of a day",
}
_SAS_UNITS = {
    "TIME(AMPM)?|TOD|HHMM|MMSS|HOUR|(B|E|IS)8601TM": "seconds long",
    "DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601D[NTXZ]|NLDATM.*"
    "|EURDFDT": "second",
    "(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(WEEK|WORD)DAT[EX]|(B|E|IS)8601DA|NLDATE.*"
    "|DATE|MONYY|YYMON|JULIAN|YEAR|QTRR?|MONTH|MONNAME|EURDF(DD|DE|MY|WDX|WKX)": "day",
}


def unit_of(kind: str, form: str, column: Column | None) -> str | None:
    """What a column with this display format counts, if it is time. `kind` is the file's."""
    if kind != "dta":
        units = _SPSS_UNITS if kind in ("sav", "por") else _SAS_UNITS
        form = form.upper().rstrip("0123456789.")
    elif re.match("%-?ty", form):  # the year itself, which is a fair number too
        return "year" if column and column.kind == "date" else None
    else:
        units = _STATA_UNITS
    return next((unit for pattern, unit in units.items() if re.fullmatch(pattern, form)), None)


def in_time(counts: pl.Series, unit: str, kind: str) -> pl.Series:
    """Counts of `unit` as dates, or as days if they are lengths of time."""
    values = counts.to_numpy()
    if unit.endswith(" long"):
        return pl.Series(values / (86_400 if unit == "seconds long" else 86_400_000))
    origin = "1582-10-14" if kind in ("sav", "por") else "1960-01-01"
    first = np.datetime64(origin).astype(np.int64)
    if unit in ("second", "millisecond"):
        a_day = 86_400 if unit == "second" else 86_400_000
        return _moments((values + first * a_day) * (MICROSECONDS_A_DAY // a_day))
    if unit in ("day", "second of a day"):
        days = first + np.floor(values if unit == "day" else values / 86_400)
    else:
        # A period is read as its first day. Stata's years have 52 weeks, of which the last is long.
        whole = np.floor(np.nan_to_num(values).clip(-1e6, 1e6)).astype(np.int64)
        months = {"year": 12 * (whole - 1960), "half": 6 * whole, "quarter": 3 * whole}
        months |= {"month": whole, "week": 12 * (whole // 52)}
        starts = (np.datetime64(origin, "M") + months[unit]).astype("M8[D]").astype(np.int64)
        days = np.where(np.isnan(values), np.nan, starts + 7 * (whole % 52) * (unit == "week"))
    return _moments(days * MICROSECONDS_A_DAY).dt.date()


def _moments(microseconds: Floats) -> pl.Series:
    bounded = np.round(microseconds.clip(-1e18, 1e18))  # which is still far outside any calendar
    return pl.Series(bounded, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))
