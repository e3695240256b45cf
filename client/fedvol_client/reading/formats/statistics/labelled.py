"""A statistics file's labelled codes, such as 1 for Male: which of the two a column is read by."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.raw import RawTable
from fedvol_client.reading.values.categories import codes_of
from fedvol_client.reading.values.numbers import look_numeric
from fedvol_client.reading.values.person import PersonColumn
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms.columns import Column, level_key

Labels = Mapping[Any, str]  # by code


def unlabelled(
    values: list[Any], labels: Labels, name: str, table: RawTable, wanted: Wanted
) -> list[Any]:
    """A column's codes, or else their labels. The terms' missing_values may name either."""
    owner = wanted.owner(name)
    column = None if owner is None else wanted.columns[owner]
    if not labels or isinstance(column, PersonColumn):  # two people may share a label
        return values
    gaps = {_key(value) for value in column.missing_values} if column else set()
    answers = {code: text for code, text in labels.items() if not gaps & {_key(code), _key(text)}}
    if wanted.is_among(name, wanted.options.labels):
        by_label = True
    elif wanted.is_among(name, wanted.options.codes):
        by_label = False
    elif column is None:
        by_label = all(value is None or value in labels for value in values)
    else:
        by_label = _takes_labels(column, answers, name, table.label)
    # With the label 5 on the code 1, and 50 on the code 5, a missing 5 means the one that is read.
    read = {code: text if by_label else code for code, text in labels.items()}
    others = gaps - set(map(_key, read.values()))
    for code, text in labels.items():
        if _key(read[code]) in gaps or others & {_key(code), _key(text)}:
            read[code] = None
    if by_label:
        table.report.note(f"The codes in {quoted(name)} are read as their labels.")
    elif column and column.kind in ("number", "date"):
        table.labels[column.name] = {c: t for c, t in answers.items() if not isinstance(c, str)}
        is_stated = wanted.is_among(name, wanted.options.codes)
        if not (is_stated or (answers.keys() - {0, 1}).isdisjoint(values)):
            table.report.assume(
                f"the column {quoted(name)} is read as numbers, though the file labels them "
                f'{listed(_meanings(answers), 20)}. If a code means "not known", list it in the '
                f"column's missing_values in the terms. Pass --codes {quoted(name)} to confirm."
            )
    return [read.get(value, value) for value in values]


def _takes_labels(column: Column, labels: Labels, name: str, source: str) -> bool:
    """Told by the terms and the file's list of labels, and so by no row. Asks if both fit."""
    differing = {code: text for code, text in labels.items() if _key(code) != _key(text)}
    if column.kind == "number":
        texts = pl.Series(list(differing.values()), dtype=pl.String).str.strip_chars()
        by_label = by_code = int(look_numeric(texts).sum())
    elif column.has_levels:
        declared = codes_of(column).keys() - {level_key(column.other or "")}
        by_label = sum(_key(text) in declared for text in differing.values())
        by_code = sum(_key(code) in declared for code in differing)
    else:
        return column.kind == "text"
    if column.kind == "boolean":  # Yes means yes, whatever its code
        return by_label > 0
    if by_label == by_code > 0:
        raise InputError(
            f"In {source}, the column {quoted(name)} has labelled codes, "
            f"{listed(_meanings(differing))}, and either could be its values. Pass --labels "
            f"{quoted(name)} or --codes {quoted(name)}."
        )
    return column.kind == "category" and by_label >= by_code


def _key(value: object) -> str:
    return level_key(str(value))


def _meanings(labels: Labels) -> Sequence[str]:
    return [f"{_key(code)} = {text}" for code, text in labels.items()]
