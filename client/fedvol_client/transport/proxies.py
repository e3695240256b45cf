"""Which HTTP proxy, if any, lies on the way to a coordinator. No message here quotes a URL."""

import base64
import ipaddress
import os
from contextlib import suppress
from dataclasses import dataclass, field
from urllib import request
from urllib.parse import unquote_to_bytes, urlsplit

from fedvol_core.errors import InputError
from fedvol_core.protocol.endpoint import is_loopback, join_address, split_address


@dataclass(frozen=True)
class Proxy:
    address: str  # HOST:PORT
    source: str  # what named it
    headers: dict[str, str] = field(repr=False)  # its log-in


def proxy_for(address: str, option: str | None) -> Proxy | None:
    """`option` is --proxy, which overrides the environment. Loopback never takes a proxy."""
    host, known = split_address(address)[0], request.getproxies()
    if is_loopback(host):
        return None
    if option is not None:
        return None if option.lower() in ("none", "") else _parse(option, "--proxy")
    exempt = (known.get("no_grpc") or known.get("no", "")).replace("*.", ".")
    if request.proxy_bypass_environment(address, {"no": exempt}):  # type: ignore[attr-defined]
        return None
    for entry in exempt.split(","):
        with suppress(ValueError):  # urllib knows names, but no networks
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(" []"), strict=False):
                return None
    for scheme in ("grpc", "https", "http", "all"):
        if scheme in known and not request.proxy_bypass(host):  # Windows and macOS have a list
            return _parse(known[scheme], f"the {scheme}_proxy setting")
    return None


def _parse(url: str, source: str) -> Proxy:
    # The log-in is cut off first: urlsplit would end a password at any "/", "?" or "#".
    login, _, place = url.strip().removeprefix("http://").rpartition("@")
    try:
        parts = urlsplit(f"//{place}")
        address = join_address(parts.hostname or "", parts.port or 80)
        split_address(address)
        if "://" in login + place:
            raise ValueError("another scheme")
    except (ValueError, InputError):
        raise InputError(
            f"The proxy in {source} is not of the form http://HOST:PORT or "
            "http://USER:PASSWORD@HOST:PORT. Pass such a --proxy, or --proxy none."
        ) from None
    pair = unquote_to_bytes(os.fsencode(login if ":" in login else f"{login}:"))
    headers = {"Proxy-Authorization": f"Basic {base64.b64encode(pair).decode()}"}
    return Proxy(address, source, headers if login else {})
