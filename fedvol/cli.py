"""The `fedvol` command: gathers the subcommands; turns errors into messages and exit statuses."""

import gc
import io
import os
import sys

import click

from fedvol.commands._group import LazyGroup
from fedvol_core.errors import FedvolError, InputError, printable
from fedvol_io.scratch import remove_abandoned

COMMANDS = {
    "On one machine": {
        "demo": ("demo:command", "Run three studies on made-up tables."),
        "simulate": ("simulate:command", "Value tables on this machine, as a federation would."),
        "compare": ("compare:command", "Set fedvol's shares beside the paper's baselines."),
    },
    "For providers": {
        "check": ("check:command", "See how your table is read, and whether it meets the terms."),
        "join": ("join:command", "Take part in a study with your table."),
        "audit": (
            "audit:command",
            "Print this provider's consents, its messages and the privacy that it has spent.",
        ),
        "leave": ("leave:command", "Leave a study, and have your submissions erased."),
        "salt": (
            "salt:command",
            "Write the salt that proves your delivered rows to be those valued.",
        ),
        "doctor": ("doctor:command", "Find out why this machine cannot reach a coordinator."),
        "relay": ("relay:command", "Deliver the messages of a provider that has no network."),
        "keygen": ("keygen:command", "Make a key for providers to share among themselves."),
    },
    "For operators": {
        "serve": ("serve:command", "Run a coordinator."),
        "study": ("study:command", "Create and manage the studies of a running coordinator."),
        "console": ("console:command", "Run studies from a browser."),
        "backup": ("backup:command", "Copy a coordinator's state folder, even while it runs."),
    },
    "For those who pay": {
        "choose": ("choose:command", "Show what each seller adds, and which set to buy."),
        "verify": ("verify:command", "Check a receipt, and delivered rows against it."),
    },
}


@click.group(
    cls=LazyGroup,
    headings=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="fedvol")
def cli() -> None:
    """Value several organisations' tables without pooling them.

    New here? Try `fedvol demo`.
    """
    if not gc.isenabled():  # the subcommand is loaded by now
        gc.freeze()
        gc.enable()


def main() -> None:
    # gRPC's own log lines repeat, less clearly, what our messages say.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # A name that the terminal's encoding lacks is spelled out, as it is on standard error.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.argv[1:2] == ["simulate"]:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # it uses no more, and idle ones spin
        # A short run gains little from huge pages, and a virtual machine can be slow to find them.
        os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    gc.disable()  # looking for cycles among the libraries' objects adds a sixth to loading them
    remove_abandoned()  # the copies of rows that a killed run left
    try:
        cli(prog_name="fedvol")
    except FedvolError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}.", 1)
    finally:
        gc.freeze()  # or Python ends by searching every library's objects for cycles


def _fail(message: str, status: int) -> None:
    click.echo("Error: " + "\n".join(map(printable, message.splitlines())), err=True)
    sys.exit(status)
