"""The options with which an operator's command finds its coordinator."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fedvol.api.operator import Operator
from fedvol.commands._network import network_options
from fedvol.commands._options import FOLDER
from fedvol_client.transport.link import Route

Connect = Callable[[], Operator]

_state = click.option("--state", type=FOLDER, metavar="DIR", help="The coordinator's state folder.")
_credential = click.option(
    "--credential",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="On another machine, instead of --state: a file that `fedvol study credential` wrote.",
)


def operator_options(required: bool = True) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Add the options to a command's function, which gets them as `connect: Connect`.

    If they are not `required` and are not given, `connect` is None.
    """

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_operator(
            *args: Any, state: Path | None, credential: Path | None, route: Route, **given: Any
        ) -> Any:
            if state and credential:
                raise click.UsageError("--state and --credential both name a coordinator.")
            place = state or credential
            if required and not place:
                raise click.UsageError(
                    "Missing option '--state' (or, on another machine, '--credential')."
                )
            connect = place and functools.partial(Operator, place, proxy=route.proxy, ca=route.ca)
            return command(*args, connect=connect, **given)

        return _state(_credential(network_options(with_operator)))

    return decorate
