"""The real coordinator and clients in one process, with function calls where gRPC would be."""

import sqlite3
import time
from contextlib import closing, suppress

import numpy as np

from fedvol.api.operator import Operator
from fedvol_client.participant import Participant
from fedvol_client.session.state import State
from fedvol_client.session.user import User
from fedvol_client.transport.calls import Calls
from fedvol_client.transport.interface import Unavailable
from fedvol_core.games import value
from fedvol_core.modes import mode_of
from fedvol_core.protocol import keys
from fedvol_core.protocol.endpoint import Endpoint
from fedvol_core.protocol.phases import Phase
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.wording import words
from fedvol_io.access import ACCESS, Access
from fedvol_protos.provider_pb2 import FetchResponse
from fedvol_server.api.dispatch import refusal_for, rpc_method
from fedvol_server.api.operator import OperatorApi
from fedvol_server.api.provider import ProviderApi
from fedvol_server.storage import home
from fedvol_server.study.coordinator import Coordinator
from tests.support import gaussian_tables, ledger_of, table_of, terms_of

# The phases before the end, under the default terms.
RUNNING = [round.phase for round in mode_of(terms_of(gaussian_tables(1, 1))).rounds[:-1]]


class Stopped(BaseException):
    """The client's process ends here."""


def overlapping(*sizes, seed=0, columns=5):
    """Tables of which the second resells 30 rows of the first, so that the plan has blocks."""
    tables = gaussian_tables(*(sizes or (90, 70, 60)), columns=columns, seed=seed)
    tables["b"][:30] = tables["a"][:30]
    return tables


def undisturbed(tables, **settings):
    """The shares by the mathematics alone, with no message and no store."""
    return dict(zip(tables, value(ledger_of(tables, **settings)).shares.tolist(), strict=True))


class Listener(User):
    def __init__(self):
        self.heard = []

    def status(self, note):
        self.heard.append(words(note))


class World:
    """A coordinator in `folder`, and the Link to it.

    `around(rpc, request, send)` may replace each call: `send(request)` makes it. Planning and
    valuing wait for `work`, so that a test can hold a study in those phases.
    """

    def __init__(self, folder):
        self.folder, self.state = folder, folder / "coordinator"
        self.around = None
        self._open()

    def _open(self):
        self.home = home.Home(self.state, durable=False)
        identity = self.home.identity
        self._signing_key = bytes.fromhex(identity.signing_key)
        self.store = self.home.store
        self._attach(working=False)
        endpoint = Endpoint("127.0.0.1:1", identity.authority)
        key = keys.verifying_key(self._signing_key).hex()
        access = Access(identity.operator_credential, key, endpoint, endpoint)
        self.home.write(ACCESS, access.to_bytes())
        self.operator = Operator(self.state, self)

    def _attach(self, working):
        self.coordinator = (Coordinator if working else _Idle)(self.store, self._signing_key)
        self._services = {
            "ProviderService": ProviderApi(self.coordinator),
            "OperatorService": OperatorApi(
                self.coordinator, self.home.identity.operator_credential
            ),
        }

    def close(self):
        self.coordinator.stop()
        self.home.close()

    def restart(self, state=None):
        self.close()
        self.state = state or self.state
        self._open()

    def working(self, working):
        self.coordinator.stop()
        self._attach(working)

    def work(self):
        """Let the coordinator do all the planning and valuing that is due."""
        self.working(True)
        wait_until(lambda: not any(study.phase.is_work for study in self.studies()))
        self.working(False)

    def studies(self):
        with self.store.transaction():
            return self.store.studies()

    def call(self, rpc, secret, request, response):
        service, name = rpc.split("/")

        def send(request):
            try:
                copy = type(request).FromString(request.SerializeToString())
                answer = rpc_method(self._services[service], name)(secret, copy)
            except Exception as error:
                refusal = refusal_for(error)
                if refusal.code is Code.UNAVAILABLE:
                    raise Unavailable(str(refusal)) from error
                raise Refusal(refusal.code, str(refusal)) from error
            return response.FromString(answer.SerializeToString())

        return self.around(name, request, send) if self.around else send(request)

    def study(self, tables=None, days=30, **settings):
        tables = tables or overlapping()
        invitations = self.operator.create(terms_of(tables, **settings), days)
        return Study(self, tables, invitations)

    def contents(self):
        """All that the store holds, but for when each provider was last seen."""
        with closing(sqlite3.connect(self.state / home.STORE)) as db:
            tables = [
                name
                for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
            ]
            rows = {name: db.execute(f"SELECT * FROM {name}").fetchall() for name in tables}
        return rows | {"providers": [row[:-2] for row in rows["providers"]]}

    def on_disk(self):
        """Every byte in the state folder."""
        return b"".join(path.read_bytes() for path in self.state.iterdir() if path.is_file())


