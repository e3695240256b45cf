"""One data frame that holds the rows of several providers."""

import os
from collections.abc import Mapping

import polars as pl

from fedvol_client.reading.matching import Wanted, name_key
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.sources import Source, open_tables
from fedvol_core.errors import InputError, listed, quoted

_ROWS_AT_A_TIME = 1 << 20


def split_by(
    frame: Source | Mapping[str, object], by: str, options: ReadOptions
) -> dict[str, Source]:
    """A frame for each value of the column `by`, without that column, in order of appearance."""
    if isinstance(frame, str | os.PathLike | Mapping | list | tuple):
        raise InputError(
            f"With by={quoted(by)}, give one data frame. Read a file into one first, or give each "
            "provider's table by name and leave out `by`."
        )
    table = next(open_tables([frame], Wanted(options), "The frame", []))
    found = [name for name in table.names if name_key(name) == name_key(str(by))]
    if len(found) != 1:
        raise InputError(
            f"The frame needs one column {quoted(by)} to name the providers. It has "
            f"{listed(table.names, 20)}."
        )
    if len(set(table.names)) < len(table.names):
        raise InputError("Two of the frame's columns have the same name. Rename one.")
    pieces = [
        pl.DataFrame(dict(zip(table.names, chunk.columns, strict=True)))
        for chunk in table.chunks(range(len(table.names)), _ROWS_AT_A_TIME)
    ]
    if not any(map(len, pieces)):
        raise InputError("The frame has no rows.")
    rows = pl.concat(pieces, how="vertical_relaxed")
    sites = rows[found[0]]
    if sites.dtype.is_float():
        sites = sites.fill_nan(None)
    if sites.dtype.is_nested() or sites.has_nulls():
        raise InputError(
            f"Some rows have no provider's name in {quoted(by)}. Fill them in, or drop those rows."
        )
    named = rows.with_columns(sites.cast(pl.String).str.strip_chars())
    parts = named.partition_by(found[0], as_dict=True, include_key=False)
    return {str(name): part for (name,), part in parts.items()}
