"""Keyed names for cells: AES-CMAC (RFC 4493) of many equally long messages at once."""

from dataclasses import dataclass, field

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from fedvol_core.arrays import Bytes, Floats, strides
from fedvol_core.errors import ProtocolError
from fedvol_core.terms import GRID_OFFSET

TOKEN_BYTES = 16
_BLOCK = 16
_CACHED_BYTES = 1 << 19
_FEWEST_MESSAGES = 1_024  # at a time: with fewer, the calls cost more than AES does


@dataclass(frozen=True)
class Cells:
    """A provider's occupied cells as the coordinator sees them, sorted by token."""

    tokens: Bytes  # (n, 16)
    counts: NDArray[np.integer]  # (n,) rows in the cell; 0 if merging emptied it
    tags: NDArray[np.uint32]  # (n,) equal at two providers if their means in the cell are
    # Of its cells on a coarser grid: see `fedvol_core.trusted.resale`.
    sample: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, dtype=np.uint64))

    def __len__(self) -> int:
        return len(self.counts)


def cmac_rows(key: bytes, messages: Bytes) -> Bytes:
    """The (n, 16) AES-CMAC of each row of an (n, length) array.

    `cryptography` offers CMAC only one message at a time. Here its AES runs on the same block of
    every message in one call, and NumPy does the chaining.
    """
    cipher = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
    count, length = messages.shape
    last_key = _double(cipher.update(bytes(_BLOCK)))
    blocks = max(1, -(-length // _BLOCK))
    if padded := length < blocks * _BLOCK:
        last_key = _double(last_key)
    macs = np.empty((count, _BLOCK), dtype=np.uint8)
    step = min(max(_CACHED_BYTES // (blocks * _BLOCK), _FEWEST_MESSAGES), max(count, 1))
    state = np.empty((step + 1) * _BLOCK, dtype=np.uint8)  # `update_into` wants a block to spare
    for start in range(0, count, step):
        some = np.ascontiguousarray(messages[start : start + step])
        if padded:
            some = np.pad(some, ((0, 0), (0, blocks * _BLOCK - length)))
            some[:, length] = 0x80
        # One row for each block, with that block of every message side by side.
        rounds = some.view(f"V{_BLOCK}").T.copy().view(np.uint8)
        rounds[-1] ^= np.frombuffer(last_key * len(some), dtype=np.uint8)
        chained = state[: rounds.shape[1]]
        chained[:] = 0
        for block in rounds:
            block ^= chained
            cipher.update_into(block.data, state.data)
        macs[start : start + step] = chained.reshape(-1, _BLOCK)
    return macs


def _double(block: bytes) -> bytes:
    value = int.from_bytes(block, "big") << 1
    return (value ^ (value >> 128) * ((1 << 128) | 0x87)).to_bytes(_BLOCK, "big")


def as_int32(cells: Floats | NDArray[np.int32]) -> NDArray[np.int32]:
    """Cells' coordinates as they enter a token."""
    narrow = cells.dtype == np.int32 or not cells.size
    if not (narrow or (cells.min() >= -(2**31) and cells.max() < 2**31)):
        raise ProtocolError("The pooled scale puts a row more than 2³¹ cells from the mean.")
    return np.ascontiguousarray(cells, dtype="<i4")


def tokens_of(key: bytes, cells: Floats | NDArray[np.int32]) -> Bytes:
    """The token of each of (n, d) cells: the CMAC of its coordinates as little-endian int32."""
    return cmac_rows(key, as_int32(cells).view(np.uint8))


def tags_of(key: bytes, tokens: Bytes, means: Floats, omega: float) -> NDArray[np.uint32]:
    """32 keyed bits of where each of (n, d) means lies in its cell, to 1/256 of the side.

    With fewer bits, chance matches would make the plan, and so the shares, depend on the key.
    """
    messages = np.empty((len(means), TOKEN_BYTES + means.shape[1]), dtype=np.uint8)
    messages[:, :TOKEN_BYTES] = tokens
    for some in strides(*means.shape):
        place = means[some] / omega
        place += GRID_OFFSET
        place *= 256
        messages[some, TOKEN_BYTES:] = np.floor(place, out=place).astype(np.int64)  # its low byte
    return np.ascontiguousarray(cmac_rows(key, messages).view("<u4")[:, 0])


def halves(tokens: Bytes) -> NDArray[np.uint64]:
    """A view of (n, 16) tokens as (n, 2) integers that sort as the bytes do."""
    return tokens.view(">u8")
