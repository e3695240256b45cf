import numpy as np
import pytest

from fedvol_client.exchange import relay
from fedvol_client.exchange.inside import AwaitingReply, Exchange
from fedvol_client.participant import Participant
from fedvol_client.session.user import User
from tests.faults.world import World
from tests.support import table_of


class Hearer(User):
    def __init__(self):
        self.heard = ""

    def tell(self, text):
        self.heard += f"{text}\n"


class Enclave:
    """One provider of a study in the in-memory world, and the folder that is carried for it."""

    def __init__(self, study, name="a"):
        self.study, self.name, self.trips = study, name, 0
        self.folder = study.world.folder / f"carried-{study.name}-{name}"

    def join(self, **options):
        """The outcome, or None while the folder has to be carried."""
        study, self.user = self.study, Hearer()
        invitation, state = study.invitations[self.name], study.state(self.name)
        table = table_of([np.array(study.tables[self.name])], study.terms)
        transport = Exchange(self.folder, invitation, state, self.user)
        try:
            return Participant(invitation, table, state, transport, self.user, **options).run()
        except AwaitingReply:
            return None

    def relay(self):
        self.user = Hearer()
        return relay.Relay(self.folder, self.user).run(self.study.world, wait=False)

    def trip(self):
        """Deliver, let the other providers and the coordinator do their part, and come back."""
        self.trips += 1
        self.relay()
        for _ in range(2):
            for name in self.study.tables.keys() - {self.name}:
                self.study.run(name)
            self.study.world.work()
        return self.relay()

    def finish(self):
        while not (outcome := self.join()):
            self.trip()
            assert self.trips < 10
        return outcome.shares[self.name]


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path)
    yield made
    made.close()


@pytest.fixture
def enclave_in():
    return Enclave


@pytest.fixture
def enclave(world):
    return Enclave(world.study())
