"""Drafted terms, written as commented TOML."""

import dataclasses
import textwrap
from typing import Any, cast

import tomlkit
from tomlkit.items import Array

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
    parts = [_comment(_OPENING), _settings(draft, spaced=True), _comment(_ON_COLUMNS)]
    if not draft.from_dictionary and any("categories" in c.values for c in draft.columns.values()):
        parts.append(_comment(_ON_CATEGORIES))
    for name, column in draft.columns.items():
        if column.values:
            parts.append(tomlkit.dumps({"column": {name: {}}}) + _settings(column, spaced=False))
    return visible("\n".join(parts))


def _settings(draft: Draft, spaced: bool) -> str:
    text = ""
    for key, value in draft.values.items():
        if why := draft.comments.get(key):
            text += "\n" * spaced + _comment(why)
        line = tomlkit.dumps({key: value})
        if key in draft.examples:
            line = f"# {line}"
        elif isinstance(value, list) and len(line.strip()) > _WIDTH:
            line = tomlkit.dumps({key: cast(Array, tomlkit.item(value)).multiline(True)})
        text += line
    return text


def _comment(text: str) -> str:
    lines = (line for part in text.split("\n") for line in textwrap.wrap(part, _WIDTH - len("# ")))
    return "".join(f"# {line}\n" for line in lines)
