"""A whole federation on this machine: the real coordinator and clients, over loopback TLS."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Self, Unpack

import numpy as np

from fedvol.analysis.status import StudyStatus
from fedvol.api.invitations import save_invitation
from fedvol.api.keywords import StudyKeywords, TermKeywords
from fedvol.api.operator import Operator
from fedvol.api.result import Result
from fedvol.api.study_file import StrPath, settings_from
from fedvol_client.reading import ReadOptions, complete_terms
from fedvol_client.reading.completion import may_be_misspelt
from fedvol_client.session.outbox import check_size
from fedvol_client.session.participant import Participant
from fedvol_client.session.state import State
from fedvol_client.session.user import User, WarningUser
from fedvol_client.summary.loaded import Data, Loaded, load, options_of, sources_of
from fedvol_client.summary.outofcore.workspace import Answer, counted, processors
from fedvol_client.transport.calls import Calls
from fedvol_client.transport.link import GrpcLink
from fedvol_core.errors import FedvolError, InputError, quoted
from fedvol_core.feasibility import check_study
from fedvol_core.notes import Note
from fedvol_core.protocol.phases import Phase
from fedvol_core.reference.pooled import check_poolable, pooled_shares
from fedvol_core.releases import release_of
from fedvol_core.terms import Terms, parse_terms
from fedvol_core.wording import words
from fedvol_server.transport.server import Server

_GLANCE_SECONDS = 0.01  # between looks at whether the last client has enrolled


class Federation:
    """A real coordinator on a free loopback port, for tests. Use it in a `with` block.

    `state` is its state folder, which the `fedvol study` commands accept. All of its files are
    temporary.
    """

    def __init__(self) -> None:
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fedvol-")))
            self.state = self._folder / "coordinator"
            server = stack.enter_context(Server(self.state, "127.0.0.1:0", durable=False))
            self.address = server.address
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
        while True:
            status = self._operator.status(name, wait_seconds=20)
            if status.blocked and status.reason:  # the coordinator itself is stuck
                raise FedvolError(status.reason)
            if status.phase is Phase.VALUING:
                user.status(Note("valuing", {"done": status.progress}))
            elif not status.phase.is_work:
                return status

    def _run(self, terms: Terms, tables: Mapping[str, Loaded], user: User, crew: "_Crew") -> Result:
        invitations = self._operator.create(terms)
        # One connection and a few threads serve all the clients, so that a thousand fit. Each is
        # run whenever the study waits for it, as a provider's cron job would run it.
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

            def run(name: str) -> None:
                clients[name].run(wait=False)

            def all_enrolled() -> bool:
                return self._operator.status(terms.name).phase is not Phase.ENROL

            crew.enrol(run, list(clients), all_enrolled)
            while (status := self._await_work(terms.name, user)).phase.is_collecting:
                awaited = release_of(terms).round_in(status.phase).awaits
                due = [p.name for p in status.providers if p.stage is awaited]
                crew.map(run, due, Note("running-clients", {"clients": len(due)}))
        if status.phase is not Phase.DONE:
            raise FedvolError(status.reason)
        return self._operator.result(terms.name)


class _Simulated(User):
    def __init__(self, name: str, user: User) -> None:
        self._name, self._user = name, user

    def warn(self, text: str) -> None:
        self._user.tell(f"{self._name}: {text}")


class _Crew:
    """Threads for the providers' work, which all stop soon after an error or Ctrl-C."""

    def __init__(self, user: User) -> None:
        self._user = user
        self._count = min(8, processors())
        self._stopping = False

    def heed(self, status: Note) -> None:
        """A table's status: it is called between any two pieces of work on the table."""
        if self._stopping:
            raise CancelledError

    def map(self, work: Callable[[str], Answer], names: Sequence[str], doing: Note) -> list[Answer]:
        self._user.status(doing)
        with self._threads() as threads:
            return self._results([threads.submit(work, name) for name in names], doing)

    def enrol(
        self, run: Callable[[str], object], names: Sequence[str], all_enrolled: Callable[[], bool]
    ) -> None:
        """Run each client, and again as soon as all have enrolled.

        The last to enrol goes straight on to its cells, and must not have the machine to itself.
        """
        doing = Note("running-clients", {"clients": len(names)})
        self._user.status(doing)
        with self._threads() as threads:
            first = [threads.submit(run, name) for name in names]
            ended = counted(
                as_completed(first), len(first), doing.code, self._user.status, **doing.facts
            )
            busy = set(first).difference(islice(ended, max(0, len(first) - self._count)))
            while busy and not all_enrolled():
                busy = wait(busy, _GLANCE_SECONDS).not_done

            def again(name: str, earlier: Future[object]) -> None:
                earlier.result()
                run(name)

            if all_enrolled():
                pairs = sorted(zip(names, first, strict=True), key=lambda pair: not pair[1].done())
                self._results([threads.submit(again, *pair) for pair in pairs], doing)
            for future in first:
                future.result()

    def _results(self, futures: Sequence[Future[Answer]], doing: Note) -> list[Answer]:
        results = (future.result() for future in futures)
        return list(counted(results, len(futures), doing.code, self._user.status, **doing.facts))

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor]:
        with ThreadPoolExecutor(self._count) as threads:
            try:
                yield threads
            except BaseException:
                self._stopping = True
                threads.shutdown(cancel_futures=True)
                raise


