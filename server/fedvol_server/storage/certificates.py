"""The coordinator's own certificate authority. P-256, because gRPC does not take Ed25519."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedvol_core.protocol.endpoint import SERVER_NAME

# The CA is in every invitation and cannot be renewed, so its dates owe nothing to any clock.
AUTHORITY_DATES = datetime(2000, 1, 1, tzinfo=UTC), datetime(2199, 12, 31, tzinfo=UTC)
SERVER_LIFE = timedelta(days=90)
CLOCK_SLACK = timedelta(days=1)

_AUTHORITY = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "fedvol coordinator CA")])


def new_authority() -> tuple[str, str]:
    """A key and its self-signed certificate, as PEM."""
    return _authority(ec.generate_private_key(ec.SECP256R1()))


def redated_authority(authority_key: str, authority: str) -> str | None:
    """A new certificate for the same key, if the CA's is not valid now.

    Release 0.1.0 dated it by the clock at the first start, which may have been wrong.
    """
    old = x509.load_pem_x509_certificate(authority.encode())
    dates = old.not_valid_before_utc, old.not_valid_after_utc
    if dates == AUTHORITY_DATES or dates[0] <= datetime.now(UTC) < dates[1]:
        return None
    return _authority(_private_key(authority_key))[1]


def _private_key(pem: str) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(pem.encode(), password=None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key


def _authority(key: ec.EllipticCurvePrivateKey) -> tuple[str, str]:
    usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    certificate = (
        _builder(_AUTHORITY, key, *AUTHORITY_DATES)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
        .sign(key, hashes.SHA256())
    )
    return _pem(key, certificate)


def new_server_certificate(authority_key: str) -> tuple[str, str]:
    """A key and its certificate for the fixed server name, as PEM."""
    signer, now = _private_key(authority_key), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, SERVER_NAME)])
    key = ec.generate_private_key(ec.SECP256R1())
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    certificate = (
        _builder(subject, key, now - CLOCK_SLACK, now + SERVER_LIFE)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(issuer, critical=False)
        .sign(signer, hashes.SHA256())
    )
    return _pem(key, certificate)


def _builder(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, start: datetime, end: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(_AUTHORITY)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(end)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _pem(key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> tuple[str, str]:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private.decode(), certificate.public_bytes(pem).decode()
