"""Which HTTP proxy, if any, lies on the way to a coordinator. No message here quotes a URL."""

import base64
import ipaddress
import os
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from fedvol_core.errors import InputError
from fedvol_core.protocol.endpoint import ip_of, is_loopback, split_address

DIRECT = "none"

_VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy", "all_proxy")


@dataclass(frozen=True)
class Proxy:
    address: str  # HOST:PORT
    source: str  # the option or variable that named it
    authorization: str = field(default="", repr=False)  # the Proxy-Authorization header's value


def proxy_for(address: str, option: str | None) -> Proxy | None:
    """`option` is --proxy, which overrides the environment. Loopback never takes a proxy."""
    host, port = split_address(address)
    if is_loopback(host):
        return None
    if option is not None:
        return None if option.lower() in (DIRECT, "") else _parse(option, "--proxy")
    if _is_exempt(host, port, _variable("no_grpc_proxy", "no_proxy")[1]):
        return None
    name, url = _variable(*_VARIABLES)
    return _parse(url, f"${name}") if url else _system_proxy(host)


def _variable(*names: str) -> tuple[str, str]:
    spellings = (spelling for name in names for spelling in (name, name.upper()))
    return next(((name, os.environ[name]) for name in spellings if os.environ.get(name)), ("", ""))


def _system_proxy(host: str) -> Proxy | None:
    """The one in the network settings of Windows or macOS."""
    import urllib.request

    url = urllib.request.getproxies().get("https")
    if not url or urllib.request.proxy_bypass(host):
        return None
    return _parse(url, "the system's settings")


def _is_exempt(host: str, port: int, exemptions: str) -> bool:
    host, address = host.lower().rstrip("."), ip_of(host)
    for entry in exemptions.lower().replace(",", " ").split():
        if entry == "*":
            return True
        name = entry.removesuffix(f":{port}").strip("*.[]")
        if address:
            with suppress(ValueError):
                if address in ipaddress.ip_network(name, strict=False):
                    return True
        elif host == name or host.endswith(f".{name}"):
            return True
    return False


def _parse(url: str, source: str) -> Proxy:
    # Not urlsplit, which would cut a password at any "/", "?" or "#" that was left unescaped.
    scheme, slashes, rest = url.strip().partition("://")
    if not slashes:
        scheme, rest = "http", scheme
    if scheme.lower() != "http":
        raise InputError(
            f"The proxy in {source} does not start with http://, the only kind that fedvol can "
            "use (TLS still runs inside it). Pass --proxy http://HOST:PORT, or --proxy none."
        )
    login, _, address = rest.rpartition("@")
    address = address.rstrip("/")
    if ":" not in address.rpartition("]")[2]:
        address += ":80"
    try:
        split_address(address)
    except InputError:
        raise InputError(
            f"The proxy in {source} is not of the form http://HOST:PORT or "
            "http://USER:PASSWORD@HOST:PORT."
        ) from None
    if not login:
        return Proxy(address, source)
    pair = unquote_to_bytes(os.fsencode(login if ":" in login else f"{login}:"))
    return Proxy(address, source, f"Basic {base64.b64encode(pair).decode()}")
