"""Taking part in a study, and leaving it. Python and the commands both come through here."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from fedvol.analysis.preflight import strays
from fedvol.api.result import Result
from fedvol.api.study_file import StrPath
from fedvol_client.exchange.inside import AwaitingReply, Exchange
from fedvol_client.exchange.relay import Relay
from fedvol_client.loaded import Data, Loaded, load, options_of, sources_of
from fedvol_client.modes import wing_of
from fedvol_client.participant import Participant
from fedvol_client.reading import ReadOptions
from fedvol_client.reading.doubts import check_doubts
from fedvol_client.reading.sources import is_database
from fedvol_client.reading.values.models import require_downloaded
from fedvol_client.row_counts import keep_counts
from fedvol_client.session.invitation import Invitation, read_invitation
from fedvol_client.session.outbox import Declined
from fedvol_client.session.provider_key import read_provider_key
from fedvol_client.session.snapshots import (
    erase_leftovers,
    erase_snapshots,
    erasing_when_shut_out,
    erasing_when_useless,
    snapshot_of,
)
from fedvol_client.session.state import State, default_root
from fedvol_client.session.user import User, WarningUser
from fedvol_client.site.approval import check_approval
from fedvol_client.site.policy import Policy, read_policy
from fedvol_client.site.spending import Bill, source_marks
from fedvol_client.transport.calls import Calls
from fedvol_client.transport.interface import Transport
from fedvol_client.transport.link import GrpcLink, Route
from fedvol_core.errors import FedvolError, InputError, quoted
from fedvol_core.notes import Note
from fedvol_core.protocol import wire
from fedvol_core.wording import words
from fedvol_protos.documents_pb2 import Evidence


def join(
    invitation: StrPath,
    data: Data,
    *,
    state: StrPath | None = None,
    wait: bool = True,
    again: bool = False,
    reading: ReadOptions | None = None,
    provider_key: StrPath | None = None,
    accept_min_group: int | None = None,
    dask: str | None = None,
    snapshot: bool | None = None,
    proxy: str | None = None,
    ca: StrPath | None = None,
    exchange: StrPath | None = None,
    policy: StrPath | None = None,
    approved: str | None = None,
    trust_coordinator: bool = False,
) -> Result | None:
    """Take part in a study as `fedvol join --yes` does: calling this agrees to the terms.

    `invitation` is the file that the operator sent. `data` is a path, an array or a data frame, or
    a list of them that make one table. `state` is the folder for keys and sent messages; pass the
    same one each time. With `wait=False` this does what it can, and returns None if there is no
    result yet: call it again later. The other arguments are as the options of those names.
    With `exchange` it opens no connection, and returns None whenever that folder must be carried.
    A study that is not private is refused unless you pass `trust_coordinator=True`.
    Risks, stray values and what had to be assumed in reading the table are raised as warnings.
    """
    invited, folder = opened(invitation, state)
    user = WarningUser()

    def warn_first(loaded: Loaded) -> None:
        if not folder.is_enrolled:
            with suppress(Declined):  # the client will decline, and say why at both ends
                wing_of(invited.terms).check_table(loaded.table, invited.provider)
            clipped = map(words, loaded.heavy_clipping())
            doubts = [*strays(loaded.table), *wing_of(invited.terms).advice(loaded.table)]
            for warning in [*loaded.report.assumptions, *doubts, *clipped]:
                user.warn(warning)

    return take_part(
        invited,
        data,
        folder,
        user,
        warn_first,
        wait=wait,
        again=again,
        reading=options_of(reading),
        provider_key=b"" if provider_key is None else read_provider_key(Path(provider_key)),
        accept_min_group=accept_min_group,
        dask=dask,
        snapshot=snapshot,
        route=Route(proxy, None if ca is None else Path(ca)),
        exchange=None if exchange is None else Path(exchange),
        policy=read_policy(None if policy is None else Path(policy)),
        approved=approved,
        trust_coordinator=trust_coordinator,
    )


def leave(
    invitation: StrPath,
    *,
    state: StrPath | None = None,
    proxy: str | None = None,
    ca: StrPath | None = None,
    exchange: StrPath | None = None,
) -> None:
    """Leave a study for good, and have your submissions erased, as `fedvol leave --yes` does.

    You get no share of a study that is still running. A result already made stands.
    """
    route = Route(proxy, None if ca is None else Path(ca))
    folder = None if exchange is None else Path(exchange)
    leave_study(*opened(invitation, state), User(), route, lambda: None, folder)


def relay(
    folder: StrPath, *, wait: bool = True, proxy: str | None = None, ca: StrPath | None = None
) -> Path | None:
    """Deliver what `join(exchange=folder)` wrote, and write the reply, as `fedvol relay` does.

    Returns the reply's file. That is None if no reply is due, or with `wait=False` if none is
    ready yet.
    """
    return relay_folder(Path(folder), User(), Route(proxy, None if ca is None else Path(ca)), wait)


def relay_folder(folder: Path, user: User, route: Route, wait: bool) -> Path | None:
    """The work of `relay`, which the command shares."""
    trip = Relay(folder, user)
    with GrpcLink(trip.endpoint, route) as link:
        return trip.run(link, wait)


def take_part(
    invitation: Invitation,
    data: Data,
    state: State,
    user: User,
    consent: Callable[[Loaded], None],
    *,
    wait: bool,
    again: bool,
    reading: ReadOptions,
    provider_key: bytes,
    accept_min_group: int | None,
    dask: str | None,
    route: Route,
    policy: Policy,
    trust_coordinator: bool,
    approved: str | None = None,
    exchange: Path | None = None,
    snapshot: bool | None = None,
) -> Result | None:
    """Read the table and answer the rounds. `consent` may raise before anything is sent.

    `snapshot` keeps the rows for later runs. By default those of a database are kept.
    """
    if not again and (result := saved_result(state)):
        erase_snapshots(state)
        user.tell("This is the result saved earlier; the files were not read. --again asks anew.")
        return result
    sources, terms, name = sources_of(data), invitation.terms, invitation.provider
    policy.check(terms)
    if trust_coordinator is not True and not state.is_enrolled:
        wing_of(terms).check_without_trust(terms)
    if exchange and not reading.model_folder:
        require_downloaded(terms.columns)
    bill = Bill(state, invitation, policy, source_marks(sources, reading))
    bill.check()
    spill = state.folder / "spill"
    if snapshot and dask:
        raise InputError("A snapshot is kept on this machine, so it cannot go with dask.")
    erase_leftovers(state)
    copy = snapshot_of(state, sources, reading)
    if snapshot is None:
        snapshot = not dask and (copy.exists() or any(map(is_database, sources)))
    if snapshot and copy.exists():
        user.tell("The rows come from the snapshot that was taken earlier, not from the source.")
    with (
        closing(copy),
        _transport(invitation, state, user, route, exchange) as transport,
        load(
            sources,
            terms,
            reading,
            name,
            spill=spill,
            dask=dask,
            status=user.status,
            snapshot=copy if snapshot else None,
        ) as loaded,
    ):
        if not (state.is_enrolled or (snapshot and copy.exists())):
            check_doubts(sources, terms, reading, loaded.report, name)
        if approved is not None:
            check_approval(approved, invitation, loaded.table)
        wing_of(terms).check_history(loaded.table, state)
        consent(loaded)
        with state.locked():
            bill.charge()
            if not state.is_enrolled:
                state.log_consent(user.consents_by, approved, policy.settings)
        keep_counts(state, loaded)
        if not state.is_enrolled or loaded.table.digest == state.record.table:
            copy.keep()
        client = Participant(
            invitation, loaded.table, state, transport, user, provider_key, accept_min_group
        )
        try:
            with erasing_when_useless(copy, state):
                outcome = client.run(wait)
        except AwaitingReply:
            return None
        if outcome is None:
            return None
        erase_snapshots(state)
        return saved_result(state)


def leave_study(
    invitation: Invitation,
    state: State,
    user: User,
    route: Route,
    confirm: Callable[[], None],
    exchange: Path | None = None,
) -> None:
    """Tell the coordinator, and log that as any message is logged. `confirm` may raise first."""
    erase_leftovers(state)
    if not state.has("state.json"):
        erase_snapshots(state)
        raise InputError(
            f"{state.root} has not joined {quoted(invitation.terms.name)}. Pass the --state folder "
            "that joined it. If you never did, the coordinator has nothing of yours, and the "
            "operator can remove you."
        )

    def on_retry(fault: str) -> None:
        user.status(Note("retrying", {"fault": fault}))

    with _transport(invitation, state, user, route, exchange) as transport:
        confirm()
        with state.locked():
            state.write("messages/leave.bin", b"")
            state.log("leave", "messages/leave.bin", b"")
            transport.credential, transport.on_retry = state.record.credential, on_retry
            with erasing_when_shut_out(state):
                transport.leave()
            if transport.is_connected:
                state.log_delivery(b"")
            erase_snapshots(state)


@contextmanager
def _transport(
    invitation: Invitation, state: State, user: User, route: Route, exchange: Path | None
) -> Iterator[Transport]:
    if exchange:
        yield Exchange(exchange, invitation, state, user)
    else:
        with GrpcLink(invitation.coordinator, route) as link:
            yield Calls(link)


def saved_result(state: State) -> Result | None:
    """The result that an earlier run fetched into the state folder, if there is one."""
    try:
        data = state.read("evidence.bin")
        return None if data is None else Result._from_evidence(wire.parse(Evidence, data))
    except FedvolError:
        raise FedvolError(
            f"{state.folder / 'evidence.bin'} is damaged. Run `fedvol join` with --again to fetch "
            "the result anew, or restore the file from a backup."
        ) from None


def opened(invitation: StrPath, state: StrPath | None) -> tuple[Invitation, State]:
    """An invitation, and its study's place in the state folder."""
    invited = read_invitation(Path(invitation))
    return invited, State(default_root() if state is None else Path(state), invited)
