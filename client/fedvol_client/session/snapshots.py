"""When a provider's snapshot of its rows is kept, and when it is erased."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fedvol_client.reading import ReadOptions, Source
from fedvol_client.reading.formats.databases import is_url
from fedvol_client.reading.snapshot import Snapshot
from fedvol_client.session.outbox import Declined, Stopped
from fedvol_client.session.state import State
from fedvol_core.errors import InputError
from fedvol_core.protocol.keys import digest
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_io.scratch import remove_abandoned

_FOLDER = "snapshots"
# What a coordinator answers once the study is deleted, or the provider removed from it.
_SHUT_OUT = (Code.UNAUTHENTICATED, Code.PERMISSION_DENIED, Code.NOT_FOUND)


def snapshot_of(state: State, sources: Sequence[Source], options: ReadOptions) -> Snapshot:
    """The snapshot of these sources. A new invitation starts afresh, and so has its own."""
    names = [
        str(source if is_url(source) else Path(source).resolve())
        if isinstance(source, str | os.PathLike)
        else "in memory"
        for source in sources
    ]
    plain = ReadOptions()  # left out, so that a later release's options do not change the name
    chosen = {key: value for key, value in vars(options).items() if value != getattr(plain, key)}
    for key in ("password_file", "not_person"):  # they change no row
        chosen.pop(key, None)
    origin = json.dumps([state.token_digest, names, chosen], sort_keys=True, default=dict)
    return Snapshot(state.folder / _FOLDER / digest(origin.encode()).hex()[:12])


def erase_leftovers(state: State) -> None:
    """The copies of rows that killed runs left."""
    remove_abandoned()
    remove_abandoned(state.folder / _FOLDER)


def erase_snapshots(state: State) -> None:
    """Once the study has ended for this provider."""
    remove_abandoned()
    if (state.folder / _FOLDER).is_dir():
        shutil.rmtree(state.folder / _FOLDER)


@contextmanager
def erasing_when_shut_out(state: State) -> Iterator[None]:
    """Around leaving: a study that no longer knows the provider has ended for it too."""
    try:
        yield
    except Refusal as refusal:
        if refusal.code in _SHUT_OUT:
            erase_snapshots(state)
        raise


@contextmanager
def erasing_when_useless(snapshot: Snapshot, state: State) -> Iterator[None]:
    """Around a run of the client: keep the snapshot only if a later run can need it."""
    try:
        yield
    except Stopped:
        erase_snapshots(state)
        raise
    except Refusal as refusal:
        if refusal.code in _SHUT_OUT or (
            refusal.code is Code.INVALID_ARGUMENT and not state.is_enrolled
        ):
            snapshot.erase()
        raise
    except InputError as error:
        # A table that was never sent may yet be mended. An enrolment may be on its way by hand.
        if not state.is_enrolled and (isinstance(error, Declined) or not state.has("audit.jsonl")):
            snapshot.erase()
        raise
