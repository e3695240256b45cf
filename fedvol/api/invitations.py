"""Invitations as files in a folder.

An invitation's token exists nowhere else, so the folder is checked before a token is drawn.
"""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from fedvol_client.session.invitation import Invitation, read_invitation
from fedvol_client.site.spending import federation_mark
from fedvol_core.errors import InputError
from fedvol_io.files import file_name, write_private


def invitation_path(folder: Path, provider: str) -> Path:
    return folder / f"{file_name(provider)}.invite"


def save_invitation(invitation: Invitation, folder: Path) -> Path:
    """Write PROVIDER.invite in `folder`, for its owner alone to read. Returns its path."""
    path = invitation_path(folder, invitation.provider)
    write_private(path, invitation.to_bytes())
    return path


def check_room(folder: Path, providers: Iterable[str], study_id: str) -> None:
    """Fail unless these providers' invitations can be written without replacing a file of use."""
    for provider in providers:
        if (path := invitation_path(folder, provider)).exists() and not _may_go(path, study_id):
            raise InputError(
                f"{path} already exists, and may be another study's. Pass another "
                "--invitations folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def _may_go(path: Path, study_id: str) -> bool:
    """Whether a file is an invitation to this study, or from a `Federation` that has closed."""
    try:
        old = read_invitation(path)
    except InputError:
        return False
    is_left_over = old.is_temporary and not federation_mark(old.coordinator_key).exists()
    return is_left_over or old.study_id == study_id
