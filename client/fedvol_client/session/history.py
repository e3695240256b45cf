"""The studies that a state folder has taken part in: their audit logs, and repeats among them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fedvol_client.session.state import EVENTS_LOG, MESSAGES_LOG, TERMS, State
from fedvol_core.errors import FedvolError, listed
from fedvol_core.modes import mode_of
from fedvol_core.protocol import wire
from fedvol_core.protocol.keys import digest
from fedvol_core.terms import Terms, terms_from_json
from fedvol_core.utilities.scale import Moments
from fedvol_protos import documents_pb2 as pb

NEARLY = 0.1  # of the rows


@dataclass(frozen=True)
class Entry:
    """One time that a message was about to be sent."""

    time: str
    to: str
    kind: str
    file: str
    bytes: int
    sha256: str
    delivery: str  # "delivered", "refused", or "saved" if no answer to that message ever came


@dataclass(frozen=True)
class Consent:
    """One time that the site agreed to a study's terms."""

    time: str
    how: str  # "prompt", "--yes" or "program"
    account: str  # on this machine
    terms: str  # their fingerprint
    approved: str | None
    policy: dict[str, object]


@dataclass(frozen=True)
class Participation:
    """What a state folder records of one study."""

    folder: Path
    terms: Terms
    entries: list[Entry]
    consents: list[Consent]

    def message(self, entry: Entry) -> bytes | None:
        """The bytes that were sent, unless they have since been changed or deleted."""
        path = self.folder / "messages" / Path(entry.file).name
        data = path.read_bytes() if path.is_file() else None
        return data if data is not None and digest(data).hex() == entry.sha256 else None


def read_participation(folder: Path) -> Participation:
    """The messages and consents in one study's folder, with what became of each message."""
    events = [*_lines(folder / EVENTS_LOG)]
    answers = {e.get("sha256"): "refused" for e in events if e.get("event") == "refused"}
    answers |= {e.get("sha256"): "delivered" for e in events if e.get("event") == "delivered"}
    entries, consents = [], []
    for line in _lines(folder / MESSAGES_LOG):
        with suppress(TypeError):
            entries.append(Entry(**line, delivery=answers.get(line.get("sha256"), "saved")))
    for event in events:
        if event.pop("event", None) == "consent":
            with suppress(TypeError):
                consents.append(Consent(**event))
    terms = terms_from_json((folder / TERMS).read_text("utf-8"))
    return Participation(folder, terms, entries, consents)


def _lines(log: Path) -> Iterator[dict[str, Any]]:
    for line in log.read_bytes().splitlines() if log.exists() else ():
        with suppress(TypeError, ValueError):  # cut short by a crash
            yield dict(json.loads(line))


def study_folders(root: Path) -> list[Path]:
    """The folders in a state folder that hold a study's logs."""
    logs = (log for name in (MESSAGES_LOG, EVENTS_LOG) for log in root.glob(f"*/{name}"))
    return sorted({log.parent for log in logs})


def repeat_warning(state: State, terms: Terms, moments: Moments) -> str | None:
    """A warning if this folder has answered for nearly the same rows, here or in another study."""
    if mode_of(terms).privacy:
        return None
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
        if mode_of(past.terms).privacy:
            continue  # noisy answers expose nothing when subtracted
        for entry in {entry.file: entry for entry in past.entries}.values():
            if entry.kind == "enrolment" and (data := past.message(entry)):
                enrolment = wire.parse(pb.Enrolment, wire.parse(pb.Signed, data).payload)
                features = past.terms.features
                moments = wire.read_moments(enrolment, len(features))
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
