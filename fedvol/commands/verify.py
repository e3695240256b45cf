import json
from contextlib import ExitStack
from pathlib import Path

import click

from fedvol.api.provider import load
from fedvol.commands._options import FILE, json_option
from fedvol.commands._providers import named_files
from fedvol.commands._reading import reading_options
from fedvol.receipts.receipt import read_evidence
from fedvol.receipts.verification import Findings, check_deliverers, verify
from fedvol.render.terminal import TerminalUser, say
from fedvol_client.reading import ReadOptions
from fedvol_client.session.invitation import read_invitation
from fedvol_core.crypto.keys import fingerprint
from fedvol_core.errors import ProtocolError
from fedvol_core.notes import Note
from fedvol_core.protocol.wire import require
from fedvol_core.results.authenticity import check_evidence

_HEADINGS = {
    "confirmed": ("OK", "green"),
    "unchecked": ("Not checked", None),
    "suspicions": ("Suspect", "yellow"),
    "mismatches": ("MISMATCH", "red"),
}


@click.command("verify")
@click.argument("receipt", type=FILE)
@click.argument("files", nargs=-1, metavar="[NAME=FILE]...")
@click.option(
    "--invite", type=FILE, help="An invitation to the study: it says who must have signed."
)
@json_option
@reading_options
def command(
    receipt: Path,
    files: tuple[str, ...],
    invite: Path | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Check a receipt, and delivered rows against it.

    Works offline and needs no study secret. Exits with status 1 on a mismatch.
    """
    deliveries, invitation = named_files(files), invite and read_invitation(invite)
    roster = None
    try:
        evidence = read_evidence(receipt)
        known = check_evidence(evidence)
        roster = fingerprint(known.context)
        if invitation:
            require(
                evidence.coordinator_key == invitation.coordinator_key,
                f"The receipt is not from the coordinator of {invite}.",
            )
            require(
                (known.study_id, evidence.terms_json)
                == (invitation.study_id, invitation.terms_json),
                f"The receipt is for another study than {invite}, or for other terms.",
            )
        check_deliverers(known, [*deliveries])
        with TerminalUser(log_status=False) as user, ExitStack() as stack:
            user.status(Note("verifying"))
            tables = {
                name: stack.enter_context(load(paths, known.terms, reading, name)).table
                for name, paths in deliveries.items()
            }
            findings = verify(evidence, known, tables)
        # An invitation names the coordinator's key alone, and a coordinator can make up the rest.
        if invitation:
            findings.confirmed.insert(1, f"The coordinator, study and terms are those of {invite}.")
        else:
            findings.unchecked.append("Whose key the coordinator's is: pass --invite.")
        findings.unchecked.append(
            "Whose keys the providers' are: compare the roster's fingerprint with the one that "
            f"the clients showed: {roster}"
        )
    except ProtocolError as error:
        findings = Findings(mismatches=[str(error)])

    if as_json:
        head = {"verified": not findings.mismatches, "roster_fingerprint": roster}
        click.echo(json.dumps(head | vars(findings), indent=2))
    else:
        for kind, (heading, style) in _HEADINGS.items():
            for sentence in getattr(findings, kind):
                say(f"{heading}: {sentence}", style=style)
    if findings.mismatches:
        raise click.exceptions.Exit(1)
