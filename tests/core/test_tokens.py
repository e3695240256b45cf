import json

import numpy as np
import pytest
from cryptography.hazmat.primitives import cmac
from cryptography.hazmat.primitives.ciphers import algorithms

from fedvol_core.errors import ProtocolError
from fedvol_core.protocol import keys
from fedvol_core.trusted.tokens import cmac_rows, tags_of, tokens_of
from tests.core import vectors


def reference(key, message):
    mac = cmac.CMAC(algorithms.AES(key))
    mac.update(message)
    return mac.finalize()


@pytest.mark.parametrize("length", [1, 4, 15, 16, 17, 31, 32, 33, 64, 1536])
def test_vectorised_cmac_equals_that_of_cryptography(length):
    random = np.random.default_rng(length)
    for _ in range(8):  # enough keys to take both branches of each subkey's doubling
        key, messages = random.bytes(16), random.integers(0, 256, (20, length), dtype=np.uint8)
        assert [row.tobytes() for row in cmac_rows(key, messages)] == [
            reference(key, row.tobytes()) for row in messages
        ]


def test_a_token_is_the_cmac_of_little_endian_coordinates():
    key, cells = bytes(range(16)), np.random.default_rng(0).integers(-500, 500, (40_000, 5))
    tokens = tokens_of(key, cells.astype(float))
    for row in (0, 1, 20_000, 39_999):
        assert tokens[row].tobytes() == reference(key, cells[row].astype("<i4").tobytes())


def test_a_tag_is_the_cmac_of_the_token_and_the_place_in_the_cell():
    key, token = bytes(range(16)), np.arange(16, dtype=np.uint8)[None]
    tag = tags_of(key, token, np.array([[0.125, -0.025]]), 0.1)
    assert tag.astype("<u4").tobytes() == reference(key, token.tobytes() + bytes([64, 192]))[:4]


def test_a_cell_beyond_32_bits_is_refused_not_wrapped():
    with pytest.raises(ProtocolError):
        tokens_of(bytes(16), np.array([[2.0**31]]))


def test_every_key_depends_on_the_secret_the_provider_key_and_the_context():
    variants = [
        keys.derive_keys(*parts)
        for parts in [(b"s", b"p", b"c"), (b"S", b"p", b"c"), (b"s", b"", b"c"), (b"s", b"p", b"C")]
    ]
    assert len({key for v in variants for key in (v.token, v.tag, v.check)}) == 12


def test_a_private_key_changes_tokens_but_not_the_check():
    shared, private = keys.derive_keys(b"s", b"", b"c"), keys.derive_keys(b"s", b"", b"c", b"mine")
    assert shared.check == private.check
    assert shared.token != private.token
    assert shared.tag != private.tag


def test_a_sealed_secret_opens_only_with_its_key_and_context():
    mine, other, secret = bytes([1] * 32), bytes([2] * 32), bytes(range(32))
    sealed = keys.seal(secret, keys.sealing_key(mine), b"context")
    assert keys.unseal(sealed, mine, b"context") == secret
    for key, context in [(other, b"context"), (mine, b"another")]:
        with pytest.raises(ProtocolError):
            keys.unseal(sealed, key, context)


def test_a_signature_holds_for_one_label_only():
    key = bytes([1] * 32)
    signature = keys.sign(key, "blocks", b"payload")
    keys.verify(keys.verifying_key(key), "blocks", b"payload", signature)
    with pytest.raises(ProtocolError):
        keys.verify(keys.verifying_key(key), "enrolment", b"payload", signature)


def test_the_published_vectors_hold():
    example = json.loads(vectors.PATH.read_text())
    given = example["given"]
    assert vectors.derived(given) == example["derived"]
    sealed = (example["one_sealed_secret"], given["opening_key"], example["derived"]["context"])
    assert keys.unseal(*map(bytes.fromhex, sealed)).hex() == given["secret"]
