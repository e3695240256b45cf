"""The commands that show how studies stand."""

import json
import sys
import time
from pathlib import Path

import click

from fedvol.api.operator import NoSuchName, Operator
from fedvol.commands._options import coordinator_state, json_option
from fedvol.render.status import details, outline, print_status, print_studies
from fedvol.render.terminal import say
from fedvol_client.transport.link import Unreachable
from fedvol_core.errors import InputError
from fedvol_protos.documents_pb2 import PHASE_DONE

WATCH_SECONDS = 1.0


@click.command("list")
@coordinator_state
@json_option
def list_studies(state: Path, as_json: bool) -> None:
    """List the studies."""
    with Operator(state) as operator:
        studies = operator.studies()
    if as_json:
        click.echo(json.dumps([outline(study) for study in studies], indent=2))
    else:
        print_studies(studies)


@click.command()
@click.argument("name")
@coordinator_state
@click.option("--watch", is_flag=True, help="Show each change until the study ends.")
@json_option
def status(name: str, state: Path, watch: bool, as_json: bool) -> None:
    """Show who is at which round.

    With --watch, the exit status is 0 if the study ends with a result, and --json prints one line
    for each change.
    """
    if watch:
        return _watch(name, state, as_json)
    with Operator(state) as operator:
        study = operator.status(name)
    if as_json:
        click.echo(json.dumps(details(study), indent=2))
    else:
        print_status(study)


def _watch(name: str, state: Path, as_json: bool) -> None:
    shown, lost = None, False
    while True:
        try:
            # A coordinator that has restarted may be on another port.
            with Operator(state) as operator:
                operator.patience = 0 if shown else operator.patience
                study = operator.status(name)
        except (Unreachable, InputError) as error:  # during a restore, the folder is away
            if shown is None or isinstance(error, NoSuchName):
                raise
            if not lost:
                say(f"{error} Trying again.", stderr=True)
            lost = True
        else:
            study.progress = round(study.progress, 2)
            if as_json and study != shown:
                click.echo(json.dumps(details(study)))
            elif not as_json and (lost or study != shown):
                if sys.stdout.isatty():
                    click.clear()
                elif shown:
                    say("")
                print_status(study)
            if study.phase >= PHASE_DONE:
                sys.exit(0 if study.phase == PHASE_DONE else 1)
            shown, lost = study, False
        time.sleep(WATCH_SECONDS)
