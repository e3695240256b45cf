from pathlib import Path

import click

from fedvol.api.joining import relay_folder
from fedvol.commands._help import HeadedCommand
from fedvol.commands._network import network_options
from fedvol.render.terminal import TerminalUser
from fedvol_client.transport.link import Route


@click.command("relay", cls=HeadedCommand)
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--no-wait", is_flag=True, help="Deliver, and exit even if no reply is ready.")
@network_options
def command(folder: Path, no_wait: bool, route: Route) -> None:
    """Deliver the messages of a provider that has no network.

    DIR is the folder that `fedvol join --exchange` wrote. This waits for the coordinator's next
    reply and writes it there. It needs no invitation, no data and no state folder.
    """
    with TerminalUser(yes=True) as user:
        relay_folder(folder, user, route, wait=not no_wait)
