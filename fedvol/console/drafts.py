"""Studies that are not yet created. Each is a file, so that it outlasts the console.

A file holds the answers and what they are about: terms, or a list of columns. It holds no rows.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fedvol.console.sources import Source
from fedvol_core.errors import FedvolError, InputError
from fedvol_io.files import write_private
from fedvol_io.stored import read_stored, stored_bytes

FORMAT = 1
MOST_DRAFTS = 20
_ID = re.compile("[0-9a-f]{32}")
_MAX_BYTES = 1 << 27


@dataclass(frozen=True)
class StudyDraft:
    """Once it is created, only `study_id` is left, so that its pages lead to the study."""

    source: Source | None = None
    answers: dict[str, list[str]] | None = None  # as last posted, by field
    revision: int = 0  # how often answers were posted
    study_id: str = ""


class Drafts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, draft_id: str) -> StudyDraft | None:
        if not (_ID.fullmatch(draft_id) and (path := self._path(draft_id)).is_file()):
            return None
        way_out = "Start a new study."
        return read_stored(path, StudyDraft, "a draft", FORMAT, way_out=way_out, limit=_MAX_BYTES)

    def put(self, draft_id: str, draft: StudyDraft) -> None:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_private(self._path(draft_id), stored_bytes(draft, FORMAT))
        except OSError as error:
            raise FedvolError(
                f"The console cannot keep drafts in {self._folder}: {error.strerror}. Ask whoever "
                "runs it to set FEDVOL_STATE to a folder that it may write to."
            ) from None
        for old in self._newest_first()[MOST_DRAFTS:]:
            self.drop(old)

    def drop(self, draft_id: str) -> None:
        self._path(draft_id).unlink(missing_ok=True)

    def unfinished(self) -> Iterator[tuple[str, StudyDraft]]:
        for draft_id in self._newest_first():
            with suppress(InputError):  # a damaged one must not take the list of studies with it
                if (draft := self.get(draft_id)) and draft.source:
                    yield draft_id, draft

    def _newest_first(self) -> list[str]:
        changed = {}
        for path in self._folder.glob("*.json"):
            with suppress(FileNotFoundError):
                changed[path.stem] = path.stat().st_mtime_ns
        return sorted(changed, key=changed.__getitem__, reverse=True)

    def _path(self, draft_id: str) -> Path:
        if not _ID.fullmatch(draft_id):
            raise InputError("There is no such draft. Start a new study.")
        return self._folder / f"{draft_id}.json"
