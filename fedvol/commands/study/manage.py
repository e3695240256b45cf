"""The commands that change a study."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from fedvol.api.operator import Operator, invitation_path, save_invitation
from fedvol.api.study_file import settings_from
from fedvol.commands._options import FILE, FOLDER, coordinator_state, json_option
from fedvol.render.status import awaits_result, details
from fedvol.render.terminal import say
from fedvol_client.session.invitation import Invitation, read_invitation
from fedvol_core.errors import FedvolError, InputError, listed, quoted
from fedvol_core.flags import payment_warnings
from fedvol_core.terms import parse_terms
from fedvol_protos.operator_pb2 import STAGE_INVITED, STAGE_SENT_CELLS

_invitations = click.option(
    "--invitations",
    type=FOLDER,
    default=".",
    metavar="DIR",
    help="Where to write PROVIDER.invite. Default: here.",
)
_days = click.option(
    "--days",
    type=click.FloatRange(0, 3650, min_open=True),
    default=30,
    show_default=True,
    metavar="N",
    help="How long an unused invitation lasts.",
)


@click.command()
@click.argument("terms_file", type=FILE, metavar="STUDY.toml")
@coordinator_state
@_invitations
@_days
@json_option
def create(terms_file: Path, state: Path, invitations: Path, days: float, as_json: bool) -> None:
    """Start a study, and write an invitation for each provider."""
    terms = parse_terms(settings_from(terms_file, {}), str(terms_file))
    with Operator(state) as operator:
        for provider in terms.providers:
            if (path := invitation_path(invitations, provider)).exists():
                raise InputError(
                    f"{path} already exists, and may be another study's. Pass another "
                    "--invitations folder."
                )
        _check_writable(invitations)
        made = operator.create(terms, days)
        try:
            paths = _save(made, invitations)
        except OSError:
            # Nobody could join, and the name would stay taken.
            operator.cancel(terms.name)
            operator.delete(terms.name)
            for provider in terms.providers:
                invitation_path(invitations, provider).unlink(missing_ok=True)
            raise
    _hand_out(made[0], paths, as_json)
    for warning in payment_warnings(terms):
        say(f"Warning: {warning}", stderr=True, style="yellow")


@click.command()
@click.argument("name")
@click.argument("provider")
@coordinator_state
@_invitations
@_days
@json_option
def invite(
    name: str, provider: str, state: Path, invitations: Path, days: float, as_json: bool
) -> None:
    """Replace a provider's invitation.

    Use it when an invitation expired or went astray, a credential leaked, or a provider lost its
    state folder or changed its data. The old invitation and credential stop working. Once the plan
    is made, the provider's data can no longer change.
    """
    with Operator(state) as operator:
        _check_replaceable(invitation_path(invitations, provider), operator.status(name).study_id)
        _check_writable(invitations)
        made = operator.invite(name, provider, days)
        _hand_out(made, _save([made], invitations), as_json)
        say(_effect_of_inviting(operator, name, provider), stderr=True)


@click.command()
@click.argument("name")
@click.argument("provider")
@coordinator_state
@json_option
def remove(name: str, provider: str, state: Path, as_json: bool) -> None:
    """Go on without a provider, and erase its submissions."""
    with Operator(state) as operator:
        operator.remove(name, provider)
        _report(operator, name, f"{quoted(name)} goes on without {quoted(provider)}.", as_json)


@click.command()
@click.argument("name")
@coordinator_state
@json_option
def retry(name: str, state: Path, as_json: bool) -> None:
    """Take up a study that failed with its submissions kept."""
    with Operator(state) as operator:
        sentence = f"{quoted(name)} has not failed, so there is nothing to try again."
        if operator.status(name).can_retry:
            sentence = (
                f"The coordinator is trying {quoted(name)} again. Providers that stopped must run "
                "`fedvol join` again."
            )
        operator.retry(name)
        _report(operator, name, sentence, as_json)


@click.command()
@click.argument("name")
@coordinator_state
@json_option
def cancel(name: str, state: Path, as_json: bool) -> None:
    """End a study with no result, and erase its submissions."""
    with Operator(state) as operator:
        operator.cancel(name)
        _report(operator, name, f"Cancelled {quoted(name)}.", as_json)


@click.command()
@click.argument("name")
@coordinator_state
@click.option("--force", is_flag=True, help="Erase it though a provider lacks its result.")
@json_option
def delete(name: str, state: Path, force: bool, as_json: bool) -> None:
    """Erase a study that has ended, result included."""
    with Operator(state) as operator:
        study = operator.status(name)
        lacking = [provider.name for provider in study.providers if awaits_result(study, provider)]
        if lacking and not force:
            raise FedvolError(
                f"The result has not been fetched by {listed(lacking)}, and nobody could fetch it "
                "afterwards. Wait for their `fedvol join`, or pass --force."
            )
        operator.delete(name)
    click.echo(json.dumps({"deleted": name}) if as_json else f"Erased {quoted(name)}.")


def _check_replaceable(path: Path, study_id: str) -> None:
    try:
        other = read_invitation(path)
    except InputError:  # there is none, or it is of no use
        return
    if other.study_id != study_id:
        raise InputError(
            f"{path} is an invitation to another study, {quoted(other.terms.name)}. Pass another "
            "--invitations folder."
        )


def _effect_of_inviting(operator: Operator, name: str, provider: str) -> str:
    stage = next(one.stage for one in operator.status(name).providers if one.name == provider)
    if stage == STAGE_INVITED:
        effect = "It starts afresh: anything that it had sent is erased."
    elif stage == STAGE_SENT_CELLS:
        effect = (
            "The plan is made, so it can finish only with the state folder and the rows that it "
            "joined with. If either is lost, use `fedvol study remove`."
        )
    else:
        effect = (
            "Its rows are already counted, so this only lets it fetch its result. Other rows need "
            "a new study."
        )
    return f"The old invitation and credential of {quoted(provider)} no longer work. {effect}"


def _check_writable(folder: Path) -> None:
    """An invitation's token exists nowhere else, so find out first whether it can be saved."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def _save(invitations: Sequence[Invitation], folder: Path) -> dict[str, str]:
    return {one.provider: str(save_invitation(one, folder)) for one in invitations}


def _hand_out(first: Invitation, paths: dict[str, str], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps({"study": first.terms.name, "invitations": paths}, indent=2))
        return
    say(f"Invitations to {quoted(first.terms.name)} at {first.coordinator.address}:")
    say("\n".join(f"  {path}" for path in paths.values()))
    say("Each works once. Send it privately to its provider, who runs `fedvol join INVITE FILE`.")


def _report(operator: Operator, name: str, sentence: str, as_json: bool) -> None:
    click.echo(json.dumps(details(operator.status(name)), indent=2) if as_json else sentence)
