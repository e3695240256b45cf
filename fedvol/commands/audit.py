import json
from pathlib import Path

import click

from fedvol.commands._options import FILE, json_option, provider_state
from fedvol_client.session.history import read_participation, study_folders
from fedvol_client.session.invitation import read_invitation
from fedvol_client.session.readable import describe
from fedvol_client.session.state import State, default_root
from fedvol_core.errors import FedvolError, printable, quoted


@click.command("audit")
@click.argument("invite", type=FILE, required=False)
@provider_state
@click.option("--full", is_flag=True, help="Print every token and number, not just the first few.")
@json_option
def command(invite: Path | None, state: Path | None, full: bool, as_json: bool) -> None:
    """Print every message that this provider has sent.

    With an invitation, only those of that study. Calls that only ask for news or fetch a document
    say nothing of the table, and are not logged.
    """
    root = state or default_root()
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
        logs = [
            {"study": s.terms.name, "folder": str(s.folder), "messages": [*map(vars, s.entries)]}
            for s in studies
        ]
        click.echo(json.dumps(logs, indent=2))
    elif not folders:
        click.echo(printable(f"Nothing has been sent from {root}. Is that the right --state?"))
    for study in () if as_json else studies:
        click.secho(printable(f"Study {quoted(study.terms.name)} ({study.folder})"), bold=True)
        seen = set()
        for entry in study.entries:
            line = f"{entry.time}  {entry.kind} to {entry.to}, {entry.bytes:,} bytes"
            click.echo("\n" + printable(f"{line}, SHA-256 {entry.sha256[: None if full else 16]}"))
            if (entry.kind, entry.sha256) in seen:
                click.echo("    The same message again.")
            elif (message := study.message(entry)) is None:
                click.echo("    Its saved copy has been changed or deleted since.")
            else:
                for line in describe(entry.kind, message, study.terms, None if full else 5):
                    click.echo(f"    {printable(line)}")
            seen.add((entry.kind, entry.sha256))
        click.echo()
    if unread:
        raise FedvolError(
            f"The terms or the log in {', '.join(map(str, unread))} are damaged or missing, so "
            "what was sent from there is not shown. It is listed in audit.jsonl."
        )
