import importlib.util
import signal
from contextlib import closing, suppress
from pathlib import Path

import click

from fedvol.commands._help import HeadedCommand
from fedvol.commands._operator import Connect, operator_options
from fedvol.commands._options import FILE
from fedvol.render.terminal import say
from fedvol_core.errors import FedvolError


@click.command("console", cls=HeadedCommand)
@operator_options
@click.option(
    "--listen",
    default="127.0.0.1:7434",
    show_default=True,
    metavar="HOST:PORT",
    help="Where to listen, in plain HTTP.",
)
@click.option("--url", help="The address that browsers use, such as that of a proxy with TLS.")
@click.option(
    "--key-file", type=FILE, help="Keep the log-in key here, so that it outlasts a restart."
)
def command(connect: Connect, listen: str, url: str | None, key_file: Path | None) -> None:
    """Run studies from a browser.

    This prints a link to log in with. Whoever has it can do all that the operator can.
    """
    if not all(map(importlib.util.find_spec, ("flask_wtf", "waitress"))):
        raise FedvolError("The console needs the console extra: pip install 'fedvol[console]'.")
    from fedvol.console.server import ConsoleServer  # needs the extra

    connect().close()  # a wrong folder or file fails now, and not on every page
    server = ConsoleServer(connect, listen, url, key_file)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if server.is_exposed:
        say(
            "Warning: the console speaks plain HTTP, and other machines may reach it. Whoever can "
            "watch that network can take over a log-in. Put it behind a proxy with TLS.",
            stderr=True,
            style="yellow",
        )
    with closing(server), suppress(KeyboardInterrupt):
        say("Open this link to log in, and keep it private. Ctrl-C stops the console.", stderr=True)
        click.echo(server.link)
        server.run()
