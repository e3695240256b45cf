"""A provider's side for Python users and the commands: load a table, and take part."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fedvol.api.result import Result
from fedvol.api.row_counts import keep_counts
from fedvol.api.study_file import StrPath
from fedvol_client.reading import ReadOptions, ReadReport, Source
from fedvol_client.session.history import repeat_warning
from fedvol_client.session.invitation import Invitation, read_invitation
from fedvol_client.session.participant import Participant
from fedvol_client.session.provider_key import read_provider_key
from fedvol_client.session.state import State, default_root
from fedvol_client.session.user import User, WarningUser
from fedvol_client.summary import Table
from fedvol_client.summary.loading import load_here, load_on_cluster
from fedvol_client.summary.outofcore.workspace import Status
from fedvol_client.summary.table import silent
from fedvol_client.transport.calls import Calls, Link
from fedvol_client.transport.link import GrpcLink, Route
from fedvol_core.errors import InputError, listed
from fedvol_core.terms import Terms
from fedvol_protos.documents_pb2 import Evidence

Data = Source | Sequence[Source]


@dataclass(frozen=True)
class Loaded:
    """A provider's table, and how it was read. Leaving its `with` block frees what it spilled."""

    table: Table
    report: ReadReport

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.table.close()

    def losses(self) -> list[str]:
        """A phrase for each way in which rows were left out or changed."""
        report, table = self.report, self.table
        missing = [column for column, count in report.missing.items() if count]
        clipped = {column: count for column, count in report.clipped.items() if count}
        phrases = []
        if report.rows_dropped:
            phrases.append(f"{report.rows_dropped:,} dropped for lack of {listed(missing)}")
        if table.withheld:
            columns = listed(table.withheld_for)
            phrases.append(f"{table.withheld:,} withheld because {columns} would single them out")
        if clipped:
            count = sum(clipped.values())
            phrases.append(f"{count:,} value{'s' * (count > 1)} clipped in {listed([*clipped])}")
        return phrases

    def sentence(self) -> str:
        counts = f"{self.report.rows_read:,} rows read, {self.table.rows:,} used"
        return "; ".join([counts, *self.losses()]) + "."


def sources_of(data: Data) -> list[Source]:
    """One table may be given as one source or as a list of them."""
    if isinstance(data, list | tuple) and not (data and isinstance(data[0], list | tuple)):
        return list(data)
    return [data]  # type: ignore[list-item]


def options_of(reading: ReadOptions | None) -> ReadOptions:
    if not isinstance(reading, ReadOptions | None):
        raise InputError('reading must be a fedvol.ReadOptions, such as ReadOptions(decimal=",").')
    return reading or ReadOptions()


def load(
    sources: Sequence[Source],
    terms: Terms,
    options: ReadOptions,
    name: str,
    *,
    spill: Path | None = None,
    dask: str | None = None,
    status: Status = silent,
    threads: int | None = None,
) -> Loaded:
    """Read and summarise a table, on the Dask cluster at the address `dask` if there is one.

    What memory cannot hold goes into the folder `spill`, which is made only if that happens. None
    is the system's temporary folder. `status` also hears of later work on the table.
    """
    if dask is None:
        return Loaded(*load_here(sources, terms, options, name, spill, threads, status))
    return Loaded(*load_on_cluster(sources, terms, options, name, dask, status))


def take_part(
    invitation: Invitation,
    table: Table,
    state: State,
    link: Link,
    user: User,
    *,
    wait: bool,
    provider_key: StrPath | None,
    accept_min_group: int | None,
) -> Result | None:
    key = b"" if provider_key is None else read_provider_key(Path(provider_key))
    if (
        Participant(invitation, table, state, Calls(link), user, key, accept_min_group).run(wait)
        is None
    ):
        return None
    return saved_result(state)


def saved_result(state: State) -> Result | None:
    evidence = state.read("evidence.bin")
    return Result._from_evidence(Evidence.FromString(evidence)) if evidence else None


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
    proxy: str | None = None,
    ca: StrPath | None = None,
) -> Result | None:
    """Take part in a study as `fedvol join --yes` does: calling this agrees to the terms.

    `data` is a path, an array or a data frame, or a list of them that make one table. With
    `wait=False` this does what it can and returns None if there is no result yet; call it again.
    `dask` is the address of the provider's own Dask scheduler, whose workers then read the files.
    `again`, `proxy` and `ca` are as the options of those names.
    """
    invited = read_invitation(Path(invitation))
    folder = State(default_root() if state is None else Path(state), invited)
    if not again and (result := saved_result(folder)):
        return result
    sources, options, spill = sources_of(data), options_of(reading), folder.folder / "spill"
    with (
        GrpcLink(invited.coordinator, Route(proxy, None if ca is None else Path(ca))) as link,
        load(sources, invited.terms, options, invited.provider, spill=spill, dask=dask) as loaded,
    ):
        user = WarningUser()
        if not folder.is_enrolled:
            repeat = repeat_warning(folder, invited.terms, loaded.table.moments)
            for warning in filter(None, [*loaded.report.assumptions, repeat]):
                user.warn(warning)
        keep_counts(folder, loaded)
        return take_part(
            invited,
            loaded.table,
            folder,
            link,
            user,
            wait=wait,
            provider_key=provider_key,
            accept_min_group=accept_min_group,
        )
