"""The options with which a site says how it reaches the coordinator."""

from pathlib import Path

import click

from fedvol.commands._options import FILE, bundle
from fedvol_client.transport.link import Route

proxy_option = click.option(
    "--proxy",
    metavar="URL",
    help="An HTTP proxy, as http://HOST:PORT, or `none`. Default: $HTTPS_PROXY.",
)
ca_option = click.option(
    "--ca",
    type=FILE,
    envvar="FEDVOL_CA",
    help="Also trust this CA, such as a TLS-inspecting firewall's. Default: $FEDVOL_CA.",
)
exchange_option = click.option(
    "--exchange",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Open no connection: messages go to this folder, and `fedvol relay` brings the replies.",
)
network_options = bundle("route", Route, proxy_option, ca_option)
