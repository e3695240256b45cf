"""Whose call it is: the provider that a token, a credential or a relay's ticket stands for."""

import hmac

from google.protobuf.message import Message

from fedvol_core.protocol.keys import digest
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.protocol.tickets import CARRYING, TICKET, Issuer, scope_of
from fedvol_server.api.dispatch import UNKNOWN_SECRET
from fedvol_server.storage.store import Store


def secret_digest(store: Store, secret: str, request: Message | None = None) -> bytes:
    """The digest by which the store knows the caller. Use it inside a transaction.

    Pass the `request` if it carries no signature of the provider's and changes the study: a ticket
    must then have been made for that very request.
    """
    ticket = TICKET.fullmatch(secret)
    if ticket and ticket[3] != (CARRYING if request is None else scope_of(request)):
        raise Refusal(Code.PERMISSION_DENIED, "The relay's ticket was not made for this request.")
    return _presented_digest(store, secret)


def admit_provider(store: Store, secret: str) -> None:
    """Refuse a secret that belongs to no provider and to no invitation."""
    with store.transaction():
        key = _presented_digest(store, secret)
        if not (store.holder_of(key) or store.invited_with(key)):
            raise Refusal(Code.UNAUTHENTICATED, UNKNOWN_SECRET)


def _presented_digest(store: Store, secret: str) -> bytes:
    """As `secret_digest`, whatever a ticket was made for. The store knows no false ticket's."""
    ticket = TICKET.fullmatch(secret)
    if ticket and (provider := store.provider_at(ticket[1], int(ticket[2]))):
        for credential in (b"", provider.credential or b""):
            issuer = Issuer(provider.study, provider.position, provider.invitation, credential)
            if hmac.compare_digest(issuer.ticket(ticket[3]), secret):
                return credential or provider.invitation
    return digest(secret.encode())
