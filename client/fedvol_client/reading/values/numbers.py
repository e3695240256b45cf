"""Numbers as people and programs write them."""

import re

import numpy as np
import polars as pl

from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.raw import CellError, first
from fedvol_client.reading.report import Account
from fedvol_client.reading.values.faults import Faults
from fedvol_core.arrays import Floats
from fedvol_core.terms.columns import Column

MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "..", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat"}
    | {"null", "(null)", "none", "nil", "missing", "\\n", "#n/a", "#na", "#nv", "#null!"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#spill!", "#calc!"}
)
MICROSECONDS_A_DAY = 86_400_000_000
INFINITE = "is infinite. Correct it, or leave the cell empty."

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł)"
_GROUPS = {".": r"[, '’_]", ",": r"[. '’_]"}


def _pattern(mark: str) -> str:
    group = _GROUPS[mark]
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    # India groups by hundreds above the first thousand: 12,34,567.
    whole += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})" if mark == "." else ")"
    return rf"^[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


_NUMBER = {mark: _pattern(mark) for mark in _GROUPS}
# Among plain numbers, those whose point cannot be a thousands separator.
_DECIMAL = re.compile(r"\.(?:[0-9]{0,2}|[0-9]{4,}|[0-9]*[eE].*)$|^[+-]?(?:0[0-9]*|[0-9]{4,})?\.")
_EITHER = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_BEYOND_LIMIT = r"^(?:[<>]=?|[≤≥]) ?"


def without_missing(texts: pl.Series, also: frozenset[str] = frozenset()) -> pl.Series:
    """`texts` trimmed, with null for each spelling of "no value"."""
    texts = texts.str.normalize("NFKC").str.strip_chars()
    return texts.set(texts.str.to_lowercase().is_in(list(MISSING | also)).fill_null(False), None)


def bare(texts: pl.Series) -> pl.Series:
    """Trimmed `texts` without currency and percent signs, and with any minus in front."""
    value = pl.first().str.replace("−", "-", literal=True)
    for pattern, replacement in (
        (r"^'([^']*)'?$", "${1}"),
        (rf"^([(+-]?) ?{_CURRENCY} ?", "${1}"),
        (rf" ?(?:{_CURRENCY}|%)([)-]?)$", "${1}"),
        # German and Swiss prices: 12.500,- is a whole amount, not a negative one.
        (r"([0-9][.,]) ?[-–—]{1,2}(\)?)$", "${1}${2}"),
        (r"^\( ?([0-9.,][^()]*?) ?\)$", "-${1}"),
        (r"^([0-9.,][^-]*)-$", "-${1}"),
    ):
        value = value.str.replace(pattern, replacement)
    return texts.to_frame().select(value).to_series()


def look_numeric(texts: pl.Series) -> pl.Series:
    """Which of trimmed `texts` are numbers under either decimal mark."""
    plain = bare(texts.str.replace(_BEYOND_LIMIT, ""))
    return plain.str.contains(f"{_NUMBER['.']}|{_NUMBER[',']}|^[+-]?(?i:inf|infinity)$")


def widened(values: pl.Series) -> Floats:
    """Typed numbers as float64, with NaN for null.

    A float32 becomes the shortest decimal that identifies it, which is what a text export of it
    holds: 0.1 and not 0.10000000149. Otherwise one row saved both ways would be two rows.
    A duration becomes days.
    """
    if isinstance(values.dtype, pl.Duration):
        values = values.dt.total_microseconds()
        return np.asarray(values.cast(pl.Float64).to_numpy() / MICROSECONDS_A_DAY)
    if values.dtype in (pl.Float32, pl.Float16) or values.dtype.is_decimal():
        values = values.cast(pl.String)
    if values.dtype != pl.Float64:
        values = values.cast(pl.Float64)
    return np.asarray(values.to_numpy(), dtype=np.float64)


