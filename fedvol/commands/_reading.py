"""The options with which a site says how its files are to be read."""

import csv
import functools
from collections.abc import Callable
from typing import Any

import click

from fedvol_client.reading import ReadOptions

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

_OPTIONS = (
    click.option("--names", metavar="A,B,...", help="Column names for a file with no header."),
    click.option(
        "--rename",
        multiple=True,
        metavar="OLD=NEW",
        help="Read the file's column OLD as the terms' column NEW. May be repeated.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or number."),
    click.option("--array", metavar="NAME", help="The array of an .npz archive."),
    click.option("--separator", metavar="CHAR", help="What separates values, such as ';' or tab."),
    click.option("--encoding", metavar="NAME", help="A text file's encoding, such as cp1250."),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 03/04/2021."),
    click.option(
        "--percent",
        type=click.Choice(["number", "fraction"]),
        help="Whether 12% is 12 (the default) or 0.12.",
    ),
    click.option(
        "--model-folder",
        type=click.Path(exists=True, file_okay=False),
        help="A local copy of the terms' text encoder, used instead of a download.",
    ),
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command's function, which gets them as `reading: ReadOptions`."""

    @functools.wraps(command)
    def with_reading(*args: Any, **given: Any) -> Any:
        names, separator = given.pop("names"), given.pop("separator")
        reading = ReadOptions(
            names=_names(names) if names else (),
            rename=_renames(given.pop("rename")),
            separator=_SEPARATORS.get(separator, separator),
            decimal=given.pop("decimal"),
            **{
                key: given.pop(key)
                for key in ("sheet", "array", "encoding", "date_order", "percent", "model_folder")
            },
        )
        return command(*args, reading=reading, **given)

    decorated: Callable[..., Any] = with_reading
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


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
