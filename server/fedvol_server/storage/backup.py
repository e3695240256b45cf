"""A copy of a coordinator's state folder, taken while it runs or not."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from fedvol_core.errors import FedvolError, InputError
from fedvol_io.files import flush_file, flush_folder
from fedvol_server.storage import tables
from fedvol_server.storage.damage import Damaged
from fedvol_server.storage.documents import Documents
from fedvol_server.storage.home import IDENTITY, STORE, read_identity, unusable_store


def back_up(state: Path, target: Path) -> int:
    """Make `target` a state folder with all that `state` has acknowledged. Returns its studies.

    The folder appears whole and checked, or not at all.
    """
    if not ((state / IDENTITY).exists() or (state / STORE).exists()):
        raise InputError(
            f"{state} is not a coordinator's state folder. Pass the --state of `fedvol serve`."
        )
    if target.exists():
        raise InputError(f"{target} already exists. Name a new folder for the backup.")
    read_identity(state)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=f"{target.name}.", suffix=".part", dir=target.parent))
    try:
        for name in (IDENTITY, STORE):
            (draft / name).touch(mode=0o600)
        shutil.copyfile(state / IDENTITY, draft / IDENTITY)
        studies = _copy_store(state, draft)
        flush_file(draft / IDENTITY)
        flush_file(draft / STORE)
        flush_folder(draft)
        draft.rename(target)
    except Damaged as error:
        raise unusable_store(state, error) from error
    except sqlite3.OperationalError as error:
        raise FedvolError(
            f"Cannot copy {state / STORE} to {target}: {error}. Check that the disk has room, and "
            "that this user may use both folders. Otherwise the store is damaged: restore a backup."
        ) from error
    except sqlite3.Error as error:
        raise unusable_store(state, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    flush_folder(target.parent)
    return studies


def _copy_store(state: Path, draft: Path) -> int:
    source = f"{(state / STORE).resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(source, uri=True, timeout=60)) as live:
        tables.check(live, state / STORE)  # a copy would hide what a damaged index shows
        # One snapshot, which holds up no writer, and without the room that erased rows had.
        live.execute("VACUUM INTO ?", (str((draft / STORE).resolve()),))
    with closing(sqlite3.connect(draft / STORE)) as copy:
        tables.check(copy, draft / STORE)
        Documents(copy).check()
        return int(copy.execute("SELECT count(*) FROM studies").fetchone()[0])
