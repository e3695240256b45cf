"""Where the server listens, and whether providers can reach what invitations name."""

import errno
import socket

from fedvol_core.errors import FedvolError, InputError
from fedvol_core.protocol.endpoint import ip_of, is_loopback, split_address

_REASONS = {
    errno.EADDRINUSE: "the port is in use, perhaps by another coordinator. Stop that, or pass "
    "another --listen HOST:PORT.",
    errno.EADDRNOTAVAIL: "that is not an address of this machine. Pass --listen 0.0.0.0:PORT, and "
    "give the name that providers use as --address.",
    errno.EACCES: "this user may not open that port. Pass a --listen port above 1023.",
}


def free_hosts(listen: str) -> list[str]:
    """The IP addresses to listen on.

    gRPC has a resolver of its own, gives no reason when it cannot listen, and is content with one
    of a name's addresses.
    """
    host, port = split_address(listen)
    try:
        places = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise FedvolError(f"Cannot listen on {listen}: {_REASONS[errno.EADDRNOTAVAIL]}") from None
    free: list[str] = []
    faults: list[OSError] = []
    for family, _, _, _, place in dict.fromkeys(places):
        try:
            socket.create_server(place, family=family).close()
            free.append(str(place[0]))
        except OSError as error:
            faults.append(error)
    taken = [fault for fault in faults if fault.errno == errno.EADDRINUSE]
    if taken or not free:
        fault = (taken or faults)[0]
        reason = _REASONS.get(fault.errno or 0, f"{fault.strerror}.")
        raise FedvolError(f"Cannot listen on {listen}: {reason}")
    return free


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
