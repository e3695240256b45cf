"""Exact answers for nearly the same rows can be subtracted, so a client refuses to give both."""

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

import numpy as np

from fedvol_client.session.logs import is_as_written
from fedvol_client.session.state import State
from fedvol_client.site.history import read_participation, study_folders
from fedvol_client.summary import Table
from fedvol_client.summary.outofcore.workspace import Columns
from fedvol_core.arrays import Ints, strides
from fedvol_core.errors import FedvolError, InputError, listed
from fedvol_core.protocol import wire
from fedvol_core.terms import Terms
from fedvol_core.trusted import codec
from fedvol_core.utilities.hashing import row_hashes
from fedvol_core.utilities.scale import Moments
from fedvol_protos import documents_pb2 as pb

FEW_ROWS = 20  # added or removed; a changed row is both
_BUCKETS = 1024
_SCALING = attrgetter("min", "max", "transform")


def keep_tally(state: State, enrolment_file: str, table: Table) -> None:
    """Note which rows an enrolment describes, so that later tables can be held against them."""
    state.write(_tally_file(enrolment_file), _tally(table).astype("<i8").tobytes())


def check_no_repeat(state: State, table: Table) -> None:
    """Raise InputError if this state folder has answered for all but a few of these rows."""
    studies, ours = set(), None
    for terms, moments, tally in _sent(state.root):
        # Other settings make other numbers of the same row, and a tally may be missing or damaged.
        if tally is None or _reading(terms) != _reading(table.terms):
            is_near = any(_are_near(table.moments, moments, one) for one in _pairings(table, terms))
        else:
            ours = _tally(table) if ours is None else ours
            # Unrelated tables differ in all their rows, even if those are few.
            apart, sizes = np.abs(ours - tally).sum(axis=1), ours.sum(axis=1)
            rows, distinct = (apart > 0) & (apart <= np.minimum(FEW_ROWS, sizes / 2))
            # Unrelated tables of a few possible rows hold nearly the same distinct ones.
            is_near = bool(rows or (distinct and 2 * table.distinct_rows > table.rows))
        if is_near:
            studies.add(terms.name)
    if studies:
        raise InputError(
            f"This table differs by only a few rows from one that you sent to "
            f"{listed(sorted(studies))}. Whoever has both exact answers can subtract them and read "
            "those rows, so nothing was sent. Send the same rows as then, or ask the operator for "
            "a private study. If the tables are unrelated, or your site accepts that those rows "
            "are disclosed, join with a new --state folder."
        )


def _tally_file(enrolment_file: str) -> str:
    return f"tally-{Path(enrolment_file).name}"


def _tally(table: Table) -> Ints:
    """How many rows, and how many distinct ones, hash to each bucket.

    Two tallies differ by at most the rows that do.
    """
    tallies = table.workspace.run(_tally_part, ((part,) for part in table.parts))
    return sum((tally for _, tally in tallies), np.zeros((2, _BUCKETS), dtype=np.int64))


def _tally_part(part: Columns) -> tuple[list[Columns], Ints]:
    (rows, counts), tally = part, np.zeros((2, _BUCKETS), dtype=np.int64)
    for some in strides(*rows.shape):
        buckets = row_hashes(rows[some].view(np.uint64)) % _BUCKETS
        np.add.at(tally[0], buckets, counts[some])
        np.add.at(tally[1], buckets, 1)
    return [], tally


def _reading(terms: Terms) -> object:
    return terms.read_columns, terms.person


def _sent(root: Path) -> Iterator[tuple[Terms, Moments, Ints | None]]:
    """Each exact enrolment that may have left the state folder."""
    for folder in study_folders(root):
        try:
            past = read_participation(folder)
        except (FedvolError, OSError, ValueError):
            continue  # another study's damaged folder must not keep a provider out of this one
        if past.terms.epsilon:
            continue  # noisy answers expose nothing when subtracted
        for entry in {entry.file: entry for entry in past.entries}.values():
            if entry.kind == "enrolment" and (data := past.message(entry)):
                enrolment = wire.parse(pb.Enrolment, wire.parse(pb.Signed, data).payload)
                moments = codec.read_moments(enrolment, len(past.terms.features))
                path = folder / _tally_file(entry.file)
                tally = path.read_bytes() if path.is_file() else b""
                is_whole = len(tally) == 16 * _BUCKETS and is_as_written(folder, path.name, tally)
                counts = np.frombuffer(tally, "<i8").reshape(2, -1) if is_whole else None
                yield past.terms, moments, counts


def _pairings(table: Table, earlier: Terms) -> Iterator[list[tuple[int, int]]]:
    """Ways in which features now may be those of earlier terms, as pairs of their places."""
    ours, theirs = table.terms.feature_columns, earlier.feature_columns
    place = {name.casefold(): at for at, name in enumerate(earlier.features)}
    names = [name.casefold() for name in table.terms.features]
    named = [(at, place[name]) for at, name in enumerate(names) if name in place]
    renamed = [(at, at) for at, name in enumerate(names[: len(theirs)]) if name not in place]
    for pairs in (named, renamed):
        yield pairs
        # A new bound on one column must not hide that the others are nearly the same.
        yield [(a, b) for a, b in pairs if _SCALING(ours[a]) == _SCALING(theirs[b])]


def _are_near(ours: Moments, theirs: Moments, pairs: list[tuple[int, int]]) -> bool:
    """Whether these features differ, but far less than two samples of one source would."""
    if not (pairs := [pair for pair in pairs if ours.squares[pair[0]] > 0]):
        return False
    a, b = np.array(pairs).T
    count, more = ours.count[a], np.abs(ours.count[a] - theirs.count[b])
    # In standard errors. Changing k of n rows moves each by about √(k / n), and all by about √2.
    means = np.abs(ours.mean[a] - theirs.mean[b]) * count / np.sqrt(ours.squares[a])
    spreads = np.abs(theirs.squares[b] / ours.squares[a] - 1) * np.sqrt(count / 2)
    moved, near = np.r_[means, spreads], min(np.sqrt(FEW_ROWS / count.max()), 0.5)
    is_same = not more.any() and moved.max() < 1e-9
    return bool(not is_same and np.median(more) <= FEW_ROWS and np.mean(moved <= near) >= 0.75)
