"""The options with which an operator's command finds its coordinator."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fedvol.api.operator import Operator
from fedvol.commands._help import Command, HeadedCommand, option_under
from fedvol.commands._network import ca_option, proxy_option
from fedvol.commands._options import FOLDER, bundle

Connect = Callable[[], Operator]

_state = click.option("--state", type=FOLDER, metavar="DIR", help="The coordinator's state folder.")
_credential = option_under("Network")(
    "--credential",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="On another machine, instead of --state: a file that `fedvol study credential` wrote.",
)


def _named(
    state: Path | None, credential: Path | None, proxy: str | None, ca: Path | None
) -> Connect | None:
    if state and credential:
        raise click.UsageError("--state and --credential both name a coordinator.")
    place = state or credential
    return functools.partial(Operator, place, proxy=proxy, ca=ca) if place else None


@functools.wraps(_named)
def _required(**given: Any) -> Connect:
    if connect := _named(**given):
        return connect
    raise click.UsageError("Missing option '--state' (or, on another machine, '--credential').")


# A command gets them as `connect`.
operator_options = bundle("connect", _required, _state, _credential, proxy_option, ca_option)
optional_operator = bundle("connect", _named, _state, _credential, proxy_option, ca_option)


def study_command(function: Command) -> click.Command:
    """A command about one study, whose function takes `name` and `connect`."""
    return click.command(cls=HeadedCommand)(click.argument("name")(operator_options(function)))
