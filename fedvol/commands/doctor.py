import dataclasses
import json
import sys
from pathlib import Path

import click

from fedvol.commands._help import HeadedCommand
from fedvol.commands._network import network_options
from fedvol.commands._options import FILE, json_option
from fedvol_client.session.invitation import read_invitation
from fedvol_client.transport.diagnosis import diagnose
from fedvol_client.transport.link import Route
from fedvol_core.errors import printable

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@click.command("doctor", cls=HeadedCommand)
@click.argument("invite", type=FILE)
@network_options
@json_option
def command(invite: Path, route: Route, as_json: bool) -> None:
    """Find out why this machine cannot reach a coordinator.

    It checks the name, the connection, the proxy, TLS, the version and the clock. It reads no
    data, and does not use up the invitation.
    """
    invitation = read_invitation(invite)
    findings = []
    for finding in diagnose(invitation.coordinator, invitation.expires, route):
        findings.append(finding)
        if not as_json:
            status = click.style(f"{finding.status:<8}", fg=_COLOURS[finding.status])
            click.echo(f"{status} {finding.check:<12} {printable(finding.detail)}")
    fault = next((finding.check for finding in findings if finding.status == "fault"), None)
    if as_json:
        checks = [dataclasses.asdict(finding) for finding in findings]
        report = {"address": invitation.coordinator.address, "fault": fault, "checks": checks}
        click.echo(json.dumps(report, indent=2))
    elif not fault:
        click.echo("\nThis machine can reach the coordinator.")
    sys.exit(1 if fault else 0)
