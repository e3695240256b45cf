"""The certificates that the server shows, kept fresh without a restart."""

import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import grpc
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.protocol.endpoint import ip_of
from fedvol_io.files import read_small
from fedvol_server import events
from fedvol_server.storage import certificates

WARN_BEFORE = timedelta(days=14)
MAX_FILE_BYTES = 1 << 20

_PEM = serialization.Encoding.PEM
_CURVES = ("secp256r1", "secp384r1")


@dataclass(frozen=True)
class PublicTls:
    """Providers are shown a certificate for the coordinator's host name, and not its own.

    Without `certificate` and `key`, a proxy in front shows it. `authority` is its CA's
    certificate, if that is not a public one.
    """

    certificate: Path | None = None
    key: Path | None = None
    authority: Path | None = None

    def authority_pem(self) -> str:
        return _as_pem(_chain(self.authority)).decode() if self.authority else ""


@dataclass(frozen=True)
class _Pair:
    key: bytes
    chain: bytes
    leaf: x509.Certificate


class Keyring:
    """Holds the coordinator's own certificate, and the operator's if there is one.

    A caller gets the one that it names, so invitations from before and after a switch both work.
    """

    def __init__(self, authority_key: str, public: PublicTls | None, host: str) -> None:
        self._authority_key = authority_key
        self._host = host
        self._files = None
        if public and public.certificate and public.key:
            self._files = public.certificate, public.key
        self._lock = threading.Lock()
        self._own = self._issue()
        self._stamp = self._file_stamp()
        self._brought = _load(*self._files, host) if self._files else None
        self._warned: object = None

    def credentials(self) -> grpc.ServerCredentials:
        """For one listening address, since each has to hear of a change."""
        shown = self._pairs()

        def fetch() -> Any:
            """gRPC calls this before each handshake. None means no change."""
            nonlocal shown
            self.refresh()
            with self._lock:
                before, shown = shown, self._pairs()
                return None if shown == before else _configuration(shown)

        return grpc.dynamic_ssl_server_credentials(_configuration(shown), fetch)

    def expiries(self) -> dict[str, datetime]:
        pairs = {"own": self._own, "public": self._brought}
        return {kind: pair.leaf.not_valid_after_utc for kind, pair in pairs.items() if pair}

    def refresh(self) -> None:
        with self._lock:
            now, leaf = datetime.now(UTC), self._own.leaf
            # Early, so that a provider whose clock is weeks ahead still connects. The lower bound
            # matters when this machine's clock was wrong and has been put back.
            renewal = leaf.not_valid_after_utc - certificates.SERVER_LIFE * 2 / 3
            if not leaf.not_valid_before_utc <= now < renewal:
                self._own = self._issue()
                events.info("certificate-renewed")
            if self._files and (stamp := self._file_stamp()) != self._stamp:
                self._stamp = stamp
                try:
                    self._brought = _load(*self._files, self._host)
                    events.info("certificate-loaded", file=str(self._files[0]))
                except InputError as error:
                    events.error("certificate-refused", cause=str(error))
            if self._files and self._brought:
                end = self._brought.leaf.not_valid_after_utc
                if end < now + WARN_BEFORE and self._warned != (end, now.date()):
                    self._warned = end, now.date()
                    events.warning("certificate-expiring", file=str(self._files[0]), until=str(end))

    def _pairs(self) -> list[_Pair]:
        # The first is for callers that name no host, as when they dial an IP address.
        return [pair for pair in (self._brought, self._own) if pair]

    def _issue(self) -> _Pair:
        key, chain = certificates.new_server_certificate(self._authority_key)
        return _Pair(key.encode(), chain.encode(), x509.load_pem_x509_certificate(chain.encode()))

    def _file_stamp(self) -> object:
        try:
            found = [path.stat() for path in self._files or ()]
        except OSError:
            return None
        return [(one.st_ino, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in found]


def _configuration(pairs: list[_Pair]) -> grpc.ServerCertificateConfiguration:
    return grpc.ssl_server_certificate_configuration([(pair.key, pair.chain) for pair in pairs])


def _load(certificate: Path, key_file: Path, host: str) -> _Pair:
    """gRPC would accept most of these mistakes, and then fail every handshake in silence."""
    chain, data = _chain(certificate), _read(key_file)
    try:
        key = serialization.load_pem_private_key(data, password=None)
    except (TypeError, UnsupportedAlgorithm, ValueError):
        raise InputError(f"{key_file} is not a private key in PEM without a passphrase.") from None
    if not (
        isinstance(key, rsa.RSAPrivateKey)
        or (isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _CURVES)
    ):
        raise InputError(f"gRPC cannot use the kind of key in {key_file}. Use RSA, P-256 or P-384.")
    try:
        certified, names = chain[0].public_key(), _names(chain[0])
    except (UnsupportedAlgorithm, ValueError, x509.DuplicateExtension):
        raise InputError(f"The first certificate in {certificate} is malformed.") from None
    if key.public_key() != certified:
        raise InputError(f"{key_file} is not the key of the first certificate in {certificate}.")
    wanted = str(ip_of(host) or host.lower().rstrip("."))
    if wanted not in names and (ip_of(host) or f"*.{wanted.partition('.')[2]}" not in names):
        raise InputError(
            f"{certificate} is for {listed(names) or 'no host name'}, but invitations would name "
            f"{quoted(host)}. Pass an --address that the certificate covers."
        )
    plain = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return _Pair(plain, _as_pem(chain), chain[0])


def _names(certificate: x509.Certificate) -> list[str]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return []
    return [
        str(name.value).lower() for name in names if isinstance(name, x509.DNSName | x509.IPAddress)
    ]


def _chain(path: Path) -> list[x509.Certificate]:
    data = _read(path)
    try:
        return x509.load_pem_x509_certificates(data)
    except (ValueError, x509.InvalidVersion):
        raise InputError(f"{path} is not a certificate in PEM.") from None


def _as_pem(chain: list[x509.Certificate]) -> bytes:
    """Certificates alone: a file may also hold a key, which must not reach an invitation."""
    return b"".join(certificate.public_bytes(_PEM) for certificate in chain)


def _read(path: Path) -> bytes:
    return read_small(path, "a certificate or a key", MAX_FILE_BYTES)
