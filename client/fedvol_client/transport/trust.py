"""The certificate authorities that may vouch for a coordinator."""

import ssl
from pathlib import Path

import certifi

from fedvol_core.errors import InputError
from fedvol_core.protocol.endpoint import Endpoint
from fedvol_io.files import read_small

MAX_BUNDLE_BYTES = 1 << 22


def authorities(endpoint: Endpoint, extra: Path | None) -> str:
    """As PEM: the invitation's CA, or the public ones if it names none, and those in `extra`."""
    if not endpoint.authority:
        trusted = _public()
    elif not (trusted := _as_pem(endpoint.authority.encode(errors="replace"))):
        raise InputError(
            "The coordinator's certificate in the invitation is damaged. Ask the operator to send "
            "it again."
        )
    if extra:
        added = _as_pem(read_small(extra, "a CA's certificate", MAX_BUNDLE_BYTES))
        if not added:
            raise InputError(f"{extra} holds no certificate. Give --ca a PEM or DER file.")
        trusted += added
    return trusted


def _public() -> str:
    """The system's CAs, and Mozilla's because Python on macOS cannot see the system's."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return "".join(map(ssl.DER_cert_to_PEM_cert, context.get_ca_certs(binary_form=True)))


def _as_pem(data: bytes) -> str:
    """The certificates in PEM or DER `data`. Empty if any of them is damaged."""
    text = data.decode("ascii", errors="ignore")
    pem = f"{text}\n" if ssl.PEM_HEADER in text else ssl.DER_cert_to_PEM_cert(data)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except ssl.SSLError:
        return ""
    return pem
