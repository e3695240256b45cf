"""The options with which a site says how its files are to be read."""

import csv
import functools
from pathlib import Path
from typing import Any

import click

from fedvol.commands._help import READING, option_under
from fedvol.commands._options import bundle
from fedvol_client.reading import ReadOptions
from fedvol_client.reading.formats.databases import is_url, refuse_password

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

_option = option_under(READING)
_OPTIONS = (
    _option("--names", metavar="A,B,...", help="Column names for a file with no header."),
    _option(
        "--rename",
        multiple=True,
        metavar="OLD=NEW",
        help="Read the file's column OLD as the terms' column NEW. May be repeated.",
    ),
    _option(
        "--not-person",
        multiple=True,
        metavar="COLUMN",
        help="This column repeats, but does not identify people. May be repeated.",
    ),
    _option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or number."),
    _option("--array", metavar="NAME", help="The array of an .npz archive."),
    _option("--separator", metavar="CHAR", help="What separates values, such as ';' or tab."),
    _option("--encoding", metavar="NAME", help="A text file's encoding, such as cp1250."),
    _option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark."),
    _option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 03/04/2021."),
    _option(
        "--percent",
        type=click.Choice(["number", "fraction"]),
        help="Whether 12% is 12 (the default) or 0.12.",
    ),
    _option(
        "--date-numbers",
        type=click.Choice(["unix", "unix-ms", "julian", "excel"]),
        help="What a number in a column of dates counts.",
    ),
    _option("--drop-flags", is_flag=True, help="Read 13.2 p, as Eurostat writes it, as 13.2."),
    *(
        _option(name, multiple=True, metavar=metavar, help=f"{text}. May be repeated.")
        for name, metavar, text in (
            ("--missing-values", "COLUMN=A,B", 'Values that mean "not known"'),
            ("--real-values", "COLUMN=A,B", "Values that only look like codes for that"),
            ("--labels", "COLUMN", "Read a statistics file's column by its value labels"),
            ("--codes", "COLUMN", "Read such a column by its codes"),
        )
    ),
    _option("--skip-top", type=int, metavar="N", help="Skip N lines above the header."),
    _option("--header-rows", type=int, metavar="N", help="The header takes N rows."),
    _option("--skip-bottom", type=int, metavar="N", help="Skip the last N rows, and no more."),
    _option(
        "--row-names/--no-row-names",
        default=None,
        help="Whether rows start with a name that the header lacks, as R writes them.",
    ),
    _option(
        "--short-rows/--no-short-rows",
        default=None,
        help="Whether rows may leave off empty values at their end.",
    ),
    _option("--hidden-rows", type=click.Choice(["read", "skip"]), help="A sheet's hidden rows."),
    _option("--table", metavar="NAME", help="The table or view of a database."),
    _option("--query", metavar="SQL", help="A query of a database, instead of a table."),
    _option(
        "--password-file",
        type=click.Path(exists=True, dir_okay=False),
        help="A file with the database's password, instead of FEDVOL_DB_PASSWORD.",
    ),
    _option(
        "--model-folder",
        type=click.Path(exists=True, file_okay=False),
        help="A local copy of the terms' text encoder, used instead of a download.",
    ),
)


@functools.wraps(ReadOptions, updated=())
def _reading(**own: Any) -> ReadOptions:
    own["names"] = _names(own["names"]) if own["names"] else ()
    own["rename"] = _renames(own["rename"])
    for key in ("missing_values", "real_values"):
        own[key] = _values(own[key], f"--{key.replace('_', '-')}")
    own["separator"] = _SEPARATORS.get(own["separator"], own["separator"])
    return ReadOptions(**own)


reading_options = bundle("reading", _reading, *_OPTIONS)


def source_of(argument: str) -> Path | str:
    """A path, or a database's URL as it was typed: a Path would drop one of its slashes."""
    if is_url(argument):
        refuse_password(argument)
        return argument
    return Path(argument)


class _Source(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "file"

    def convert(self, value: Any, param: object, ctx: object) -> Path | str:
        return source_of(str(value))


SOURCE = _Source()  # the type of an argument that names a table


def _names(text: str) -> tuple[str, ...]:
    row = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return tuple(name.strip() for name in row)


def _renames(pairs: tuple[str, ...]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for pair in pairs:
        old, _, new = (part.strip() for part in pair.rpartition("="))
        if not old or not new:
            raise click.BadParameter(f"{pair!r} is not of the form OLD=NEW.", param_hint="--rename")
        if renames.setdefault(old, new) != new:
            raise click.BadParameter(f"{old!r} is renamed twice.", param_hint="--rename")
    return renames


def _values(pairs: tuple[str, ...], option: str) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for pair in pairs:
        column, _, listed = (part.strip() for part in pair.rpartition("="))
        if not column or not listed:
            raise click.BadParameter(f"{pair!r} is not of the form COLUMN=7,9.", param_hint=option)
        values.setdefault(column, []).extend(_names(listed))
    return values
