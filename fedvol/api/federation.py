"""A whole federation on this machine: the real coordinator and clients, over loopback TLS."""

import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self, Unpack

from fedvol.analysis.status import StudyStatus
from fedvol.api.invitations import save_invitation
from fedvol.api.keywords import StudyKeywords
from fedvol.api.operator import Operator
from fedvol.api.result import Result
from fedvol.api.study_file import StrPath
from fedvol.api.threads import ProviderThreads
from fedvol_client.loaded import Loaded
from fedvol_client.participant import Participant
from fedvol_client.session.state import State
from fedvol_client.session.user import User
from fedvol_client.site.spending import federation_mark
from fedvol_client.transport.calls import Calls
from fedvol_client.transport.link import GrpcLink
from fedvol_core.errors import FedvolError
from fedvol_core.notes import Note
from fedvol_core.terms import Terms
from fedvol_io.access import read_access
from fedvol_io.scratch import scratch_folder
from fedvol_server.transport.server import Server


class Federation:
    """A real coordinator on a free loopback port, for tests. Use it in a `with` block.

    `state` is its state folder, which the `fedvol study` commands accept. All of its files are
    temporary, and its studies charge no privacy account of the user who runs it.
    """

    def __init__(self) -> None:
        with ExitStack() as stack:
            self._folder = stack.enter_context(scratch_folder())
            self.state = self._folder / "coordinator"
            server = stack.enter_context(Server(self.state, "127.0.0.1:0", durable=False))
            self.address = server.address
            self._mark = federation_mark(bytes.fromhex(read_access(self.state).coordinator_key))
            self._mark.mkdir()
            stack.callback(shutil.rmtree, self._mark, ignore_errors=True)
            self._operator = stack.enter_context(Operator(self.state))
            self._stack = stack.pop_all()

    def close(self) -> None:
        """Stop the coordinator and remove its files."""
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def create_study(
        self, study: StrPath | None = None, **terms: Unpack[StudyKeywords]
    ) -> dict[str, Path]:
        """Start a study from a file of terms, keywords or both. Returns each one's invitation."""
        invitations = self._operator.create(study, **terms)
        folder = self._folder / invitations[0].study_id
        folder.mkdir()
        return {one.provider: save_invitation(one, folder) for one in invitations}

    def result(self, name: str) -> Result:
        """The operator's result. Waits while the coordinator is valuing, but not for providers."""
        self._await_work(name, User())
        return self._operator.result(name)

    def _await_work(self, name: str, user: User) -> StudyStatus:
        status = self._operator.wait(name, user.status)
        if status.phase.is_work:  # the coordinator itself is stuck
            raise FedvolError(status.reason)
        return status

    def _run(
        self, terms: Terms, tables: Mapping[str, Loaded], user: User, pool: ProviderThreads
    ) -> Result:
        invitations = self._operator.create(terms)
        # One connection and a few threads serve all the clients, so that a thousand fit. Each
        # takes a step whenever the study waits for it.
        with GrpcLink(invitations[0].coordinator) as link:
            clients = {
                one.provider: Participant(
                    one,
                    tables[one.provider].table,
                    State(self._folder / "providers", one, durable=False),
                    Calls(link),
                    _Simulated(one.provider, user),
                    accepted_min_group=terms.min_group,
                )
                for one in invitations
            }
            while (status := self._await_work(terms.name, user)).phase.is_collecting:
                doing = Note("running-clients", {"clients": len(status.awaited)})
                pool.map(lambda name: clients[name].step(), status.awaited, doing)
        if not status.result_id:
            raise FedvolError(status.reason)
        return self._operator.result(terms.name)


class _Simulated(User):
    def __init__(self, name: str, user: User) -> None:
        self._name, self._user = name, user

    def warn(self, text: str) -> None:
        self._user.tell(f"{self._name}: {text}")
