from pathlib import Path

import click

from fedvol.commands._network import network_options
from fedvol.commands._options import FILE, provider_state
from fedvol.render.terminal import TerminalUser
from fedvol_client.session.invitation import read_invitation
from fedvol_client.session.state import State, default_root
from fedvol_client.transport.calls import Calls
from fedvol_client.transport.link import GrpcLink, Route
from fedvol_core.errors import InputError, quoted
from fedvol_core.notes import Note


@click.command("leave")
@click.argument("invite", type=FILE)
@provider_state
@click.option("--yes", is_flag=True, help="Leave without being asked.")
@network_options
def command(invite: Path, state: Path | None, yes: bool, route: Route) -> None:
    """Leave a study, and have your submissions erased.

    You get no share of a study that is still running. A result already made stands.
    """
    invitation = read_invitation(invite)
    folder, study = State(state or default_root(), invitation), quoted(invitation.terms.name)
    if not folder.has("state.json"):
        raise InputError(
            f"{folder.root} has not joined {study}. Pass the --state folder that joined it. If you "
            "never did, the coordinator has nothing of yours, and the operator can remove you."
        )
    with TerminalUser(yes) as user, GrpcLink(invitation.coordinator, route) as link:
        user.confirm(f"Leave {study} for good?")
        with folder.locked():
            folder.write("messages/leave.bin", b"")
            folder.log("leave", "messages/leave.bin", b"")
            Calls(
                link,
                folder.record.credential,
                lambda fault: user.status(Note("retrying", {"fault": fault})),
            ).leave()
        user.tell(f"Left {study}. The coordinator reports your submissions erased.")