class NumberStyle:
    """What one file's columns have shown of its decimal mark."""

    def __init__(self, options: ReadOptions, point_is_usual: bool, account: Account) -> None:
        self.options = options
        self.point_is_usual = point_is_usual
        self.account = account
        self.marks: set[str] = set()


class NumberParser:
    """Parses one column of text. `study` each chunk of every column before parsing any."""

    def __init__(
        self, column: Column, style: NumberStyle, missing: frozenset[str], faults: Faults
    ) -> None:
        self.name = column.name
        self.below_limit = column.below_limit
        self.style = style
        self.account = style.account
        self.missing = missing
        self.faults = faults
        self.mark = style.options.decimal or ("." if faults.rowwise else None)
        self.unit: str | None = None
        self._plain: pl.Series | None = None
        self._trimmed = self._bare = pl.Series(dtype=pl.String)

    def study(self, texts: pl.Series) -> None:
        """Take in a chunk, and learn the decimal mark from values that allow only one."""
        self._plain = None
        if self.mark != "," and self.unit != "%":
            plain = texts.cast(pl.Float64, strict=False)
            if plain.null_count() == texts.null_count() and not self.missing:
                self._plain = plain
        if self._plain is None:
            # Normalising would turn 10² into 102.
            guarded = texts.str.replace(r"\p{No}", "^${0}")
            self._trimmed = without_missing(guarded, self.missing)
            if self.faults.rowwise:
                # Among other values, those of a typed column of booleans arrive as text.
                truths = {"true": "1", "false": "0", "True": "1", "False": "0"}
                self._trimmed = self._trimmed.replace(truths)
            self._bare = self._trimmed
            if self.below_limit != "refuse":
                self._bare = self._bare.str.replace(_BEYOND_LIMIT, "")
            self._bare = bare(self._bare)
        else:
            self._trimmed = self._bare = texts
        if self.mark is None:
            self.mark = self._evident_mark()
            self.style.marks.update(self.mark or "")

    def _evident_mark(self) -> str | None:
        if self._plain is not None:
            # A few values usually settle it, for less than Polars takes to compile a pattern.
            early = any(map(_DECIMAL.search, filter(None, self._bare.head(16).to_list())))
            return "." if early or self._bare.str.contains(_DECIMAL.pattern).any() else None
        point, comma = (self._bare.str.contains(_NUMBER[mark]) for mark in ".,")
        points, commas = (point & ~comma).sum(), (comma & ~point).sum()
        return None if not points and not commas else "." if points >= commas else ","

    def parse(self) -> Floats:
        """The chunk last studied, with NaN for missing values."""
        if self.mark is None and (row := first(self._bare.str.contains(_EITHER))) is not None:
            self.mark = self._assumed_mark(row)
        if self._plain is not None and self.mark != ",":
            return widened(self._plain)
        mark = self.mark or "."
        unfit = ~self._bare.str.contains(_NUMBER[mark])
        if self.faults.rowwise and self.style.options.decimal is None:
            # With no evidence to go by, 1,101 could be either number.
            unfit |= self._bare.str.contains(r"^[^.,]*,[^.,]*$")
        faulty = self.faults.report(unfit, lambda row: self._fault(row, mark))
        texts = (
            self._bare.clone().scatter(np.flatnonzero(faulty), None) if faulty.any() else self._bare
        )
        digits = texts.str.replace_all(_GROUPS[mark], "").str.replace(",", ".", literal=True)
        if mark == "," or texts.str.contains(",", literal=True).any():
            self.account.detected["decimal"] = "point" if mark == "." else "comma"
        if mark == ",":
            self.account.note("decimal-commas")
        if (digits.str.starts_with("-") & self._trimmed.str.contains(r"^[^-−]*[-)][^0-9]*$")).any():
            self.account.note("accountants-minus", column=self.name)
        values = widened(self._in_units(digits).cast(pl.Float64))
        if self.below_limit == "refuse":
            return values
        if beyond := int(self._trimmed.str.contains(_BEYOND_LIMIT).sum()):
            self.account.count("beyond-limit", beyond, column=self.name, below=self.below_limit)
        below = self._trimmed.str.contains("^[<≤]").fill_null(False).to_numpy()
        return np.where(below, values / 2, values) if self.below_limit == "half" else values

    def _assumed_mark(self, row: int) -> str:
        texts, marks = self._bare, self.style.marks
        mark = "," if marks == {","} else "."
        # Whatever writes the decimal 12.500 also writes 950.000, so beside 950 it is suspect.
        suspect = texts.str.contains(rf"[{mark}][0-9]{{2}}0$").any() and (
            texts.str.contains(r"^[+-]?[1-9][0-9]{0,2}$").any()
        )
        # Money seldom has three decimals.
        usual = not marks and self.style.point_is_usual and not texts.str.contains(",").any()
        usual = usual and not self._trimmed.str.contains(_CURRENCY).any()
        if not suspect and (len(marks) == 1 or usual):
            if mark in texts[row]:
                self.account.assume(
                    "assumed-decimal", column=self.name, example=texts[row], mark=mark
                )
            return mark
        raise CellError(
            row,
            "could have a decimal mark or a thousands separator. Pass --decimal point or "
            "--decimal comma to say which mark this file puts before decimals.",
        )

    def _fault(self, row: int, mark: str) -> str:
        value = self._bare[row : row + 1]
        if value.str.contains(r"^[+-]?(?:∞|(?i:inf|infinity))$")[0]:
            return INFINITE
        if value.str.contains(_BEYOND_LIMIT)[0] and look_numeric(value)[0]:
            return (
                "is not a number but a limit of measurement. In the terms, give the column "
                'below_limit = "limit" to read <2.5 as 2.5, or below_limit = "half" for 1.25.'
            )
        if look_numeric(value)[0]:
            return (
                f"does not fit the decimal {'point' if mark == '.' else 'comma'} that this column "
                "is read with. Correct it, or set the mark with --decimal."
            )
        return (
            "is not a number. Correct it, list it in the column's missing_values, or give the "
            "column its kind or categories in the terms."
        )

    def _in_units(self, digits: pl.Series) -> pl.Series:
        """`digits` under the site's reading of a percent sign."""
        units = self._trimmed.str.extract(f"({_CURRENCY}|%)")
        choice = self.style.options.percent
        if not self.faults.rowwise:
            self._check_units(units, digits)
        found = sorted(units.drop_nulls().unique())
        for currency in found:
            if currency != "%":
                self.account.note("currency-ignored", column=self.name, currency=currency)
        if len(found) > 1:
            self.account.assume("assumed-one-unit", column=self.name, units=found)
        if "%" not in found:
            return digits
        if choice is None:
            self.account.assume("assumed-percent", column=self.name)
        if choice != "fraction":
            return digits
        # Moving the exponent gives the same float as the fraction written out; dividing may not.
        parts = digits.str.extract_groups(r"^([^eE]*)(?:[eE]([+-]?[0-9]{1,9}))?").struct.unnest()
        power = parts["2"].cast(pl.Int64).fill_null(0) - 2
        moved: pl.Series = parts["1"] + "e" + power.cast(pl.String)
        return moved.zip_with((units == "%").fill_null(False), digits)

    def _check_units(self, units: pl.Series, digits: pl.Series) -> None:
        if self.unit is None and (row := first(units.is_not_null())) is not None:
            self.unit = units[row]
        if self.unit is None:
            return
        if (row := first(units != self.unit)) is not None:
            raise CellError(row, f"is in another unit than the {self.unit} above it. Convert it.")
        unmarked = units.is_null() & digits.str.contains("[1-9]")
        if self.unit == "%" and self.style.options.percent is None and unmarked.any():
            raise CellError(
                first(unmarked) or 0,
                "has no percent sign, unlike others in its column. Pass --percent number to "
                "read 12% as 12, or --percent fraction to read it as 0.12.",
            )
