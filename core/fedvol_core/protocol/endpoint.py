"""Where a coordinator is, how to recognise it, and which protocol it speaks."""

import ipaddress
import re

import msgspec

from fedvol_core.errors import InputError, quoted

# The name in the coordinator's own certificates. It is fixed so that the address may change.
SERVER_NAME = "coordinator.fedvol.invalid"

# Grows with any change that an older peer would misread, the way cells are computed included.
PROTOCOL = 2
# Metadata of every call, and trailing metadata of every answer. An error that lacks it was made
# by something on the way, and not by the coordinator.
PROTOCOL_KEY = "fedvol-protocol"
# Trailing metadata of every answer: the coordinator's clock, in seconds since 1970.
TIME_KEY = "fedvol-time"

CALL_SECONDS = 120  # for one call, which carries at most one chunk
# On a slow line a ping waits behind the chunk, so both sides give it longer than they give a call.
PING_OPTIONS = [
    (option, (CALL_SECONDS + 10) * 1000)
    for option in ("grpc.http2.ping_timeout_ms", "grpc.keepalive_timeout_ms")
]

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9._-]{1,253})):([0-9]{1,5})")


def split_address(address: str) -> tuple[str, int]:
    """The host and port of HOST:PORT. An IPv6 host loses its brackets."""
    match = _ADDRESS.fullmatch(address)
    if not match or int(match[3]) > 65535:
        raise InputError(
            f"{quoted(address)} is not an address. Write HOST:PORT, such as 127.0.0.1:7433."
        )
    return match[1] or match[2], int(match[3])


def join_address(host: str, port: int) -> str:
    """HOST:PORT, with an IPv6 host in brackets."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def ip_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """The IP address that `host` spells, or None for a name."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    """Whether `host` names this machine by its spelling alone. Nothing is looked up."""
    if address := ip_of(host):
        return address.is_loopback
    return host.lower().rstrip(".").rpartition(".")[2] == "localhost"


class Endpoint(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """By default the coordinator shows a certificate for SERVER_NAME from its own CA.

    With `check_host` the certificate is for the host in `address`, as on the web.
    """

    address: str
    authority: str = ""  # the CA's certificate as PEM. With `check_host`, empty means public CAs
    check_host: bool = False

    def __post_init__(self) -> None:
        split_address(self.address)
        if not (self.authority or self.check_host):
            raise InputError("The coordinator's certificate is missing.")

    @property
    def host(self) -> str:
        return split_address(self.address)[0]

    @property
    def server_name(self) -> str:
        return self.host.rstrip(".") if self.check_host else SERVER_NAME
