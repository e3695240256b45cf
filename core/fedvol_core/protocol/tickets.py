"""Tickets let a relay call for a provider without learning its token or its credential.

A ticket is `STUDY.POSITION.SCOPE.TAG`, and travels where a secret would. Its scope is either
CARRYING, or the digest of one request. The tag is an HMAC of the rest. Its key is made from the
digests of the provider's secrets, which the coordinator has and a relay has not.
"""

import hmac
import re
from dataclasses import dataclass

from google.protobuf.message import Message

from fedvol_core.protocol.keys import digest, framed

# Polling, fetching, and submitting documents, which carry the provider's own signature.
CARRYING = "carrying"

TICKET = re.compile(r"([0-9a-f]{32})\.([0-9]{1,9})\.(carrying|[0-9a-f]{64})\.[0-9a-f]{64}")


@dataclass(frozen=True)
class Issuer:
    """The provider that makes tickets: its place in the terms, and the digests of its secrets."""

    study_id: str
    position: int
    token_digest: bytes
    # Empty for a ticket that stands for the invitation's token. The key of any other needs both
    # digests: a relay sees the credential's, and a used invitation is no longer kept secret.
    credential_digest: bytes = b""

    def ticket(self, scope: str) -> str:
        claim = f"{self.study_id}.{self.position}.{scope}"
        key = digest(framed("ticket key", self.token_digest, self.credential_digest))
        return f"{claim}.{hmac.digest(key, framed('ticket', claim.encode()), 'sha256').hex()}"


def scope_of(request: Message) -> str:
    """The scope of a ticket that allows this request and no other."""
    kind = request.DESCRIPTOR.full_name.encode()
    return digest(framed("request", kind, request.SerializeToString(deterministic=True))).hex()
