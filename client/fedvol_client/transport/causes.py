"""Why a call did not get through, from gRPC's own account of it."""

import re
from dataclasses import dataclass, replace

from fedvol_core.errors import FedvolError


@dataclass(frozen=True)
class Fault:
    layer: str  # the check of `fedvol doctor` that fails
    words: str
    advice: str


class Obstacle(FedvolError):
    """Something on the way stopped a call."""

    def __init__(self, message: str, cause: Fault) -> None:
        super().__init__(message)
        self.cause = cause


_RUNNING = "Ask the operator whether the coordinator is running there."
_FIREWALL = "Something else may be on that port, or a firewall may be in the way."

UNKNOWN_NAME = Fault(
    "name lookup",
    "the name cannot be looked up",
    "Check the name, and that you are online. If your site needs a proxy, pass --proxy.",
)
LOGIN = Fault(
    "proxy",
    "the proxy wants a user name and password that it knows",
    "For NTLM or Kerberos, run a local proxy that logs in for you, and name that.",
)
OUT_OF_DATE = Fault(
    "tls",
    "its certificate is not valid by this machine's clock",
    "Set this clock or, if it is right, ask the operator to check their clock and certificate.",
)
# The first match counts.
_CAUSES = {
    r"proxy returned response code 40[17]": LOGIN,
    r"proxy returned response code (5\d\d)": Fault(
        "proxy", r"the proxy cannot look it up or reach it, and gives status \1", _RUNNING
    ),
    r"proxy returned response code (\d+)": Fault(
        "proxy",
        r"the proxy does not allow it, and gives status \1",
        "Ask its administrator to allow it, or the operator to use port 443.",
    ),
    r"Expected '": Fault("proxy", "that is not an HTTP proxy", "Check the proxy's address."),
    r"http2 header with status: (\d+)": Fault(
        "coordinator", r"a server in front of it gives HTTP status \1", "Tell the operator."
    ),
    r"certificate (has expired|is not yet valid)": OUT_OF_DATE,
    r"certificate.verify": Fault(
        "tls",
        "its certificate is not accepted",
        "If your organisation's firewall issued it, get that CA from your administrator and pass "
        "--ca FILE. Otherwise this is another server, or its chain is incomplete: tell the "
        "operator.",
    ),
    r"Hostname Verification|peer name": Fault(
        "tls", "its certificate is for another name", "Check the address with the operator."
    ),
    r"ALPN|NO_APPLICATION_PROTOCOL": Fault(
        "tls",
        "what answers there does not speak HTTP/2",
        "Ask that a firewall that inspects TLS leaves this address alone, or that the operator "
        "turns HTTP/2 on.",
    ),
    r"handshake (read )?failed": Fault("tls", "the TLS handshake failed", _FIREWALL),
    r"refused": Fault("connection", "the connection was refused", _RUNNING),
    r"Deadline Exceeded|timed out|timeout": Fault(
        "connection", "there was no answer in time", _FIREWALL
    ),
    r"Socket closed|reset|RST_STREAM|Stream removed|GOAWAY|Broken pipe": Fault(
        "connection", "the connection was cut", _FIREWALL
    ),
}


def cause_of(details: str) -> Fault:
    for pattern, cause in _CAUSES.items():
        if match := re.search(pattern, details, re.IGNORECASE):
            return replace(cause, words=match.expand(cause.words))
    return Fault("connection", details.rstrip(".") or "the call failed on the way", _FIREWALL)
