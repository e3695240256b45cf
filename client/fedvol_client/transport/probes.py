"""The layers of a connection, made one at a time with plain sockets, so that faults come apart."""

import re
import socket
import ssl
from datetime import UTC, datetime

from cryptography import x509

from fedvol_client.transport.link import Place, login_refused, places_of
from fedvol_client.transport.proxies import Proxy
from fedvol_core.errors import FedvolError, quoted
from fedvol_core.protocol.endpoint import Endpoint, split_address

SECONDS = 10.0

# OpenSSL's reasons for rejecting a certificate.
_NOT_YET_VALID, _EXPIRED = 9, 10
_WRONG_NAME = (62, 64)


class Fault(FedvolError):
    """A layer failed. `check` is set when the blame lies with another check than the one run."""

    def __init__(self, message: str, check: str | None = None) -> None:
        super().__init__(message)
        self.check = check


def look_up(address: str, proxy: Proxy | None) -> list[Place]:
    """The socket addresses of the coordinator, or of its `proxy`. Raises Fault with advice."""
    host = split_address(address)[0]
    try:
        return places_of(address)
    except (OSError, UnicodeError) as error:
        advice = (
            f"Check the proxy's name in {proxy.source}."
            if proxy
            else "Check that you are online, and the name with the operator. If your site reaches "
            "the internet through a proxy, pass --proxy."
        )
        raise Fault(f"{host} cannot be looked up ({_reason(error)}). {advice}") from None


def connect(places: list[Place], address: str, proxy: Proxy | None) -> socket.socket:
    """A connection to the first of `places` that answers; four at most are tried."""
    errors: list[OSError] = []
    for family, place in places[:4]:
        connection = None
        try:
            connection = socket.socket(family)
            connection.settimeout(SECONDS)
            connection.connect(place)
            return connection
        except OSError as error:
            errors.append(error)
            if connection:
                connection.close()
    refused = any(isinstance(error, ConnectionRefusedError) for error in errors)
    if proxy:
        advice = f"Check the proxy's address in {proxy.source}."
    elif refused:
        advice = "Ask the operator whether the coordinator is running there."
    else:
        advice = "A firewall may be in the way: ask for this port to be opened, or pass --proxy."
    what = "refuses connections" if refused else f"does not answer ({_reason(errors[0])})"
    raise Fault(f"{address} {what}. {advice}")


def tunnel(connection: socket.socket, address: str, proxy: Proxy) -> None:
    """Have the proxy at the other end of `connection` pass it on to `address`."""
    lines = [f"CONNECT {address} HTTP/1.1", f"Host: {address}"]
    if proxy.authorization:
        lines.append(f"Proxy-Authorization: {proxy.authorization}")
    head = b""
    try:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        while b"\r\n\r\n" not in head and len(head) < 1 << 16 and (more := connection.recv(4096)):
            head += more
    except OSError as error:
        raise Fault(
            f"The proxy {proxy.address} gave no answer ({_reason(error)}). Ask its administrator "
            f"whether it can reach {address}."
        ) from None
    # Only the number is ever shown: a proxy's error page may repeat the password.
    match = re.match(rb"HTTP/1\.[01] (\d{3})", head)
    if not match:
        raise Fault(f"{proxy.address} is not an HTTP proxy. Check {proxy.source}.")
    status = int(match[1])
    if status in (401, 407):
        schemes = re.findall(rb"(?im)^proxy-authenticate: *(\w+)", head)
        if schemes and b"basic" not in map(bytes.lower, schemes):
            raise Fault(
                f"The proxy {proxy.address} wants a log-in such as NTLM or Kerberos, and fedvol "
                "has only Basic. Run a local relay that logs in for you, and pass it as --proxy."
            )
        raise Fault(login_refused(proxy))
    if status >= 500:
        raise Fault(
            f"The proxy {proxy.address} cannot look up or reach {address} (HTTP status {status}). "
            "Ask the operator whether the coordinator is running there."
        )
    if status >= 300:
        raise Fault(
            f"The proxy {proxy.address} does not allow connections to {address} (HTTP status "
            f"{status}). Ask its administrator to allow them, or the operator to use port 443."
        )


def handshake(connection: socket.socket, endpoint: Endpoint, trusted: str | None) -> bytes:
    """Shake hands and hang up. Returns the certificate as DER, unchecked if `trusted` is None.

    Raises ssl.SSLCertVerificationError for a certificate that is not accepted.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["h2"])
    if trusted:
        context.load_verify_locations(cadata=trusted)
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    no_http2 = (
        f"What answers at {endpoint.address} does not offer HTTP/2, which gRPC needs. Ask that a "
        "firewall that inspects TLS leaves this address alone, or that the operator turns it on."
    )
    try:
        with context.wrap_socket(connection, server_hostname=endpoint.server_name) as secured:
            if trusted and secured.selected_alpn_protocol() != "h2":
                raise Fault(no_http2)
            return secured.getpeercert(binary_form=True) or b""
    except ssl.SSLCertVerificationError:
        raise
    except (OSError, UnicodeError) as error:
        if "no application protocol" in str(error).lower():
            raise Fault(no_http2) from None
        raise Fault(
            f"The TLS handshake with {endpoint.address} failed ({_reason(error)}). Something else "
            f"may be on that port, or a firewall may block the name {endpoint.server_name}."
        ) from None


def issuer_of(certificate: bytes) -> str:
    """Who issued a DER certificate, fit for a message."""
    try:
        return quoted(x509.load_der_x509_certificate(certificate).issuer.rfc4514_string())
    except (ValueError, x509.InvalidVersion):
        return "an unreadable name"


def rejection(error: ssl.SSLCertVerificationError, shown: bytes, endpoint: Endpoint) -> Fault:
    """Why the certificate `shown` was not accepted."""
    if error.verify_code in (_NOT_YET_VALID, _EXPIRED):
        here = f"This machine's clock says {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        state = "has expired" if error.verify_code == _EXPIRED else "is not valid yet"
        if error.verify_code == _EXPIRED and endpoint.check_host:
            return Fault(
                f"The certificate of {endpoint.host} has expired. {here}: if that is right, ask "
                "the operator to renew it."
            )
        # A coordinator keeps its own certificate valid by its own clock.
        return Fault(
            f"{here}, and by that the coordinator's certificate {state}. Set this clock, or if it "
            "is right, ask the operator to set theirs.",
            "clock",
        )
    if error.verify_code in _WRONG_NAME:
        return Fault(
            f"The certificate at {endpoint.address} is not for {endpoint.server_name}. Check the "
            "address with the operator."
        )
    return Fault(
        f"The certificate comes from {issuer_of(shown)}, which this invitation does not trust. If "
        "that is your organisation's firewall, get its CA from your administrator and pass --ca "
        "FILE. Otherwise this is another server, or its chain is incomplete: tell the operator."
    )


def _reason(error: Exception) -> str:
    return str(getattr(error, "reason", None) or getattr(error, "strerror", None) or error)
