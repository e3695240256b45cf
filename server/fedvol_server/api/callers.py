"""Whose call it is: the provider that a token, a credential or a relay's ticket stands for."""

from google.protobuf.message import Message

from fedvol_core.protocol.keys import digest
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.protocol.tickets import CARRYING, Issuer, read_ticket, scope_of
from fedvol_server.storage.store import Store


def secret_digest(store: Store, secret: str, request: Message | None = None) -> bytes:
    """The digest by which the store knows the caller. Use it inside a transaction.

    Pass the `request` if it carries no signature of the provider's and changes the study: a ticket
    must then have been made for that very request.
    """
    known = presented_digest(store, secret)
    ticket = read_ticket(secret)
    if ticket and ticket.scope != (CARRYING if request is None else scope_of(request)):
        raise Refusal(Code.PERMISSION_DENIED, "The relay's ticket was not made for this request.")
    return known


def presented_digest(store: Store, secret: str) -> bytes:
    """As `secret_digest`, whatever a ticket was made for. The store knows no false ticket's."""
    ticket = read_ticket(secret)
    if ticket and (provider := store.provider_at(ticket.study_id, ticket.position)):
        for credential in (b"", provider.credential or b""):
            issuer = Issuer(provider.study, provider.position, provider.invitation, credential)
            if issuer.issued(ticket):
                return credential or provider.invitation
    return digest(secret.encode())
