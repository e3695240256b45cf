"""A data dictionary: a table with one row for each column of a study, and no rows of data."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import polars as pl

from fedvol_client.reading.matching import Wanted, name_key
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.profile import Profile
from fedvol_client.reading.raw import RawTable, number_text
from fedvol_client.reading.sources import Source, open_tables
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms.columns import parse_column

MAX_ENTRIES = 10_000

_HEADINGS = {
    "name": ("name", "column", "variable", "field", "column name", "variable name", "field name"),
    "kind": ("kind", "type", "data type", "field type"),
    "min": ("min", "minimum", "min value", "minimum value", "lower bound"),
    "max": ("max", "maximum", "max value", "maximum value", "upper bound"),
    "categories": ("categories", "levels", "values", "allowed values"),
    "other": ("other",),
    "aliases": ("aliases",),
    "missing_values": ("missing values",),
    "transform": ("transform",),
    "description": ("description", "label"),
    "unit": ("unit", "units"),
}
_KINDS = {
    "number": ("number", "numeric", "integer", "int", "decimal", "float", "double", "continuous"),
    "boolean": ("boolean", "bool", "yes/no", "binary"),
    "date": ("date", "datetime"),
    "category": ("category", "categorical", "factor"),
    "text": ("text", "string", "character", "varchar"),
    "id": ("id", "identifier"),
    "ignore": ("ignore",),
}
_HEADING_OF = {word: key for key, spellings in _HEADINGS.items() for word in spellings}
_KIND_OF = {word: kind for kind, spellings in _KINDS.items() for word in spellings}
_LEFT_OUT = {"text": "free text", "id": "an identifier", "ignore": "marked to be ignored"}

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]{1,3})?")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_CODE_AND_MEANING = re.compile(r"[+-]?[0-9]+ *= *[^= ]")
_NOTHING = ("", "-", "–", "n/a")  # what people write where a heading does not apply

Entry = tuple[str, dict[str, str]]  # where a row is, and its cells by heading


def read_dictionary(
    sources: Sequence[Source], options: ReadOptions, insist: bool = False
) -> list[Profile] | None:
    """The columns that a dictionary declares, or None if `sources` look like rows of data.

    A dictionary is one table with headings for a name and a kind, and mostly known kinds under
    the latter. With `insist`, anything else is an error.
    """
    tables = open_tables(sources, Wanted(options), "The dictionary", [])
    table = next(tables)
    places = {
        _HEADING_OF[key]: place
        for place, name in reversed([*enumerate(table.names)])
        if (key := name_key(name.replace("_", " "))) in _HEADING_OF
    }
    if not {"name", "kind"} <= places.keys():
        if insist:
            raise InputError(
                f'{table.label} is not a data dictionary: it needs the headings "name" and "kind", '
                f'and may have "min", "max" and "categories". It has {listed(table.names)}.'
            )
        return None
    entries = _entries(table, places)
    known = sum(name_key(cells.get("kind", "")) in _KIND_OF for _, cells in entries)
    if not insist and (2 * known <= len(entries) or len(entries) > MAX_ENTRIES):
        return None
    if not 0 < len(entries) <= MAX_ENTRIES:
        raise InputError(f"{table.label} must describe 1 to {MAX_ENTRIES:,} columns, one a row.")
    if next(tables, None):
        raise InputError(f"{table.label} is a data dictionary. Give it alone, as one file.")
    return [_declared(where, cells, options) for where, cells in entries]


def _entries(table: RawTable, places: Mapping[str, int]) -> list[Entry]:
    """The rows that are not empty. It stops soon after `MAX_ENTRIES`."""
    entries: list[Entry] = []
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
    return cell.lower() not in _NOTHING if heading in ("min", "max", "categories") else bool(cell)


def _texts(column: pl.Series) -> list[str]:
    return [_text(value) for value in column.to_list()]


def _text(value: object) -> str:
    if isinstance(value, list):
        return "|".join(map(_text, value))
    if isinstance(value, float):
        return "" if math.isnan(value) else number_text(value)
    return "" if value is None else str(value).strip()


def _declared(where: str, cells: Mapping[str, str], options: ReadOptions) -> Profile:
    if not (name := cells.get("name")):
        raise InputError(f"{where}: the column has no name. Name it, or remove the row.")
    kind = _KIND_OF.get(name_key(cells.get("kind", "")))
    if kind is None:
        raise InputError(
            f"{where}: the kind of {quoted(name)} is {quoted(cells.get('kind', ''))}. Use one of "
            f"{listed([*_KINDS])}."
        )
    categories = _items(cells.get("categories", ""))
    if categories and kind in ("text", "number", "category"):
        _check_categories(f"{where}: the values of {quoted(name)}", categories, kind == "number")
        kind = "category"  # such as a ward stored as text, or a stage coded 1 to 4
    if kind in _LEFT_OUT:
        return Profile(name, left_out=_LEFT_OUT[kind], declared={})
    settings: dict[str, object] = {} if kind in ("number", "category") else {"kind": kind}
    for key in ("min", "max"):
        if key in cells and kind in ("number", "date"):
            read = _date(cells[key]) if kind == "date" else _number(cells[key], options.decimal)
            if read is None:
                example = "2020-01-31" if kind == "date" else "1000 or 0.5, with no other marks"
                raise InputError(
                    f"{where}: the {key} of {quoted(name)} is {quoted(cells[key])}, which is not "
                    f"plainly a {kind}. Write it as {example}."
                )
            settings[key] = read
    if kind == "category":
        settings["categories"] = categories
    settings |= {key: _items(cells[key]) for key in ("aliases", "missing_values") if key in cells}
    settings |= {key: cells[key] for key in ("other", "transform") if key in cells}
    try:
        column = parse_column(name, settings)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    about = "; ".join(cells[key] for key in ("description", "unit") if key in cells)
    return Profile(name, column.kind, declared=settings, description=about)


def _check_categories(what: str, categories: list[str], are_numbers: bool) -> None:
    """Refuse a description of values: no table holds it, and terms cannot change later."""
    for value in categories:
        if _CODE_AND_MEANING.match(value):
            raise InputError(
                f"{what} include {quoted(value)}. List only what the tables hold: the codes, or "
                "their meanings. A code for a gap goes under the heading missing_values."
            )
        if are_numbers and not _NUMBER.fullmatch(value):
            raise InputError(
                f"{what} include {quoted(value)}, which is not a number. Put a range under the "
                "headings min and max."
            )


def _number(text: str, decimal: str | None) -> float | None:
    """None unless the text can mean only one number."""
    if not _NUMBER.fullmatch(text):
        return None
    if _MAY_BE_THOUSANDS.fullmatch(text) and not (decimal and decimal in text):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _date(text: str) -> object:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment if any(moment.timetuple()[3:6]) else moment.date()
    return None


def _items(cell: str) -> list[str]:
    """A list in one cell. The first of these separators that it holds is the one that counts."""
    separator = next((mark for mark in "|\n;," if mark in cell), "|")
    return [item.strip() for item in cell.split(separator) if item.strip()]
