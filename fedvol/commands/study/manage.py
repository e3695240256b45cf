"""The commands that change a study."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from fedvol.api.invitations import invitation_path
from fedvol.api.operator import MOST_INVITATION_DAYS, Operator
from fedvol.commands._help import HeadedCommand
from fedvol.commands._operator import Connect, operator_options, study_command
from fedvol.commands._options import FILE, FOLDER, coordinator_state, json_option
from fedvol.render.status import effect_of_inviting
from fedvol.render.terminal import TerminalUser, say, working
from fedvol_client.session.invitation import Invitation
from fedvol_core.errors import printable, quoted
from fedvol_core.wording.retention import receipt_reminder

_invitations = click.option(
    "--invitations",
    type=FOLDER,
    default=".",
    metavar="DIR",
    help="Where to write PROVIDER.invite. Default: here.",
)
_days = click.option(
    "--days",
    type=click.FloatRange(0, MOST_INVITATION_DAYS, min_open=True),
    metavar="N",
    help="How long an unused invitation lasts. Default: 30, or until enrol_by if that is later.",
)


@click.command(cls=HeadedCommand)
@click.argument("terms_file", type=FILE, metavar="STUDY.toml")
@operator_options
@_invitations
@_days
@json_option
def create(
    terms_file: Path, connect: Connect, invitations: Path, days: float | None, as_json: bool
) -> None:
    """Start a study, and write an invitation for each provider."""
    with working("Creating the study and its invitations"), connect() as operator:
        made = operator.create(terms_file, days, invitations=invitations)
    _hand_out(made, invitations, as_json)


@study_command
@click.argument("provider")
@_invitations
@_days
@json_option
def invite(
    name: str, provider: str, connect: Connect, invitations: Path, days: float | None, as_json: bool
) -> None:
    """Replace a provider's invitation.

    Use it when an invitation expired or went astray, a credential leaked, or a provider lost its
    state folder or changed its data. The old invitation and credential stop working. Once all have
    enrolled, or in a trusted study once the plan is made, its data can no longer change.
    """
    with connect() as operator:
        made = operator.invite(name, provider, days, invitations=invitations)
        _hand_out([made], invitations, as_json)
        say(effect_of_inviting(operator.status(name), provider), stderr=True)


@study_command
@click.argument("provider")
@click.option("--reason", default="", metavar="TEXT", help="Why. Every provider is told this.")
@json_option
def remove(name: str, provider: str, connect: Connect, reason: str, as_json: bool) -> None:
    """Go on without a provider, and erase its submissions.

    A study under review is valued again from the others' submissions.
    """
    sentence = f"{quoted(name)} goes on without {quoted(provider)}."
    with connect() as operator:
        with working("Erasing"):
            under_review = operator.status(name).can_publish
            operator.remove(name, provider, reason)
        if under_review:
            with TerminalUser(log_status=False) as user:
                study = operator.wait(name, user.status)
            again = "It has been valued again: `fedvol study result` shows the new shares."
            sentence += f" {again if study.can_publish else study.reason}"
        _report(operator, name, sentence, as_json)


@study_command
@click.option(
    "--result",
    "result_id",
    metavar="ID",
    help="Publish only if the result is still this one, which `fedvol study result` named.",
)
@json_option
def publish(name: str, connect: Connect, result_id: str | None, as_json: bool) -> None:
    """Let the providers fetch a result that is under review.

    This cannot be undone, and no provider can be removed afterwards.
    """
    with connect() as operator:
        operator.publish(name, result_id)
        sentence = f"Published {quoted(name)}. Each provider's `fedvol join` now gets its result."
        reminder = receipt_reminder(operator.status(name).terms)
        _report(operator, name, f"{sentence} {reminder}".strip(), as_json)


@study_command
@json_option
def retry(name: str, connect: Connect, as_json: bool) -> None:
    """Take up a study that failed with its submissions kept."""
    with connect() as operator:
        sentence = f"{quoted(name)} has not failed, so there is nothing to try again."
        if operator.retry(name):
            sentence = (
                f"The coordinator is trying {quoted(name)} again. Providers that stopped must run "
                "`fedvol join` again."
            )
        _report(operator, name, sentence, as_json)


@study_command
@json_option
def cancel(name: str, connect: Connect, as_json: bool) -> None:
    """End a study with no result, and erase its submissions."""
    with connect() as operator:
        with working("Erasing"):
            operator.cancel(name)
        _report(operator, name, f"Cancelled {quoted(name)}.", as_json)


@study_command
@click.option("--force", is_flag=True, help="Erase it though a provider lacks its result.")
@json_option
def delete(name: str, connect: Connect, force: bool, as_json: bool) -> None:
    """Erase a study that has ended, result included."""
    with working("Erasing"), connect() as operator:
        operator.delete(name, force=force)
    click.echo(json.dumps({"deleted": name}) if as_json else f"Erased {quoted(name)}.")


@click.command(cls=HeadedCommand)
@click.argument("file", type=FILE)
@coordinator_state
def credential(file: Path, state: Path) -> None:
    """Write a file for managing studies from another machine.

    There, pass it as --credential in place of --state. Whoever holds it can do all that the
    operator can, and read every result.
    """
    with Operator(state) as operator:
        operator.save_credential(file)
    say(f"Wrote {file}. Keep it as private as the state folder, and pass it as --credential.")


def _hand_out(made: Sequence[Invitation], folder: Path, as_json: bool) -> None:
    first = made[0]
    paths = {one.provider: str(invitation_path(folder, one.provider)) for one in made}
    if as_json:
        click.echo(json.dumps({"study": first.terms.name, "invitations": paths}, indent=2))
        return
    say(f"Invitations to {quoted(first.terms.name)} at {first.coordinator.address}:")
    say("\n".join(f"  {path}" for path in paths.values()))
    command = "fedvol join INVITE FILE" + " --trust-coordinator" * made[0].terms.trust_coordinator
    say(f"Each works once. Send it privately to its provider, who runs `{command}`.")


def _report(operator: Operator, name: str, sentence: str, as_json: bool) -> None:
    click.echo(
        json.dumps(operator.status(name).to_dict(), indent=2) if as_json else printable(sentence)
    )
