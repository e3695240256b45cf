import json
from pathlib import Path

import click

from fedvol.commands._help import HeadedCommand
from fedvol.commands._options import FILE, json_option
from fedvol.commands._providers import named_files
from fedvol.commands._reading import reading_options
from fedvol.receipts.checking import verify_receipt
from fedvol.render.terminal import say, working
from fedvol_client.reading import ReadOptions

_STYLES = {
    "confirmed": "green",
    "inconclusive": "yellow",
    "suspicions": "yellow",
    "mismatches": "red",
}


@click.command("verify", cls=HeadedCommand)
@click.argument("receipt", type=FILE)
@click.argument("files", nargs=-1, metavar="[NAME=FILE]...")
@click.option(
    "--salt",
    "salts",
    type=FILE,
    multiple=True,
    help="In a private study, the file of salt that came with a delivery. Repeat it for each.",
)
@click.option(
    "--invite", type=FILE, help="An invitation to the study: it says who must have signed."
)
@json_option
@reading_options
def command(
    receipt: Path,
    files: tuple[str, ...],
    salts: tuple[Path, ...],
    invite: Path | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Check a receipt, and delivered rows against it.

    Works offline and needs no study secret. Exits with status 1 on a mismatch.
    """
    with working("Verifying") as user:
        found = verify_receipt(receipt, named_files(files), salts, invite, reading, user.status)
    if as_json:
        click.echo(json.dumps(found.to_dict(), indent=2))
    else:
        for kind, line in found._lines():
            say(line, style=_STYLES.get(kind))
    if not found.verified:
        raise click.exceptions.Exit(1)
