"""The certificate authorities that may vouch for a coordinator."""

import ssl
from pathlib import Path

from fedvol_core.errors import InputError
from fedvol_core.protocol.endpoint import Endpoint
from fedvol_io.files import read_small

MAX_BUNDLE_BYTES = 1 << 22


def authorities(endpoint: Endpoint, extra: Path | None) -> str:
    """As PEM: the invitation's CA, or the public ones if it names none, and those in `extra`."""
    if not endpoint.authority:
        trusted = _public()
    elif not (trusted := _certificates(endpoint.authority.encode(errors="replace"))):
        raise InputError(
            "The coordinator's certificate in the invitation is damaged. Ask the operator to send "
            "it again."
        )
    if extra:
        added = _certificates(read_small(extra, "a CA's certificate", MAX_BUNDLE_BYTES))
        if not added:
            raise InputError(f"{extra} holds no certificate. Give --ca a PEM or DER file.")
        trusted += added
    return "".join(map(ssl.DER_cert_to_PEM_cert, dict.fromkeys(trusted)))


def _public() -> list[bytes]:
    """The system's CAs, and Mozilla's because Python on macOS cannot see the system's."""
    import certifi

    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context.get_ca_certs(binary_form=True)


def _certificates(data: bytes) -> list[bytes]:
    """Each certificate in PEM or DER `data`, as DER. Empty if any of them is damaged."""
    footer = ssl.PEM_FOOTER
    bodies = data.decode("latin-1").split(ssl.PEM_HEADER)[1:]
    try:
        found = [
            ssl.PEM_cert_to_DER_cert(f"{ssl.PEM_HEADER}{body.partition(footer)[0]}{footer}")
            for body in bodies
        ] or [data]
        parser = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        for certificate in found:
            parser.load_verify_locations(cadata=certificate)
    except (ValueError, ssl.SSLError):
        return []
    return found
