"""Private folders for copies of rows, which a later run removes if their process is killed.

A folder's maker holds a lock in it, and the system frees that lock however the process ends.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX, _LOCK, _FILES = "fedvol-scratch-", "lock", "files"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder below `parent`, or below the system's temporary folder."""
    import filelock  # slow to import, and most runs have no use for it

    remove_abandoned(parent)
    with (
        # Another run that tries the lock makes its file anew, and then removes the folder itself.
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as name,
        filelock.FileLock(Path(name, _LOCK), thread_local=False),
    ):
        # Made under the lock, so that a folder which has it and is not locked has no owner.
        (files := Path(name, _FILES)).mkdir(mode=0o700)
        try:
            yield files
        finally:
            shutil.rmtree(files, ignore_errors=True)


def remove_abandoned(parent: Path | None = None) -> None:
    """Remove this user's scratch folders whose process has ended."""
    user = os.geteuid() if hasattr(os, "geteuid") else 0  # as Windows reports every owner
    with suppress(OSError):  # there may be no temporary folder
        for files in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*/{_FILES}"):
            import filelock

            with suppress(OSError):  # one that is in use gives a TimeoutError
                if files.parent.lstat().st_uid == user and not files.parent.is_symlink():
                    lock = filelock.FileLock(files.parent / _LOCK, blocking=False)
                    with lock, suppress(FileNotFoundError):  # its owner may just have finished
                        shutil.rmtree(files)
                    shutil.rmtree(files.parent)
