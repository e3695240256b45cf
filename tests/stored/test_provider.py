"""A provider's state folder, account, snapshot and exchange folder from each release open whole."""

import json
from contextlib import closing

import numpy as np
from click.testing import CliRunner

import fedvol
from fedvol.commands.audit import command
from fedvol_client.exchange.folder import messages_in, read_packed, replies_in
from fedvol_client.reading import ReadOptions
from fedvol_client.reading.report import ReadReport
from fedvol_client.session.invitation import read_invitation
from fedvol_client.session.snapshots import snapshot_of
from fedvol_client.session.state import State
from fedvol_protos.exchange_pb2 import Parcel, Reply


def audit(root, *options):
    done = CliRunner().invoke(command, ["--state", str(root), *options], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def test_audit_shows_every_message_that_was_sent(release):
    roots = {log.parent.parent for log in release.glob("providers/**/audit.jsonl")}
    assert roots
    for root in roots:
        logged = [
            json.loads(line)["sha256"]
            for log in sorted(root.glob("*/audit.jsonl"))
            for line in log.read_text().splitlines()
        ]
        studies = json.loads(audit(root, "--json"))
        assert [one["sha256"] for study in studies for one in study["messages"]] == logged
        assert audit(root).count('Study "') == len(studies)


def test_a_provider_gets_its_saved_result_with_no_coordinator(modes):
    for path in modes.glob("receipts/*.a.json"):
        study = path.name.removesuffix(".a.json")
        invitation = modes / "invitations" / study / "a.invite"
        result = fedvol.join(invitation, modes / "a.csv", state=modes / "providers/a")
        then = json.loads((modes / "results" / f"{study}.json").read_text())
        assert result.shares["a"] == then["providers"][0]["share"]


def test_the_privacy_account_keeps_every_charge(modes):
    phases = json.loads((modes / "phases.json").read_text())
    (account,) = json.loads(audit(modes / "providers/a", "--spent", "--json"))
    assert account["population"] == "made-up people"
    assert [charge["study"] for charge in account["charges"]] == [*phases]
    private = sum(name.startswith("private") for name in phases)
    assert 8 * private**0.5 < account["epsilon"] < 8 * private


def test_a_snapshot_gives_back_its_rows(modes):
    invitation = read_invitation(modes / "invitations/trusted-snapshot/a.invite")
    rows = np.loadtxt(modes / "a.csv", delimiter=",", skiprows=1)
    state = State(modes / "providers/a", invitation)
    with closing(snapshot_of(state, [rows], ReadOptions())) as snapshot:
        kept = np.vstack([*snapshot.batches(iter(()), 4, ReadReport())])
    assert np.array_equal(kept, rows)


def test_an_exchange_folder_holds_the_messages_that_the_state_folder_saved(modes):
    shape, enrolment = (read_packed(path, Parcel) for path in messages_in(modes / "exchange"))
    assert (enrolment.kind, shape.kind) == ("enrolment", "shape")
    (saved,) = modes.glob("providers/a/private-exchange-*/messages/shape*.bin")
    assert shape.body == saved.read_bytes()
    (answer,) = replies_in(modes / "exchange")
    assert read_packed(answer, Reply).SerializeToString() in answer.read_bytes()