class _Idle(Coordinator):
    def tend(self):
        self.worker.stop()
        super().tend()


class Study:
    def __init__(self, world, tables, invitations):
        self.world, self.tables = world, dict(tables)
        self.invitations = {one.provider: one for one in invitations}
        self.terms = invitations[0].terms
        self.name = self.terms.name
        self.roots = dict.fromkeys(tables, world.folder / "providers")

    def state(self, name):
        return State(self.roots[name], self.invitations[name], durable=False)

    def calls(self, name):
        return Calls(self.world, self.state(name).record.credential, lambda fault: None)

    def client(self, name, user=None, link=None, **options):
        table = table_of([np.array(self.tables[name])], self.terms)
        invitation, state = self.invitations[name], self.state(name)
        return Participant(
            invitation, table, state, Calls(link or self.world), user or User(), **options
        )

    def run(self, name, user=None, **options):
        return self.client(name, user, **options).run(wait=False)

    def step(self, name):
        """Run a client until one of its messages is accepted."""
        with suppress(Stopped):
            self.client(name, link=_OneMessage(self.world)).run(wait=False)

    def invite(self, name, lost_state=False):
        self.invitations[name] = self.world.operator.invite(self.name, name)
        if lost_state:
            self.roots[name] = self.roots[name] / "anew"

    @property
    def status(self):
        return self.world.operator.status(self.name)

    @property
    def phase(self):
        with self.world.store.transaction():
            return self.world.store.study_named(self.name).phase

    def due(self):
        """The providers that the present round waits for."""
        with self.world.store.transaction():
            study = self.world.store.study_named(self.name)
            present = self.world.store.present(study)
        awaited = mode_of(self.terms).round_in(study.phase).awaits
        return [provider.name for provider in present if provider.stage is awaited]

    def reach(self, phase):
        """Go on to the start of a phase."""
        for _ in range(10 * len(self.tables)):
            if (now := self.phase) >= phase:
                break
            self.world.work() if now.is_work else self.step(self.due()[0])
        assert self.phase is phase, self.status
        return self

    def finish(self):
        """The shares, once each provider that is still there has fetched the same."""
        shares = self.reach(Phase.DONE).world.operator.result(self.name).shares
        assert {name: self.run(name).shares[name] for name in shares} == shares
        return shares

    def sent(self, name, message):
        """The bytes of a provider's newest saved message of a kind."""
        return sorted((self.state(name).folder / "messages").glob(f"{message}*.bin"))[
            -1
        ].read_bytes()


class _OneMessage:
    def __init__(self, link):
        self._link, self._accepted = link, False

    def call(self, rpc, secret, request, response):
        if self._accepted:
            raise Stopped
        answer = self._link.call(rpc, secret, request, response)
        whole = rpc.endswith("Submit") and answer.received == request.chunk.size
        self._accepted = whole or rpc.endswith("Enrol")
        return answer


def wait_until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.005)
    return found


def held(study, name):
    """The next Enrol or Submit request of a provider, which is kept from the coordinator."""
    requests = []

    def around(rpc, request, send):
        if rpc in ("Enrol", "Submit"):
            requests.append(request)
            raise Stopped
        return send(request)

    study.world.around = around
    study.step(name)
    study.world.around = None
    return requests[0]


def serving(world, download, data):
    """Have a download answered with `data`. Returns a list of what is submitted from now on."""
    submitted = []

    def around(rpc, request, send):
        if rpc == "Fetch" and request.download == download:
            return FetchResponse(
                chunk={"digest": keys.digest(data), "size": len(data), "data": data}
            )
        if rpc == "Submit":
            submitted.append(request)
        return send(request)

    world.around = around
    return submitted
