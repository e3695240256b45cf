from pathlib import Path

import click

from fedvol.api.checking import write_salt
from fedvol.commands._options import FILE, provider_state
from fedvol_core.errors import printable


@click.command("salt")
@click.argument("invite", type=FILE)
@click.argument("file", type=FILE, metavar="NEW_FILE")
@provider_state
def command(invite: Path, file: Path, state: Path | None) -> None:
    """Write the salt that proves your delivered rows to be those valued.

    In a private study your client commits to its rows. With this file, `fedvol verify --salt` can
    check a delivery against that commitment.
    """
    write_salt(invite, file, state=state)
    click.echo(
        f"Wrote {printable(str(file))}. Hand it over only with the rows: whoever has it can test "
        "guesses of your table."
    )