def simulate(
    tables: Mapping[str, Data],
    study: StrPath | None = None,
    *,
    check: bool = False,
    reading: ReadOptions | None = None,
    **terms: Unpack[TermKeywords],
) -> Result:
    """Value named tables as a federation would, with a client for each.

    A table is a path, an array or a data frame, or a list of them. `study` is a file of terms, and
    keywords such as `omega=0.1` set terms too. `check=True` adds `pooled_shares`, computed the
    plain way from all the rows. What had to be assumed in reading a table is raised as a warning.
    """
    settings = settings_from(study, terms)
    return run_simulation(tables, settings, options_of(reading), check, WarningUser())[0]


def run_simulation(
    tables: Mapping[str, Data],
    settings: Mapping[str, object],
    reading: ReadOptions,
    check: bool = False,
    user: User | None = None,
) -> tuple[Result, dict[str, Loaded]]:
    if not (isinstance(tables, Mapping) and tables and all(isinstance(n, str) for n in tables)):
        raise InputError('Give the tables by name, such as {"audi": frame, "bmw": "bmw.csv"}.')
    user = user or User()
    sources = {name: sources_of(data) for name, data in tables.items()}
    settings, notes = complete_terms(sources, settings, reading)
    for note in notes:
        # Such a column may be misspelt in one file, and the shares differ without it.
        (user.warn if may_be_misspelt(note) else user.tell)(words(note))
    terms = parse_terms({"name": "simulation"} | settings | {"providers": list(tables)})
    check_study(terms)
    if check:
        check_poolable(len(tables))

    # With a table for every processor, threads within a table would only take more memory.
    each = 1 if len(sources) >= processors() else None
    crew = _Crew(user)
    read = crew.map(
        lambda name: load(sources[name], terms, reading, name, status=crew.heed, threads=each),
        list(sources),
        Note("reading-tables"),
    )
    loaded = dict(zip(sources, read, strict=True))
    for name, one in loaded.items():
        check_size(one.table.distinct_rows, "distinct rows", one.table, name)
        for assumption in one.report.assumptions:
            user.warn(assumption)
        if one.losses():
            user.tell(f"{quoted(name)}: {one.sentence()}")

    with Federation() as federation:
        result = federation._run(terms, loaded, user, crew)
    if check:
        user.status(Note("valuing-pooled-rows"))
        rows = [np.repeat(*one.table.in_memory(), axis=0) for one in loaded.values()]
        try:
            pooled = dict(zip(loaded, pooled_shares(rows, terms).tolist(), strict=True))
            result = dataclasses.replace(result, pooled_shares=pooled)
        except InputError as error:
            user.warn(f"The pooled rows give no shares to compare with. {error}")
    return result, loaded
