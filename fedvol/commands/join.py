import dataclasses
from pathlib import Path
from typing import Any

import click

from fedvol.analysis.preflight import preflight
from fedvol.api.joining import opened, take_part
from fedvol.commands._help import HeadedCommand, option_under
from fedvol.commands._joining import Joiner
from fedvol.commands._network import exchange_option, network_options
from fedvol.commands._options import FILE, provider_state
from fedvol.commands._outputs import Outputs, output_options
from fedvol.commands._reading import SOURCE, reading_options
from fedvol.render.disclosure.page import write_disclosure
from fedvol.render.terminal import TerminalUser, say
from fedvol_client.loaded import Loaded, load
from fedvol_client.modes import wing_of
from fedvol_client.reading.doubts import check_doubts
from fedvol_client.reading.values.models import require_downloaded
from fedvol_client.row_counts import kept_counts
from fedvol_client.session.provider_key import read_provider_key
from fedvol_client.site.approval import approval_digest, check_approval
from fedvol_client.site.policy import read_policy
from fedvol_client.site.spending import Bill, source_marks
from fedvol_core.errors import InputError
from fedvol_io.files import file_name

_site = option_under("Your site's approval")
_trusted = option_under("In a study that is not private")
_running = option_under("Long studies and large tables")


@click.command("join", cls=HeadedCommand)
@click.argument("invite", type=FILE)
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=SOURCE)
@click.option("--dry-run", is_flag=True, help="Send nothing; write a page of what would leave.")
@click.option("--yes", is_flag=True, help="Agree to the terms without being asked.")
@provider_state
@output_options
@_site(
    "--policy",
    "policy_file",
    type=FILE,
    help="What your site accepts, whatever the terms say. Default: $FEDVOL_POLICY.",
)
@_site("--approved", metavar="DIGEST", help="Refuse other terms or rows than a dry run's.")
@_site("--review", is_flag=True, help="Show each message, and ask before sending it.")
@_running("--no-wait", is_flag=True, help="Do what can be done now, and exit.")
@_running("--again", is_flag=True, help="Call the coordinator though a result is saved.")
@_running(
    "--snapshot/--no-snapshot",
    default=None,
    help="Keep a private copy of the rows until the study ends. A database's are kept by default.",
)
@_running("--dask", metavar="ADDRESS", help="Summarise Parquet files on your Dask cluster.")
@network_options
@exchange_option
@_trusted(
    "--trust-coordinator", is_flag=True, help="Agree to send exact summaries. --yes is not enough."
)
@_trusted("--provider-key", type=FILE, help="The providers' shared key (`fedvol keygen`).")
@_trusted(
    "--accept-min-group",
    type=click.IntRange(min=1),
    metavar="N",
    help="Accept terms whose min_group is as low as N.",
)
@reading_options
def command(
    invite: Path,
    files: tuple[Path | str, ...],
    state: Path | None,
    yes: bool,
    dry_run: bool,
    policy_file: Path | None,
    review: bool,
    no_wait: bool,
    provider_key: Path | None,
    outputs: Outputs,
    **options: Any,  # those that `take_part` takes as they are
) -> None:
    """Take part in a study with your table.

    The files make one table. If this is stopped, run it again and it carries on.
    """
    invitation, folder = opened(invite, state)
    key = b"" if provider_key is None else read_provider_key(provider_key)
    policy = read_policy(policy_file)
    with Joiner(invitation, folder, yes, review, bool(key), options["accept_min_group"]) as user:
        if dry_run:
            terms, name, reading = invitation.terms, invitation.provider, options["reading"]
            if options["exchange"] and not reading.model_folder:
                require_downloaded(terms.columns)
            with load(
                files, terms, reading, name, dask=options["dask"], status=user.status
            ) as loaded:
                check_doubts(files, terms, reading, loaded.report, name)
                if options["approved"] is not None:
                    check_approval(options["approved"], invitation, loaded.table)
                bill = Bill(folder, invitation, policy, source_marks(files, reading))
                _dry_run(bill, loaded, bool(key), outputs.report, user)
            return
        outputs.check()
        options |= {"wait": not no_wait, "provider_key": key, "policy": policy}
        result = take_part(invitation, files, folder, user, user.consent, **options)
    if result:
        counts = kept_counts(folder)
        outputs.emit(result, {invitation.provider: counts} if counts else {})
    elif outputs.as_json:
        click.echo("null")


def _dry_run(
    bill: Bill, loaded: Loaded, keyed: bool, path: Path | None, user: TerminalUser
) -> None:
    invitation, policy = bill.invitation, bill.policy
    checked = preflight(loaded, invitation.provider)
    try:
        policy.check(invitation.terms)
        bill.check()
        wing_of(invitation.terms).check_history(loaded.table, bill.state)
    except InputError as refusal:
        checked = dataclasses.replace(checked, obstacle=str(refusal))
    digest = approval_digest(invitation, loaded.table)
    user.clear()
    path = path or Path(f"{file_name(invitation.provider)}-disclosure.html")
    write_disclosure(path, invitation, checked, keyed, policy, digest)
    for assumption in loaded.report.assumptions:
        say(f"Assumed: {assumption}", stderr=True, style="bold yellow")
    for warning in checked.warnings:
        say(f"Warning: {warning}", stderr=True, style="yellow")
    say(f"Nothing was sent. {path} says what would leave, and who would learn what.", stderr=True)
    if checked.obstacle:
        raise InputError(checked.obstacle)
    say("To join with these very terms and rows, pass this digest to --approved:", stderr=True)
    click.echo(digest)
