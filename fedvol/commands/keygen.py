from pathlib import Path

import click

from fedvol.commands._options import FILE
from fedvol.render.terminal import say
from fedvol_client.session.provider_key import write_provider_key


@click.command("keygen")
@click.argument("file", type=FILE, default="provider.key")
def command(file: Path) -> None:
    """Make a key for providers to share among themselves.

    It is for trusted studies. With it, a coordinator that forges the roster still cannot test
    guesses of rows.
    """
    write_provider_key(file)
    say(
        f"Wrote {file}. Give it to every provider, by a way that the operator cannot read. Each "
        f"passes it to `fedvol join` as --provider-key {file.name}."
    )
