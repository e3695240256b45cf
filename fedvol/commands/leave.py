from functools import partial
from pathlib import Path

import click

from fedvol.api.joining import leave_study, opened
from fedvol.commands._help import HeadedCommand
from fedvol.commands._network import exchange_option, network_options
from fedvol.commands._options import FILE, provider_state
from fedvol.render.terminal import TerminalUser
from fedvol_client.transport.link import Route
from fedvol_core.errors import quoted


@click.command("leave", cls=HeadedCommand)
@click.argument("invite", type=FILE)
@provider_state
@click.option("--yes", is_flag=True, help="Leave without being asked.")
@exchange_option
@network_options
def command(
    invite: Path, state: Path | None, yes: bool, exchange: Path | None, route: Route
) -> None:
    """Leave a study, and have your submissions erased.

    You get no share of a study that is still running. A result already made stands.
    """
    invitation, folder = opened(invite, state)
    study = quoted(invitation.terms.name)
    with TerminalUser(yes) as user:
        confirm = partial(user.confirm, f"Leave {study} for good?")
        leave_study(invitation, folder, user, route, confirm, exchange)
        if not exchange:
            user.tell(f"Left {study}. The coordinator reports your submissions erased.")
