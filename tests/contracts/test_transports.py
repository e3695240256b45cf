"""What every transport must do. To add one, give it a class like `Direct` in `TRANSPORTS`."""

import subprocess
import sys
from contextlib import ExitStack, suppress

import numpy as np
import pytest

from fedvol.api.operator import Operator
from fedvol_client.exchange.inside import AwaitingReply, Exchange
from fedvol_client.exchange.relay import Relay
from fedvol_client.participant import Participant
from fedvol_client.session.state import State
from fedvol_client.session.user import User
from fedvol_client.transport.calls import Calls
from fedvol_client.transport.link import GrpcLink
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.limits import CHUNK_BYTES
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_server.transport.server import Server
from tests.faults.world import World, overlapping, undisturbed, wait_until
from tests.support import table_of, terms_of


class Direct:
    """Function calls, in one process."""

    def __init__(self, folder, stack):
        self.link = World(folder)
        stack.callback(self.link.close)
        self.link.working(True)
        self.operator = self.link.operator

    def use(self, invitation, state, act):
        """Call `act` with a transport, and carry what it sends."""
        return act(Calls(self.link))


class Grpc:
    def __init__(self, folder, stack):
        stack.enter_context(Server(folder / "coordinator", "127.0.0.1:0", durable=False))
        self.operator = stack.enter_context(Operator(folder / "coordinator"))

    def use(self, invitation, state, act):
        with GrpcLink(invitation.coordinator) as link:
            return act(Calls(link))


class Files(Direct):
    """A folder that a relay carries after each run."""

    def use(self, invitation, state, act):
        folder = state.folder / "carried"
        try:
            with suppress(AwaitingReply):
                return act(Exchange(folder, invitation, state, User()))
        finally:
            Relay(folder, User()).run(self.link, wait=False)


TRANSPORTS = [Direct, Grpc, Files]


class Study:
    def __init__(self, way, folder, tables, **settings):
        self.way, self.folder, self.tables = way, folder, tables
        invitations = way.operator.create(terms_of(tables, **settings))
        self.invitations = {one.provider: one for one in invitations}

    def state(self, name, root="providers"):
        return State(self.folder / root, self.invitations[name], durable=False)

    def run(self, name, root="providers"):
        invitation, state = self.invitations[name], self.state(name, root)
        table = table_of([np.array(self.tables[name])], invitation.terms)

        def act(transport):
            return Participant(invitation, table, state, transport, User()).run(wait=False)

        return self.way.use(invitation, state, act)

    def finish(self, names=None):
        """Each provider's own share. Every client is run again and again, as by a scheduled job."""
        names = names or list(self.tables)
        outcomes = wait_until(lambda: all(found := [self.run(name) for name in names]) and found)
        return {name: one.shares[name] for name, one in zip(names, outcomes, strict=True)}

    def status(self, name):
        return next(p for p in self.way.operator.status("test").providers if p.name == name)


@pytest.fixture(params=TRANSPORTS)
def start(request, tmp_path):
    with ExitStack() as stack:
        way = request.param(tmp_path, stack)
        yield lambda tables=None, **terms: Study(way, tmp_path, tables or overlapping(), **terms)


def test_a_study_gives_the_shares_of_the_mathematics_alone(start):
    study = start()
    assert study.finish() == pytest.approx(undisturbed(study.tables), abs=1e-9)


def test_a_document_of_several_chunks_arrives_whole(start):
    study = start(overlapping(30_000, 70))
    assert study.finish() == pytest.approx(undisturbed(study.tables), abs=1e-9)
    assert len(study.state("a").read("messages/cells-1.bin")) > CHUNK_BYTES


def test_a_refusal_arrives_with_its_code_and_its_words(start):
    study = start()
    study.run("a")
    with pytest.raises(Refusal, match="has already been used") as caught:
        study.run("a", root="elsewhere")
    assert caught.value.code is Code.PERMISSION_DENIED


def test_the_operator_sees_why_a_provider_declined(start):
    study = start(overlapping(90, 70, 3))
    with pytest.raises(InputError, match="too few"):
        study.run("c")
    assert "too few" in study.status("c").declined


def test_a_provider_that_leaves_is_left_out(start):
    study = start()
    study.run("c")
    state = study.state("c")

    def leave(transport):
        transport.credential = state.record.credential
        transport.leave()

    study.way.use(study.invitations["c"], state, leave)
    rest = {name: study.tables[name] for name in "ab"}
    assert study.finish(list(rest)) == pytest.approx(undisturbed(rest), abs=1e-9)


def test_a_provider_hears_that_its_study_was_cancelled(start):
    study = start()
    study.run("a")
    study.way.operator.cancel("test")
    with pytest.raises(FedvolError, match="The operator cancelled it"):
        study.finish(["a"])


def test_the_rounds_and_the_coordinators_rules_do_not_import_grpc():
    code = (
        "import sys, fedvol_client.participant, fedvol_client.transport.calls\n"
        "import fedvol_server.api.provider, fedvol_server.api.operator\n"
        "sys.exit('grpc' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
