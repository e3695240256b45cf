"""What terms leave unsaid and a table puts in doubt: whose rows they are, and what a target is.

These checks run before consent. They refuse a table or pass it, and never change how it is read.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import polars as pl

from fedvol_client.reading.matching import ID_WORD, Wanted, name_key
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.raw import RawTable
from fedvol_client.reading.report import MOST_CLASSES, ReadReport
from fedvol_client.reading.sources import Source, open_tables
from fedvol_client.reading.values.identifiers import (
    are_people,
    are_serial_numbers,
    are_whole,
    is_one_persons,
    is_site_name,
    names_a_person,
)
from fedvol_client.reading.values.kinds import plain_numbers, sample
from fedvol_client.reading.values.person import spelt_alike
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms import Terms

_MOST_ROWS = 5_000_000  # of an identifier, searched for repeats
_ROWS_AT_A_TIME = 1 << 18
_YES_AND_NO = ({0, 1}, {1, 2}, {-1, 1})  # as a quantity or as classes, they give the same fit


def check_doubts(
    sources: Sequence[Source], terms: Terms, options: ReadOptions, report: ReadReport, label: str
) -> None:
    """Both checks, for one site's table, of which `report` tells."""
    check_target(terms, [report])
    wanted = Wanted(options, terms.read_columns, terms.names)
    if not terms.person and (column := repeating_identifier(sources, wanted, label)):
        raise InputError(
            f"The column {quoted(column)} looks like an identifier, and some of its values repeat. "
            "The terms name no person column, so someone with several rows would count several "
            "times, and be less protected. Keep one row for each person, or ask the operator for "
            f"terms with person = {quoted(column)}. If the column does not identify people, pass "
            f"--not-person {quoted(column)}."
        )


def check_target(terms: Terms, reports: Iterable[ReadReport]) -> None:
    """Refuse a target that may be classes or a quantity, over all the tables reported on."""
    values = {value for report in reports for value in report.targets}
    if terms.target_is_unsettled and may_be_classes(values):
        name, classes = quoted(terms.target_name), sorted(map(int, values))
        raise InputError(
            f"The target {name} holds a few whole numbers, which may be classes or a quantity, and "
            f"the shares depend on which. The terms must say: under [column.{name}], either "
            f'categories = {classes} for classes, or kind = "number" for a quantity. '
            "`fedvol simulate` also takes --target-kind category or --target-kind number, and in "
            "Python target_kind."
        )


def may_be_classes(values: Collection[float]) -> bool:
    """Whether a target with these different values is ambiguous."""
    is_few = 2 <= len(values) <= MOST_CLASSES and set(values) not in _YES_AND_NO
    return is_few and are_whole(np.array([*values], dtype=np.float64))


def repeating_identifier(sources: Sequence[Source], wanted: Wanted, label: str) -> str | None:
    """A column that seems to say whose row it is, and that names someone twice in the sources."""
    hashes: dict[str, list[pl.Series]] = defaultdict(list)
    names: dict[str, str] = {}
    for table in open_tables(sources, wanted, label, []):
        for at in _likely_identifiers(table, wanted, hashes):
            name = wanted.spelling(table.names[at])
            names.setdefault(name_key(name), name)
            parts = hashes[name_key(name)]
            rows = sum(map(len, parts))
            for chunk in table.chunks([at], _ROWS_AT_A_TIME) if rows < _MOST_ROWS else ():
                parts.append(spelt_alike(chunk.columns[0]).drop_nulls().hash())
                if (rows := rows + len(chunk.places)) >= _MOST_ROWS:
                    break
    for key, parts in hashes.items():
        fewest = 1 if is_one_persons(names[key]) else 3  # or it may be a trial's number, or a flag
        if parts and fewest <= (values := pl.concat(parts)).n_unique() < len(values):
            return names[key]
    return None


def _likely_identifiers(table: RawTable, wanted: Wanted, known: Collection[str]) -> list[int]:
    """Their positions. A column that the terms value is one only by its name."""
    cleared = {name_key(name) for name in wanted.options.not_person}
    asked = {}
    for at, own in enumerate(table.names[table.unnamed :], start=table.unnamed):
        name = wanted.spelling(own)
        if not name or cleared & {name_key(name), name_key(own)} or is_site_name(name):
            continue
        if wanted.owner(own) is None or names_a_person(name):
            asked[at] = name
    return [
        at
        for (at, name), values in zip(asked.items(), sample(table, [*asked]), strict=True)
        if not (values.dtype.is_nested() or values.dtype.is_temporal() or values.dtype == pl.Object)
        and (name_key(name) in known or _seems_personal(name, values))
    ]


def _seems_personal(name: str, values: pl.Series) -> bool:
    if names_a_person(name):
        return True
    # A name alone may be a product's, but a person's has two words.
    is_name = name_key(name) == "name" and values.dtype == pl.String
    if is_one_persons(name) or (is_name and values.str.contains(r"^$|\S[ ,]+\S").all()):
        return values.drop_nulls().n_unique() < 0.75 * values.count()  # some share a name
    if values.dtype == pl.String and are_people(name, values):
        return values.n_unique() < len(values) / 10  # so many do not share a name
    if ID_WORD.search(name):  # one with few values is a product's or a doctor's
        return values.n_unique() >= max(20, len(values) / 20)
    numbers = plain_numbers(values) if values.dtype != pl.Binary else np.empty(0)
    # Numbers that count the rows start again in each file, so only a repeat within one tells.
    repeats = len(np.unique(numbers)) < 0.9 * len(numbers)
    return repeats and are_whole(numbers) and are_serial_numbers(name, numbers)
