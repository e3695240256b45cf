"""Finds a dictionary's headings, and turns each of its rows into a column's settings."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from fedvol_client.reading.dictionary import redcap
from fedvol_client.reading.dictionary.cells import NUMBER, Unclear, bound, codes, items, span
from fedvol_client.reading.matching import Wanted, name_key
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.profile import Candidate
from fedvol_client.reading.raw import RawTable, number_text
from fedvol_client.reading.report import MOST_CLASSES
from fedvol_client.reading.sources import Source, open_tables
from fedvol_client.reading.values.categories import BOOLEANS
from fedvol_client.reading.values.identifiers import is_identifying_name
from fedvol_client.reading.values.kinds import IDENTIFIER
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms.columns import level_key, parse_column

MAX_ENTRIES = 10_000

_HEADINGS = {
    "name": "name|(variable )?(column|variable|field)( name)?",
    "kind": "kind|((data|field|variable) ?)?type",
    "min": "(text validation )?(min|minimum)( value)?|lower (bound|limit)",
    "max": "(text validation )?(max|maximum)( value)?|upper (bound|limit)",
    "range": "((valid|allowed|value) )?range",
    "categories": "categories|levels|codes|coding|options|value labels|values range|range values"
    "|((allowed|possible|permitted|valid) )?values",
    "other": "other",
    "aliases": "aliases",
    "missing_values": "missing (values?|codes?)",
    "transform": "transform",
    "description": "description|((field|variable) )?label",
    "unit": "units?",
    "identifier": "identifier",
} | {key: "|".join(spellings) for key, spellings in redcap.HEADINGS.items()}
_KINDS = {
    "number": "number|numeric(al)?|num|decimal( number)?|float|double|real|continuous",
    "integer": "integer|int|whole( number)?|count",
    "boolean": "boolean|bool|logical|binary|yes (or )?no|y n|true false|t f|0 1",
    "date": "date( ?time)?|timestamp",
    "category": "category|categorical|factor|nominal|ordinal|coded",
    "text": "(free )?text|string|character|char|varchar",
    "id": "id|identifier",
    "ignore": "ignore",
}
_LEFT_OUT = {"text": "free text", "id": IDENTIFIER, "ignore": "marked to be ignored"}
_VALUES = ("categories", "range")
_NOTHING = ("", "-", "–", "—", "n/a")  # what people write where a heading does not apply
_A_GAP = re.compile(r"missing|unknown|refused|not \w+|don.t know|n/?a", re.IGNORECASE)

_Cells = tuple[str, dict[str, str]]  # where a row is, and its cells by heading


def read_dictionary(
    sources: Sequence[Source], options: ReadOptions, insist: bool = False
) -> list[Candidate] | None:
    """The columns that a dictionary declares, or None if `sources` look like rows of data.

    With `insist`, anything but a dictionary is an error.
    """
    table = next(open_tables(sources, Wanted(options), "The dictionary", []))
    places = _places(table)
    if not (insist or _is_dictionary(table, places)):
        return None
    if not {"name", "kind"} <= places.keys():
        raise InputError(
            f'As a data dictionary, {table.label} needs the headings "name" and "kind", and may '
            f'have "min", "max" and "categories". It has {listed(table.names)}.'
        )
    # What is a row of units or a total among data is a column here, so no row is skipped by guess.
    whole = replace(
        options, header_rows=options.header_rows or 1, skip_bottom=options.skip_bottom or 0
    )
    tables = open_tables(sources, Wanted(whole), "The dictionary", [])
    entries = _entries(table := next(tables), _places(table))
    if not 0 < len(entries) <= MAX_ENTRIES:
        raise InputError(f"{table.label} must describe 1 to {MAX_ENTRIES:,} columns, one a row.")
    if next(tables, None):
        raise InputError(f"{table.label} is a data dictionary. Give it alone, as one file.")
    if "choices" in places:
        entries = [
            (where, row)
            for at, (where, cells) in enumerate(entries)
            for row in redcap.plain_rows(cells, is_first=at == 0)
        ]
    return [_declared(where, cells, options) for where, cells in entries]


def _meant(text: str, spellings: Mapping[str, str]) -> str | None:
    """The key whose pattern a heading or a kind fits, with or without what it has in brackets."""
    for form in (text[:100], text[:100].partition("(")[0]):
        words = " ".join(re.findall(r"[^\W_]+", name_key(form)))
        for key, pattern in spellings.items():
            if re.fullmatch(pattern, words):
                return key
    return None


def _places(table: RawTable) -> dict[str, int]:
    headings = [(_meant(name, _HEADINGS), at) for at, name in enumerate(table.names)]
    return {key: at for key, at in reversed(headings) if key}


def _is_dictionary(table: RawTable, places: Mapping[str, int]) -> bool:
    """Whether its kinds are mostly known, or else its headings say that it lists variables."""
    if "name" not in places or len(places) < 2:
        return False
    entries = [cells for _, cells in _entries(table, places)]
    known = sum(_meant(cells.get("kind", ""), _KINDS) is not None for cells in entries)
    names = [cells["name"] for cells in entries if "name" in cells]
    lists_variables = name_key(table.names[places["name"]]) != "name" or "categories" in places
    return "choices" in places or (
        len(entries) <= MAX_ENTRIES
        and (3 * known > len(entries) or (lists_variables and len(set(names)) == len(names)))
    )


def _entries(table: RawTable, places: Mapping[str, int]) -> list[_Cells]:
    """The rows that are not empty. It stops soon after `MAX_ENTRIES`."""
    entries: list[_Cells] = []
    order = sorted(places, key=places.__getitem__)
    for chunk in table.chunks([places[key] for key in order], MAX_ENTRIES + 1):
        for place, *row in zip(chunk.places, *map(_texts, chunk.columns), strict=True):
            cells = {key: cell for key, cell in zip(order, row, strict=True) if _says(key, cell)}
            if cells:
                entries.append((f"{table.label}, {table.unit} {place}", cells))
        if len(entries) > MAX_ENTRIES:
            break
    return entries


def _says(heading: str, cell: str) -> bool:
    return cell.lower() not in _NOTHING if heading in (*_VALUES, "min", "max") else bool(cell)


def _texts(column: pl.Series) -> list[str]:
    return [_text(value) for value in column.to_list()]


def _text(value: object) -> str:
    if isinstance(value, list):
        return "|".join(map(_text, value))
    if isinstance(value, float):
        return "" if math.isnan(value) else number_text(value)
    return "" if value is None else str(value).strip()


def _declared(where: str, cells: Mapping[str, str], options: ReadOptions) -> Candidate:
    if not (name := cells.get("name")):
        raise InputError(f"{where}: the column has no name. Name it, or remove the row.")
    if (written := _meant(cells.get("kind", ""), _KINDS)) is None:
        raise InputError(
            f"{where}: the kind of {quoted(name)} is {quoted(cells.get('kind', ''))}. Use one of "
            f"{listed([*_KINDS])}, or remove the row."
        )
    row = _Row(where, cells, "number" if written == "integer" else written, options)
    identifies = cells.get("identifier", "").lower() in ("y", "yes") or (
        row.kind != "boolean" and is_identifying_name(name)
    )
    left_out = IDENTIFIER if identifies else _LEFT_OUT.get(row.kind, "")
    if row.kind in _LEFT_OUT:
        return Candidate(name, left_out=left_out, declared={})
    settings = row.settings | {key: cells[key] for key in ("other", "transform") if key in cells}
    settings |= {"aliases": items(cells["aliases"])} if "aliases" in cells else {}
    try:
        column = parse_column(name, settings)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    is_wide = column.min is not None and (column.max or 0) - column.min >= MOST_CLASSES
    is_quantity = column.kind == "number" and (written == "number" or is_wide)
    about = [cells[key] for key in ("description", "unit", "meanings") if key in cells]
    return Candidate(
        name,
        column.kind,
        left_out or ("asked of only some" if "branching" in cells else ""),
        may_be_classes=column.kind == "number" and not is_quantity,
        is_quantity=is_quantity,
        declared=settings,
        description="; ".join(about + row.meanings),
    )


class _Row:
    """A column's kind and settings, from the cells that say which values it takes."""

    def __init__(self, where: str, cells: Mapping[str, str], kind: str, options: ReadOptions):
        self.kind, self.options, self.unit = kind, options, cells.get("unit", "")
        self.bounds: dict[str, object] = {}
        self.values: dict[str, str] = {}
        self.gaps: list[str] = []
        keys = () if kind in ("id", "ignore") else ("missing_values", "min", "max", *_VALUES)
        for key in filter(cells.__contains__, keys):
            try:
                self._take(key, cells[key])
            except Unclear as problem:
                what = "list of values" if key == "categories" else key
                raise InputError(
                    f"{where}: the {what} of {quoted(cells['name'])} is {quoted(cells[key])}, "
                    f"{problem}"
                ) from None
        if kind == "boolean" and not self.values:
            self.values = dict.fromkeys(map(str, self.bounds.values()), "")
        if len(self.values) > 1 and not self._is_yes_or_no():
            self.kind = "category"  # such as M and F, a ward stored as text, or a stage from 1 to 4

    @property
    def meanings(self) -> list[str]:
        return [f"{code} = {meaning}" for code, meaning in self.values.items() if meaning]

    @property
    def settings(self) -> dict[str, object]:
        settings: dict[str, object] = {"missing_values": self.gaps} if self.gaps else {}
        if self.kind == "category":
            return {"categories": [*self.values]} | settings
        kind = {} if self.kind == "number" else {"kind": self.kind}
        return kind | ({} if self.kind == "boolean" else self.bounds) | settings

    def _is_yes_or_no(self) -> bool:
        truths = {BOOLEANS.get(level_key(value)) for value in self.values}
        return self.kind == "boolean" and truths == {0, 1}

    def _take(self, key: str, cell: str) -> None:
        if key == "missing_values":
            self.gaps += codes(cell) if "=" in cell else items(cell)
        elif key in ("min", "max"):
            if self.kind in ("number", "date") or (self.kind == "boolean" and cell.isdigit()):
                self.bounds[key] = bound(cell, self.kind, self.options)
        elif self.kind in ("number", "date"):
            self._take_measures(key, cell)
        elif self.kind == "boolean" and re.fullmatch(r"[0-9] ?[-–] ?[0-9]", cell):
            self.values = self.values or dict.fromkeys((cell[0], cell[-1]), "")
        elif len(values := codes(cell)) > 1:
            self.values = values
        elif self.kind != "text" and (key == "categories" or not self.values):
            raise Unclear("which is not a list. Give at least two values, as in M | F.")

    def _take_measures(self, key: str, cell: str) -> None:
        """A range, with any codes for a gap; or else all the numbers that the column takes."""
        rest = []
        # A list with commas is a range only in brackets, or under that heading.
        for part in [cell] if key == "range" or cell[0] in "[(" else items(cell):
            ends = span(part, self.kind, self.options, self.unit)
            if any(self.bounds.setdefault(end, at) != at for end, at in ends.items()):
                raise Unclear("which differs from its other bounds. Give them once.")
            rest += [] if ends else [part]
        if not rest or (self.kind == "date" and not re.search(r"[0-9]", cell)):  # a date's format
            return
        values = codes("|".join(rest))
        gaps = [code for code, meaning in values.items() if _A_GAP.fullmatch(meaning)]
        self.gaps += gaps
        self.values = {code: meaning for code, meaning in values.items() if code not in gaps}
        if self.values and not self._lists_every_number():
            raise Unclear(
                "which is not plainly a range or a list of all its numbers. Write a range as "
                "18-110 with no unit, or give the column the kind category."
            )

    def _lists_every_number(self) -> bool:
        """Not so if only the ends of a scale are explained, or a range says that there are more."""
        if (
            self.kind == "date"
            or len(self.values) < 2
            or not all(map(NUMBER.fullmatch, self.values))
        ):
            return False
        numbers = sorted(float(code.replace(",", ".")) for code in self.values)
        ends = {"min": numbers[0], "max": numbers[-1]}
        is_unbroken = numbers[-1] - numbers[0] == len(numbers) - 1
        return ends | self.bounds == ends and (is_unbroken or not (self.meanings or self.bounds))
