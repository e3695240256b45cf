import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import click

from fedvol.commands._options import FILE, json_option, provider_state
from fedvol.render.disclosure.audit import spending_lines, study_lines
from fedvol_client.session.invitation import read_invitation
from fedvol_client.session.state import State, default_root
from fedvol_client.site.history import Participation, read_participation, study_folders
from fedvol_client.site.spending import TOTAL_DELTA, Spending, read_spending
from fedvol_core.errors import FedvolError, printable, quoted


@click.command("audit")
@click.argument("invite", type=FILE, required=False)
@provider_state
@click.option("--full", is_flag=True, help="Print every number, not just the first few.")
@click.option(
    "--spent", is_flag=True, help="Print only the privacy spent on each file or population."
)
@json_option
def command(
    invite: Path | None, state: Path | None, full: bool, spent: bool, as_json: bool
) -> None:
    """Print this provider's consents, its messages and the privacy that it has spent.

    With an invitation, only the messages of that study. Calls that only ask for news or fetch a
    document say nothing of the table, and are not logged.
    """
    root = state or default_root()
    if spent:
        account = read_spending(root)
        if as_json:
            totals = [
                asdict(one) | {"epsilon": one.epsilon, "delta": TOTAL_DELTA} for one in account
            ]
            click.echo(json.dumps(totals, indent=2))
        elif not account:
            click.echo(printable(f"{root} has no account of privacy spent."))
        else:
            _print_spending(account)
        return
    folders = study_folders(root)
    if invite:
        own = State(root, read_invitation(invite)).folder
        folders = [folder for folder in folders if folder == own]
    studies, unread = [], []
    for folder in folders:
        try:
            studies.append(read_participation(folder))
        except (FedvolError, OSError, ValueError):
            unread.append(folder)
    if as_json:
        click.echo(json.dumps([*map(_as_json, studies)], indent=2))
    else:
        if not folders:
            click.echo(printable(f"Nothing has been sent from {root}. Is that the right --state?"))
        for study in studies:
            heading = f"Study {quoted(study.terms.name)} ({study.folder})"
            _print(heading, study_lines(study, full))
        _print_spending(read_spending(root))
    if unread:
        raise FedvolError(
            f"The terms or the log in {', '.join(map(str, unread))} are damaged or missing, so "
            "what was sent from there is not shown. It is listed in audit.jsonl."
        )
    if damage := [line for study in studies for line in study.damage]:
        raise FedvolError(
            f"Damaged, and so not shown: {', '.join(damage)}. Restore the log from a backup. The "
            "messages themselves are in the folder messages beside it."
        )


def _as_json(study: Participation) -> dict[str, object]:
    return {
        "study": study.terms.name,
        "folder": str(study.folder),
        "consents": [*map(vars, study.consents)],
        "messages": [*map(vars, study.entries)],
    }


def _print_spending(account: Iterable[Spending]) -> None:
    for spending in account:
        heading, *lines = spending_lines(spending)
        _print(heading, lines)


def _print(heading: str, lines: Iterable[str]) -> None:
    click.secho(printable(heading), bold=True)
    for line in lines:
        click.echo(printable(line))
    click.echo()
