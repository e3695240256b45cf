"""Signatures, the sealed study secret and the keys derived from it."""

import hashlib
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.asymmetric import ed25519, x25519
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from fedvol_core.errors import ProtocolError

KEY_BYTES = 32
SEALED_BYTES = 80  # an encapsulated key, the secret and an authentication tag
PROVIDER_KEY_BYTES = 16

_SEALING = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)


def framed(label: str, *parts: bytes) -> bytes:
    """A label and its parts, each behind its length, so that no two lists give the same bytes."""
    pieces = (f"fedvol/v1/{label}".encode(), *parts)
    return b"".join(len(piece).to_bytes(8, "big") + piece for piece in pieces)


def digest(data: bytes) -> bytes:
    """The SHA-256 of `data`: 32 bytes."""
    return hashlib.sha256(data).digest()


def fingerprint(value: bytes) -> str:
    """The first 128 bits of a digest, grouped for reading aloud."""
    return value[:16].hex(" ", 2)


def verifying_key(signing_key: bytes) -> bytes:
    """The public half of an Ed25519 key. Both are 32 raw bytes."""
    return ed25519.Ed25519PrivateKey.from_private_bytes(signing_key).public_key().public_bytes_raw()


def sealing_key(opening_key: bytes) -> bytes:
    """The public half of an X25519 key. Both are 32 raw bytes."""
    return x25519.X25519PrivateKey.from_private_bytes(opening_key).public_key().public_bytes_raw()


def sign(signing_key: bytes, label: str, payload: bytes) -> bytes:
    """A signature over `label` and the payload's digest, so it fits no other kind of document."""
    key = ed25519.Ed25519PrivateKey.from_private_bytes(signing_key)
    return key.sign(framed(label, digest(payload)))


def verify(public_key: bytes, label: str, payload: bytes, signature: bytes) -> None:
    """Raise ProtocolError unless `sign` made this signature, with this label, for this key."""
    try:
        key = ed25519.Ed25519PublicKey.from_public_bytes(public_key)
        key.verify(signature, framed(label, digest(payload)))
    except (InvalidSignature, ValueError):
        raise ProtocolError(f"The signature on the {label} is wrong.") from None


def seal(secret: bytes, public_key: bytes, context: bytes) -> bytes:
    """Encrypt `secret` for the holder of the opening key alone, and bind it to `context`."""
    try:
        key = x25519.X25519PublicKey.from_public_bytes(public_key)
        return _SEALING.encrypt(secret, key, framed("seal", context))
    except ValueError:
        raise ProtocolError("A sealing key is not a usable X25519 public key.") from None


def unseal(sealed: bytes, opening_key: bytes, context: bytes) -> bytes:
    """What `seal` encrypted. Raises ProtocolError for another key or another context."""
    try:
        key = x25519.X25519PrivateKey.from_private_bytes(opening_key)
        return _SEALING.decrypt(sealed, key, framed("seal", context))
    except (InvalidTag, ValueError):
        raise ProtocolError("The study secret was not sealed to this provider.") from None


def roster_context(study_id: str, terms_json: str, roster: bytes) -> bytes:
    """What every key and later message is bound to: the study, its terms and its roster."""
    return digest(framed("context", study_id.encode(), terms_json.encode(), roster))


@dataclass(frozen=True)
class StudyKeys:
    """What a provider derives from the study secret. Only `check` may leave it."""

    token: bytes = field(repr=False)
    tag: bytes = field(repr=False)
    check: bytes  # public: equal at all providers exactly if their secret and provider key are


def derive_keys(
    secret: bytes, provider_key: bytes, context: bytes, private_key: bytes = b""
) -> StudyKeys:
    """The keys of a study. With a `private_key`, tokens and tags match nobody else's."""

    def derive(label: str, *material: bytes) -> bytes:
        hkdf = HKDF(hashes.SHA256(), 16, salt=None, info=framed(label, context))
        return hkdf.derive(framed("material", secret, provider_key, *material))

    return StudyKeys(derive("token", private_key), derive("tag", private_key), derive("check"))
