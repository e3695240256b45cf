"""The commands that show how studies stand."""

import dataclasses
import json
import sys
import time

import click

from fedvol.api.operator import NoSuchName
from fedvol.api.study_file import write_settings
from fedvol.commands._help import HeadedCommand
from fedvol.commands._operator import Connect, operator_options, study_command
from fedvol.commands._options import json_option
from fedvol.render.status import print_status, print_studies
from fedvol.render.terminal import say
from fedvol_client.transport.interface import Unreachable
from fedvol_core.errors import InputError

WATCH_SECONDS = 1.0


@click.command("list", cls=HeadedCommand)
@operator_options
@json_option
def list_studies(connect: Connect, as_json: bool) -> None:
    """List the studies."""
    with connect() as operator:
        studies = operator.studies()
    if as_json:
        click.echo(json.dumps([study.to_dict() for study in studies], indent=2))
    else:
        print_studies(studies)


@study_command
@click.option("--watch", is_flag=True, help="Show each change until it ends or needs review.")
@json_option
def status(name: str, connect: Connect, watch: bool, as_json: bool) -> None:
    """Show who is at which round.

    With --watch, the exit status is 0 if the study reaches a result, and --json prints one line
    for each change.
    """
    if watch:
        return _watch(name, connect, as_json)
    with connect() as operator:
        study = operator.status(name)
    if as_json:
        click.echo(json.dumps(study.to_dict(), indent=2))
    else:
        print_status(study)


@study_command
def terms(name: str, connect: Connect) -> None:
    """Print a study's terms, from which a new study can start."""
    with connect() as operator:
        click.echo(write_settings(operator.status(name).terms), nl=False)


def _watch(name: str, connect: Connect, as_json: bool) -> None:
    shown, lost = None, False
    while True:
        try:
            # A coordinator that has restarted may be on another port.
            with connect() as operator:
                operator.patience = 0 if shown else operator.patience
                study = operator.status(name)
        except (Unreachable, InputError) as error:  # during a restore, the folder is away
            if shown is None or isinstance(error, NoSuchName):
                raise
            if not lost:
                say(f"{error} Trying again.", stderr=True)
            lost = True
        else:
            study = dataclasses.replace(study, progress=round(study.progress, 2))
            if as_json and study != shown:
                click.echo(json.dumps(study.to_dict()))
            elif not as_json and (lost or study != shown):
                if sys.stdout.isatty():
                    click.clear()
                elif shown:
                    say("")
                print_status(study)
            if study.has_result or study.phase.has_ended:
                sys.exit(0 if study.has_result else 1)
            shown, lost = study, False
        time.sleep(WATCH_SECONDS)
