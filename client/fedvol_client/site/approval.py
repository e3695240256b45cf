"""A digest that ties a privacy officer's approval to one study's terms and one table's rows."""

import hmac
import json
import re
import secrets

from fedvol_client.session.invitation import Invitation
from fedvol_client.summary import Table
from fedvol_core.errors import InputError, quoted

_SALT_BYTES, _MAC_BYTES = 8, 12
_FORM = re.compile(f"([0-9a-f]{{{2 * _SALT_BYTES}}})-[0-9a-f]{{{2 * _MAC_BYTES}}}")


def approval_digest(invitation: Invitation, table: Table, salt: bytes | None = None) -> str:
    """SALT-MAC. Each has a new salt, so two of them do not show whether the rows were the same.

    It is never sent: whoever has it and all rows but one can test guesses of that row.
    """
    salt = salt or secrets.token_bytes(_SALT_BYTES)
    recipient = invitation.coordinator
    approved = [
        "fedvol approval 1",
        invitation.coordinator_key.hex(),
        # Whose certificate is accepted. With its own authority, a coordinator may change address.
        recipient.authority,
        recipient.server_name,
        invitation.study_id,
        invitation.provider,
        invitation.terms_json,
        table.digest,
    ]
    mac = hmac.digest(salt, json.dumps(approved).encode(), "sha256")
    return f"{salt.hex()}-{mac[:_MAC_BYTES].hex()}"


def check_approval(approved: str, invitation: Invitation, table: Table) -> None:
    """Raise InputError unless a dry run of this study and these rows printed `approved`."""
    form = _FORM.fullmatch(str(approved).strip().lower())
    if not form:
        raise InputError(
            f"{quoted(approved)} is not an approval digest. Copy the whole of it from the page "
            "that `fedvol join --dry-run` wrote."
        )
    if form[0] != approval_digest(invitation, table, bytes.fromhex(form[1])):
        raise InputError(
            "The study, its coordinator, its terms or the rows are not those that were approved. "
            "Use the invitation, files and reading options of the dry run, or make a new dry run "
            "and have that approved."
        )
