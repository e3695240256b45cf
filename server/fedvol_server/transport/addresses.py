"""Where the server listens, and whether providers can reach what invitations name."""

import errno
import socket

from fedvol_core.errors import FedvolError, InputError
from fedvol_core.protocol.endpoint import ip_of, is_loopback, split_address

_REASONS = {
    errno.EADDRINUSE: "the port is in use, perhaps by another coordinator. Stop that, or pass "
    "another --listen HOST:PORT.",
    errno.EACCES: "this user may not open that port. Pass a --listen port above 1023.",
}
_NOT_HERE = (
    "that is not an address of this machine. Pass --listen 0.0.0.0:PORT, and give the name that "
    "providers use as --address."
)


def free_host(listen: str) -> str:
    """The IP address to listen on. gRPC has a resolver of its own, and fails without a reason."""
    host, port = split_address(listen)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as trial:
            return str(trial.getsockname()[0])
    except OSError as error:
        reason = _REASONS.get(error.errno or 0, _NOT_HERE)
        raise FedvolError(f"Cannot listen on {listen}: {reason}") from None


def check_dialable(address: str) -> None:
    host, port = split_address(address)
    if not port or ((ip := ip_of(host)) and ip.is_unspecified):
        raise InputError(
            f"Nobody can connect to {address}. Give --address the name and port that providers "
            "use, such as fedvol.example.org:7433."
        )


def reach_warning(listening: str, address: str, behind_proxy: bool) -> str | None:
    """Why providers elsewhere may not get through to `address`, as far as this machine can tell."""
    (inner, port), (outer, _) = split_address(listening), split_address(address)
    listen = f"--listen 0.0.0.0:{port}"
    if is_loopback(outer):
        also = f"{listen} " if is_loopback(inner) and not behind_proxy else ""
        return (
            f"Invitations will name {address}, which providers on other machines cannot reach. "
            f"For them, restart with {also}--address HOST:PORT before you create a study."
        )
    if is_loopback(inner) and not behind_proxy:
        return (
            f"Invitations will name {address}, but only this machine can connect to {listening}. "
            f"Unless something here forwards the one to the other, restart with {listen}."
        )
    ip = ip_of(outer)
    if (not ip.is_global) if ip else ("." not in outer or outer.endswith((".local", ".internal"))):
        return (
            f"Invitations will name {address}, which providers outside this network cannot reach. "
            "For them, restart with a public --address HOST:PORT before you create a study."
        )
    return None
