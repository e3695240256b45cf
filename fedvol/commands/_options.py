"""Options that several commands share."""

import functools
import inspect
from pathlib import Path
from typing import Any

import click

from fedvol.commands._help import Command, Decorator, option_under

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output."
)
coordinator_state = click.option(
    "--state", type=FOLDER, required=True, metavar="DIR", help="The coordinator's state folder."
)
provider_state = click.option(
    "--state",
    type=FOLDER,
    metavar="DIR",
    help="Where keys and sent messages are kept. Default: $FEDVOL_STATE, or your app folder.",
)


def bundle(name: str, make: Command, *options: Decorator) -> Decorator:
    """Options that reach a command's function as one argument, which `make` builds from them."""
    keys = inspect.signature(make).parameters.keys()

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(**given: Any) -> Any:
            return command(
                **{name: make(**{key: given.pop(key) for key in keys & given.keys()})}, **given
            )

        decorated: Command = bundled
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def comma_list(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    """The callback of an option such as --columns A,B."""
    return None if text is None else [name.strip() for name in text.split(",")]


study_option = click.option(
    "--study", type=FILE, help="A file of terms. Its providers are ignored."
)
columns_option = click.option(
    "--columns",
    metavar="A,B",
    callback=comma_list,
    help="The columns to value. Default: common numeric ones.",
)
finer_option = option_under("Finer terms")
target_kind_option = finer_option(
    "--target-kind",
    type=click.Choice(["category", "number"]),
    help="Whether a target of a few whole numbers is classes or a quantity.",
)
omega_option = finer_option(
    "--omega",
    type=float,
    metavar="W",
    help="Rows within about W deviations count once. Default: 0.1.",
)
