"""The studies that a state folder has taken part in, from their audit logs."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fedvol_client.session.logs import EVENTS_LOG, MESSAGES_LOG, is_as_written, read_log
from fedvol_client.session.state import TERMS
from fedvol_core.errors import FedvolError
from fedvol_core.protocol.keys import digest
from fedvol_core.terms import Terms, terms_from_json


@dataclass(frozen=True)
class Sending:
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
    entries: list[Sending]
    consents: list[Consent]
    damage: list[str]  # the lines of the logs that are left out

    def message(self, entry: Sending) -> bytes | None:
        """The bytes that were sent, unless they have since been changed or deleted."""
        path = self.folder / "messages" / Path(entry.file).name
        data = path.read_bytes() if path.is_file() else None
        return data if data is not None and digest(data).hex() == entry.sha256 else None


def read_participation(folder: Path) -> Participation:
    """The messages and consents in one study's folder, with what became of each message."""
    logs = {name: read_log(folder / name) for name in (MESSAGES_LOG, EVENTS_LOG)}
    damage = [f"line {n} of {folder / name}" for name, (_, lines) in logs.items() for n in lines]
    events = logs[EVENTS_LOG][0]
    answers = {e.get("sha256"): "refused" for e in events if e.get("event") == "refused"}
    answers |= {e.get("sha256"): "delivered" for e in events if e.get("event") == "delivered"}
    entries, consents = [], []
    for line in logs[MESSAGES_LOG][0]:
        with suppress(TypeError):
            entries.append(Sending(**line, delivery=answers.get(line.get("sha256"), "saved")))
    for event in events:
        if event.pop("event", None) == "consent":
            with suppress(TypeError):
                consents.append(Consent(**event))
    if not is_as_written(folder, TERMS, terms := (folder / TERMS).read_bytes()):
        raise FedvolError(f"{folder / TERMS} is damaged. Restore it from a backup.")
    return Participation(folder, terms_from_json(terms.decode()), entries, consents, damage)


def study_folders(root: Path) -> list[Path]:
    """The folders in a state folder that hold a study's logs."""
    logs = (log for name in (MESSAGES_LOG, EVENTS_LOG) for log in root.glob(f"*/{name}"))
    return sorted({log.parent for log in logs})
