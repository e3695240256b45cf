"""The options with which a site says how it reaches the coordinator."""

from pathlib import Path

import click

from fedvol.commands._help import option_under
from fedvol.commands._options import FILE, bundle
from fedvol_client.transport.link import Route

_option = option_under("Network")
proxy_option = _option(
    "--proxy",
    metavar="URL",
    help="An HTTP proxy, as http://HOST:PORT, or `none`. Default: $HTTPS_PROXY.",
)
ca_option = _option(
    "--ca",
    type=FILE,
    envvar="FEDVOL_CA",
    help="Also trust this CA, such as a TLS-inspecting firewall's. Default: $FEDVOL_CA.",
)
exchange_option = _option(
    "--exchange",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Open no connection: messages go to this folder, and `fedvol relay` brings the replies.",
)
network_options = bundle("route", Route, proxy_option, ca_option)
