import json
from pathlib import Path

import click

from fedvol.commands._options import FOLDER, coordinator_state, json_option
from fedvol.render.terminal import working
from fedvol_core.errors import printable
from fedvol_server.storage.backup import back_up


@click.command("backup")
@click.argument("target", type=FOLDER, metavar="NEW_DIR")
@coordinator_state
@json_option
def command(target: Path, state: Path, as_json: bool) -> None:
    """Copy a coordinator's state folder, even while it runs.

    The copy is a state folder itself: to restore it, start `fedvol serve --state` on a copy of it.
    """
    with working("Copying the state folder"):
        studies = back_up(state, target)
    if as_json:
        click.echo(json.dumps({"backup": str(target), "studies": studies}))
        return
    count = "1 study" if studies == 1 else f"{studies:,} studies"
    click.echo(f"Backed up {count} to {printable(str(target))}.")
    click.echo("Keep it private: it holds the coordinator's keys and the providers' submissions.")
