"""Numbers as people and programs write them."""

import re

import numpy as np
import polars as pl

from fedvol_client.reading.limits import HANDFUL
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.raw import CellError, first, refuse
from fedvol_client.reading.report import SourceReport
from fedvol_core.arrays import Floats
from fedvol_core.errors import quoted
from fedvol_core.terms.columns import Column

MISSING = frozenset(
    {
        "",
        "?",
        "-",
        "--",
        "–",
        "—",
        ".",
        "..",
        ":",
        "na",
        "n/a",
        "n.a.",
        "<na>",
        "nan",
        "-nan",
        "nat",
    }
    | {"null", "(null)", "none", "nil", "missing", "\\n", "#n/a", "#na", "#nv", "#null!"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#spill!", "#calc!"}
)
FLAGS = " [bcdefinprsuz]{1,3}"  # as Eurostat puts them after a value: 13.2 p is provisional
MICROSECONDS_A_DAY = 86_400_000_000
INFINITE = "is infinite. Correct it, or leave the cell empty."
_AMBIGUOUS = (
    "could have a decimal mark or a thousands separator. Pass --decimal point or --decimal comma "
    "to say which mark this file puts before decimals."
)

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
    if values.n_chunks() > 1:  # Polars would join them in memory that it does not reuse
        return np.concatenate([piece.to_numpy() for piece in values.get_chunks()])
    return np.asarray(values.to_numpy(), dtype=np.float64)


class NumberStyle:
    """One file's decimal mark. Once it is set, a value that needs the other one is refused."""

    def __init__(self, options: ReadOptions, point_is_usual: bool, report: SourceReport) -> None:
        self.options = options
        self.point_is_usual = point_is_usual
        self.report = report
        self.mark: str | None = options.decimal
        self.witnesses: dict[str, set[str]] = {".": set(), ",": set()}  # they allow only that mark

    @property
    def is_evident(self) -> bool:
        return self.mark is not None and len(self.witnesses[self.mark]) >= HANDFUL

    def settle(self) -> None:
        if self.mark is None and any(self.witnesses.values()):
            self.mark = max(self.witnesses, key=lambda mark: len(self.witnesses[mark]))


class NumberParser:
    """Parses one column of text. `study` each chunk of every column before parsing any."""

    def __init__(self, column: Column, style: NumberStyle, missing: frozenset[str]) -> None:
        self.name = column.name
        self.below_limit = column.below_limit
        self.style = style
        self.report = style.report
        self.missing = missing
        self.unit: str | None = None
        self._shows_mark = False
        self._plain: pl.Series | None = None
        self._trimmed = self._bare = pl.Series(dtype=pl.String)

    def study(self, texts: pl.Series) -> None:
        """Take in a chunk, and tell the file's style of values that allow only one decimal mark."""
        self._plain, self._bare = texts.cast(pl.Float64, strict=False), texts
        if self._plain.null_count() > texts.null_count() or self.missing or self.unit == "%":
            self._strip()
        if self.style.options.decimal or (self._shows_mark and self.style.is_evident):
            return
        if self._plain is not None:
            # A few values usually settle it, for less than Polars takes to compile a pattern.
            early = set(filter(_DECIMAL.search, filter(None, texts.head(32).to_list())))
            if len(early) < HANDFUL:
                early = set(texts.filter(texts.str.contains(_DECIMAL.pattern)).unique()[:HANDFUL])
            found = {".": early}
        else:
            point, comma = (self._bare.str.contains(_NUMBER[mark]) for mark in ".,")
            masks = {".": point & ~comma, ",": comma & ~point}
            found = {at: set(self._bare.filter(masks[at]).unique()[:HANDFUL]) for at in masks}
        for mark, values in found.items():
            self.style.witnesses[mark] |= values
            self._shows_mark |= bool(values)

    def _strip(self) -> None:
        """Take the slow way, for values that are more than digits and a point."""
        # Normalising would turn 10² into 102.
        guarded = self._bare.str.replace(r"\p{No}", "^${0}")
        if self.style.options.drop_flags:
            guarded = guarded.str.replace(rf"([0-9:]){FLAGS}\s*$", "${1}")
        self._trimmed = self._bare = without_missing(guarded, self.missing)
        if self.below_limit != "refuse":
            self._bare = self._bare.str.replace(_BEYOND_LIMIT, "")
        self._plain, self._bare = None, bare(self._bare)

    def parse(self) -> Floats:
        """The chunk last studied, with NaN for missing values."""
        style = self.style
        style.settle()
        if self._plain is not None and style.mark == ",":
            self._strip()
        is_plain = style.mark == "." and style.is_evident and self._shows_mark
        if not (style.options.decimal or is_plain):
            self._check_ambiguous()
        if self._plain is not None:
            return widened(self._plain)
        mark = style.mark or "."
        refuse(~self._bare.str.contains(_NUMBER[mark]), lambda row: self._fault(row, mark))
        digits = self._bare.str.replace_all(_GROUPS[mark], "").str.replace(",", ".", literal=True)
        if mark == ",":
            self.report.note("Numbers have decimal commas.")
        if (digits.str.starts_with("-") & self._trimmed.str.contains(r"^[^-−]*[-)][^0-9]*$")).any():
            self.report.note(f"In {quoted(self.name)}, (12) and 12- are read as -12.")
        values = widened(self._in_units(digits).cast(pl.Float64))
        if self.below_limit == "refuse":
            return values
        if beyond := int(self._trimmed.str.contains(_BEYOND_LIMIT).sum()):
            read = f"<2.5 is read as {1.25 if self.below_limit == 'half' else 2.5} and >90 as 90"
            what = f"Values of {quoted(self.name)} beyond a limit of measurement, where {read}"
            self.report.count(what, beyond)
        below = self._trimmed.str.contains("^[<≤]").fill_null(False).to_numpy()
        return np.where(below, values / 2, values) if self.below_limit == "half" else values

    def _check_ambiguous(self) -> None:
        """Ask what 1.234 and 1,234 mean, unless the file leaves no doubt.

        Where 1.234 may be a decimal without evidence, no evidence makes it a thousand. Otherwise
        one more value, such as 0,5, would change all the others.
        """
        texts, style = self._bare, self.style
        either = texts.str.contains(_EITHER)
        if (row := first(either)) is None:
            return
        mark, has_comma = style.mark or ".", texts.str.contains(",", literal=True)
        usual = style.point_is_usual and mark == "." and not has_comma.any()
        if usual and not style.is_evident:  # money seldom has three decimals
            usual = self._plain is not None or not self._trimmed.str.contains(_CURRENCY).any()
        # Whatever writes the decimal 12.500 also writes 950.000, so beside 950 it is suspect.
        suspect = (
            not self._shows_mark
            and texts.str.contains(rf"[{mark}][0-9]{{2}}0$").any()
            and texts.str.contains(r"^[+-]?[1-9][0-9]{0,2}$").any()
        )
        if suspect or not (usual or style.is_evident):
            refuse(either, _AMBIGUOUS)
        if style.point_is_usual and mark == ",":
            refuse(either & ~has_comma, _AMBIGUOUS)
        style.mark = mark
        if mark in texts[row] and not self._shows_mark:
            taken, other = ("point", "comma") if mark == "." else ("comma", "point")
            self.report.assume(
                f"the column {quoted(self.name)} has values such as {texts[row]}, which are read "
                f"as decimals. Pass --decimal {other} if they are thousands, or --decimal {taken} "
                "to confirm."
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
        if value.str.contains(f"[0-9:]{FLAGS}$")[0]:
            return (
                "is not a number. If its letters are flags, such as Eurostat's p for provisional, "
                "pass --drop-flags. Otherwise correct it."
            )
        if look_numeric(value)[0]:
            return (
                f"does not fit the decimal {'point' if mark == '.' else 'comma'} that this file "
                "is read with. Correct it, or set the mark with --decimal."
            )
        return (
            "is not a number. Correct it, list it in the column's missing_values, or give the "
            "column its kind or categories in the terms."
            + ("" if value[0].isascii() else " If its letters look wrong, pass --encoding.")
        )

    def _in_units(self, digits: pl.Series) -> pl.Series:
        """`digits` under the site's reading of a percent sign."""
        units = self._trimmed.str.extract(f"({_CURRENCY}|%)")
        choice = self.style.options.percent
        self._check_units(units, digits)
        if self.unit != "%":
            if self.unit:
                self.report.note(
                    f"The {self.unit} in {quoted(self.name)} is ignored, not converted."
                )
            return digits
        if choice is None:
            self.report.assume(
                f"the column {quoted(self.name)} has percent signs, and 12% is read as 12. Pass "
                "--percent fraction if the other providers have 0.12, as a workbook does, or "
                "--percent number to confirm."
            )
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
