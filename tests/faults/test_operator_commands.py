"""The operator's commands lose nothing unasked, and say what they have done."""

import json
from contextlib import nullcontext
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from fedvol.api import operator
from fedvol.cli import cli
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.protocol.phases import Phase
from fedvol_core.protocol.refusal import Refusal
from fedvol_server.transport.server import Server


@pytest.fixture
def command(world, monkeypatch):
    """Runs `fedvol study` against the world, and returns its output on one line."""
    monkeypatch.setattr(operator, "GrpcLink", lambda *arguments: nullcontext(world))
    monkeypatch.chdir(world.folder)

    def run(*arguments):
        arguments = ["study", *arguments, f"--state={world.state}"]
        return " ".join(CliRunner().invoke(cli, arguments, catch_exceptions=False).output.split())

    return run


def test_a_result_is_not_deleted_before_every_provider_has_it(world, command):
    study = world.study().reach(Phase.DONE)
    study.run("a")
    study.calls("c").leave()
    providers = json.loads(command("status", "test", "--json"))["providers"]
    assert [provider["fetched_result"] for provider in providers] == [True, False, False]
    assert command("status", "test").count("has not fetched") == 1
    with pytest.raises(FedvolError, match='fetched by "b", and nobody'):
        command("delete", "test")
    study.run("b")
    study.invite("a", lost_state=True)
    with pytest.raises(FedvolError, match='fetched by "a", and nobody'):
        command("delete", "test")
    study.run("a")
    command("delete", "test")
    assert not world.studies()


def test_force_deletes_a_result_that_nobody_has(world, command):
    world.study().reach(Phase.DONE)
    command("delete", "test", "--force")
    assert not world.studies()


def test_inviting_again_says_what_the_provider_can_still_do(world, command):
    study = world.study().reach(Phase.BLOCKS)
    study.step("a")
    assert "only lets it fetch its result" in command("invite", "test", "a")
    assert "can finish only with the state folder" in command("invite", "test", "b")
    assert command("status", "test").count("invitation expires") == 2
    world.study(name="other").reach(Phase.KEY)
    assert "starts afresh" in command("invite", "other", "c")


def test_inviting_again_does_not_overwrite_an_invitation_to_another_study(world, command):
    studies = [world.study(name=name) for name in ("one", "two")]
    command("invite", "one", "a")
    command("invite", "one", "a")
    saved = (world.folder / "a.invite").read_bytes()
    with pytest.raises(InputError, match="may be another study's"):
        command("invite", "two", "a")
    assert (world.folder / "a.invite").read_bytes() == saved
    studies[1].run("a")  # and its own invitation still works


def test_retrying_a_study_that_has_not_failed_claims_nothing(world, command):
    world.study().reach(Phase.DONE)
    assert "nothing to try again" in command("retry", "test")


def test_the_status_shows_the_deadline(world, command):
    world.study(deadline=datetime(2100, 6, 30, 17, tzinfo=UTC))
    assert "Deadline: 30 Jun 2100, 17:00 UTC" in command("status", "test")


def test_the_operators_credential_can_be_replaced(tmp_path):
    with Server(tmp_path, "127.0.0.1:0", durable=False) as server:
        address, old = server.address, operator.Operator(tmp_path)
    identity = json.loads((tmp_path / "identity.json").read_text())
    del identity["checksum"]
    (tmp_path / "identity.json").write_text(json.dumps(identity | {"operator_credential": "new"}))
    with Server(tmp_path, address, durable=False), old, operator.Operator(tmp_path) as new:
        assert new.studies() == []
        with pytest.raises(Refusal, match="not the operator's"):
            old.studies()
