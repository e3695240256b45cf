"""Drafted terms, written as commented TOML."""

import dataclasses
import textwrap
from typing import Any, cast

import tomlkit
from tomlkit.items import Array, Table

from fedvol.api.drafting.settings import Draft, DraftOptions, draft_terms
from fedvol.api.study_file import visible
from fedvol_client.loaded import Data, options_of, sources_of
from fedvol_client.reading import ReadOptions
from fedvol_core.terms.fields import Fields

_WIDTH = 100

_OPENING = (
    "Terms for a fedvol study. Every party sees them, and they cannot change later. So first have "
    "each provider run `fedvol check FILE --study` with this file."
)
_ON_COLUMNS = (
    "Under [column.NAME], any column may have aliases and missing_values, and a number min, max "
    'and transform = "log". A value that is not among the categories counts as missing, or with '
    'other = "Other" as a class of its own.'
)
_ON_CATEGORIES = (
    "Only categories that are common in the sample are named, which favours the sample's owner. "
    "Add the others' own, or leave out a column that differs by site, such as a model or a ward."
)


def draft(source: Data, *, reading: ReadOptions | None = None, **options: Any) -> str:
    """Draft terms from a sample of rows or a data dictionary, as `fedvol study init` does.

    The keywords are that command's options, such as `name="pilot"`, `providers=["a", "b"]`,
    `for_payment=True` or `trust_coordinator=True`. Returns the text of a TOML file, with comments.
    """
    Fields(options, [one.name for one in dataclasses.fields(DraftOptions)], "the draft's options")
    asked = DraftOptions(**options)
    return write_terms(draft_terms(sources_of(source), options_of(reading), asked))


def write_terms(draft: Draft) -> str:
    """TOML that holds `draft.settings`, with the draft's comments and examples."""
    document = tomlkit.document()
    _add_comment(document, _OPENING)
    document.add(tomlkit.nl())
    _add_settings(document, draft, spaced=True)
    has_categories = any("categories" in column.values for column in draft.columns.values())
    for advice in (
        [_ON_COLUMNS, _ON_CATEGORIES]
        if has_categories and not draft.from_dictionary
        else [_ON_COLUMNS]
    ):
        document.add(tomlkit.nl())
        _add_comment(document, advice)
    columns = tomlkit.table(is_super_table=True)
    for name, column in draft.columns.items():
        if column.values:
            _add_settings(table := tomlkit.table(), column, spaced=False)
            columns[name] = table
    if columns:
        document["column"] = columns
    return visible(tomlkit.dumps(document))


def _add_settings(table: tomlkit.TOMLDocument | Table, draft: Draft, spaced: bool) -> None:
    for key, value in draft.values.items():
        if why := draft.comments.get(key):
            if spaced:
                table.add(tomlkit.nl())
            _add_comment(table, why)
        line = tomlkit.dumps({key: value}).strip()
        if key in draft.examples:
            table.add(tomlkit.comment(line))
        elif isinstance(value, list) and len(line) > _WIDTH:
            table[key] = cast(Array, tomlkit.item(value)).multiline(True)
        else:
            table[key] = value


def _add_comment(table: tomlkit.TOMLDocument | Table, text: str) -> None:
    for paragraph in text.split("\n"):
        for line in textwrap.wrap(paragraph, _WIDTH - len("# ")):
            table.add(tomlkit.comment(line))
