"""A private copy of the rows that were read, for a source that changes while a study runs."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedvol_client.reading import limits
from fedvol_client.reading.report import ReadReport, SourceReport
from fedvol_core.arrays import Floats
from fedvol_core.errors import FedvolError
from fedvol_io.files import flush_folder, naming, write_private
from fedvol_io.scratch import scratch_folder
from fedvol_io.stored import read_stored, stored_bytes

FORMAT = 1
_ROWS, _ABOUT = "rows.f8", "about.json"  # the first holds little-endian float64, row after row
_WAY_OUT = "Delete its folder, or pass --no-snapshot, to read the source as it is now."


@dataclass(frozen=True)
class _About:
    taken: str
    width: int
    rows_read: int
    rows_dropped: int
    missing: dict[str, int]
    clipped: dict[str, int]
    sha256: str = ""  # of the rows; release 0.2.0 kept none
    rows_blank: int = 0
    rows_lone: int = 0


class Snapshot:
    """The rows in `folder`. New ones are a draft beside it until `keep` is called."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._draft: Path | None = None
        self._scratch = ExitStack()

    def exists(self) -> bool:
        return self.folder.is_dir()

    def batches(self, fresh: Iterator[Floats], width: int, report: ReadReport) -> Iterator[Floats]:
        """The rows kept, or else those of `fresh`, which fills in `report` as it is read."""
        return self._read(width, report) if self.exists() else self._copy(fresh, width, report)

    def keep(self) -> None:
        """Make the draft, if there is one, the snapshot."""
        if self._draft is not None:
            with naming(self.folder):
                self._draft.rename(self.folder)
            flush_folder(self.folder.parent)
        self.close()

    def close(self) -> None:
        """Delete a draft that was not kept."""
        self._scratch.close()
        self._draft = None

    def erase(self) -> None:
        if self.exists():
            shutil.rmtree(self.folder)

    def _copy(self, fresh: Iterator[Floats], width: int, report: ReadReport) -> Iterator[Floats]:
        for folder in reversed(self.folder.parents):
            folder.mkdir(mode=0o700, exist_ok=True)
        self._draft = self._scratch.enter_context(scratch_folder(self.folder.parent))
        taken, path = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()), self._draft / _ROWS
        path.touch(mode=0o600)
        written = hashlib.sha256()
        with path.open("wb") as file:
            for batch in fresh:
                written.update(data := batch.astype("<f8", copy=False).data)
                with naming(path):
                    file.write(data)
                yield batch
            with naming(path):
                file.flush()
                os.fsync(file.fileno())
        counts = (report.rows_read, report.rows_dropped, report.missing, report.clipped)
        about = _About(
            taken, width, *counts, written.hexdigest(), report.rows_blank, report.rows_lone
        )
        write_private(self._draft / _ABOUT, stored_bytes(about, FORMAT, checked=True))

    def _read(self, width: int, report: ReadReport) -> Iterator[Floats]:
        about = read_stored(self.folder / _ABOUT, _About, "a snapshot", FORMAT, way_out=_WAY_OUT)
        path, rows = self.folder / _ROWS, about.rows_read - about.rows_dropped
        fits = about.width == width and path.is_file() and path.stat().st_size == 8 * width * rows
        if not fits or about.sha256 not in ("", _digest_of(path)):
            raise FedvolError(f"The snapshot {path} is damaged. {_WAY_OUT}")
        source = SourceReport(str(self.folder))
        source.note(
            f"The rows come from the snapshot of {about.taken}, not the source as it is now."
        )
        counts = (about.rows_read, about.rows_dropped, about.missing, about.clipped)
        report.add(
            ReadReport(*counts, [source], rows_blank=about.rows_blank, rows_lone=about.rows_lone)
        )
        step = max(1, limits.BATCH_BYTES // (8 * width))
        with path.open("rb") as file:
            while (values := np.fromfile(file, "<f8", step * width)).size:
                yield values.reshape(-1, width)


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
