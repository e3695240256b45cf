"""The options with which a site says how it reaches the coordinator."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fedvol.commands._options import FILE
from fedvol_client.transport.link import Route

_proxy = click.option(
    "--proxy",
    metavar="URL",
    help="An HTTP proxy, as http://HOST:PORT, or `none`. Default: $HTTPS_PROXY.",
)
_ca = click.option(
    "--ca",
    type=FILE,
    envvar="FEDVOL_CA",
    help="Also trust this CA, such as a TLS-inspecting firewall's. Default: $FEDVOL_CA.",
)
exchange_option = click.option(
    "--exchange",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Open no connection: messages go to this folder, and `fedvol relay` brings the answers.",
)


def network_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command's function, which gets them as `route: Route`."""

    @functools.wraps(command)
    def with_route(*args: Any, proxy: str | None, ca: Path | None, **given: Any) -> Any:
        return command(*args, route=Route(proxy, ca), **given)

    return _proxy(_ca(with_route))
