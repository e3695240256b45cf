"""Exact answers for nearly the same rows can be subtracted, so a client looks for earlier ones."""

from collections.abc import Iterator

import numpy as np

from fedvol_client.session.state import State
from fedvol_client.site.history import read_participation, study_folders
from fedvol_core.errors import FedvolError, listed
from fedvol_core.protocol import wire
from fedvol_core.terms import Terms
from fedvol_core.trusted import codec
from fedvol_core.utilities.scale import Moments
from fedvol_protos import documents_pb2 as pb

NEARLY = 0.1  # of the rows


def repeat_warning(state: State, terms: Terms, moments: Moments) -> str | None:
    """A warning if this folder has answered for nearly the same rows, here or in another study."""
    studies = {
        name
        for name, study_id, theirs, features in _enrolments(state)
        if _nearly_same(terms.features, moments, features, theirs)
        # Sending one study the same figures again tells it nothing.
        and not (study_id == state.record.study_id and _equal(moments, theirs))
    }
    if not studies:
        return None
    return (
        f"You have answered {listed(sorted(studies))} for the same or nearly the same rows. "
        "Whoever sees both answers can subtract them, which may expose the rows that differ."
    )


def _enrolments(state: State) -> Iterator[tuple[str, str, Moments, tuple[str, ...]]]:
    for folder in study_folders(state.root):
        try:
            past = read_participation(folder)
        except (FedvolError, OSError, ValueError):
            continue  # another study's damaged folder must not keep a provider out of this one
        if past.terms.epsilon:
            continue  # noisy answers expose nothing when subtracted
        for entry in {entry.file: entry for entry in past.entries}.values():
            if entry.kind == "enrolment" and (data := past.message(entry)):
                enrolment = wire.parse(pb.Enrolment, wire.parse(pb.Signed, data).payload)
                features = past.terms.features
                moments = codec.read_moments(enrolment, len(features))
                yield past.terms.name, enrolment.study_id, moments, features


def _equal(ours: Moments, theirs: Moments) -> bool:
    return all(map(np.array_equal, vars(ours).values(), vars(theirs).values()))


def _nearly_same(
    features: tuple[str, ...], ours: Moments, other_features: tuple[str, ...], theirs: Moments
) -> bool:
    """Whether the common features agree far more closely than two samples of one source would.

    Moments, unlike hashes of rows, can be compared between studies with different columns.
    """
    place = {name.casefold(): index for index, name in enumerate(other_features)}
    pairs = [
        (index, place[name.casefold()])
        for index, name in enumerate(features)
        if name.casefold() in place and ours.squares[index] > 0
    ]
    if not pairs:
        return False
    a, b = np.array(pairs).T
    count = ours.count[a]
    # Changing k of n rows moves a mean by about √(k / n) of its standard error, and drawing all
    # of them afresh by about √2.
    moved = np.abs(ours.mean[a] - theirs.mean[b]) * count / np.sqrt(ours.squares[a])
    alike = np.abs(count - theirs.count[b]) <= NEARLY * count + 4
    return bool(alike.mean() >= 0.5 and np.median(moved) <= np.sqrt(NEARLY + 4 / count.max()))
