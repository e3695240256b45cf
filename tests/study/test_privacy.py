"""What crosses the wire, and what the coordinator keeps."""

import itertools
import logging
import re

import numpy as np
import polars as pl
import pytest

import fedvol
from fedvol_client.transport.link import GrpcLink
from fedvol_server.storage.store import Store
from tests.support import ledger_of


@pytest.fixture(scope="module")
def housing(data):
    frame = pl.read_csv(data / "california_housing/housing.csv").drop_nulls()
    return frame.select(frame.columns[:8]).to_numpy().astype(float)


def samples(housing, seed, providers, pool, size):
    random = np.random.default_rng(seed)
    rows = housing[random.choice(len(housing), pool, replace=False)]
    return {f"p{i}": rows[random.choice(pool, size, replace=False)] for i in range(providers)}


def found(haystack, vectors):
    """How many of (n, d) vectors show in the bytes: three values in a row, in any common form."""

    def windows(data, size):
        return {data[start : start + size] for start in range(len(data) - size + 1)}

    whole = (vectors == np.round(vectors)).all()
    forms = ["<i2", "<i4", ">i4", "<i8", "<f8"] if whole else ["<f4", ">f4", "<f8", ">f8"]
    hits = np.zeros(len(vectors), dtype=bool)
    for form in forms:
        # Small whole numbers occur by chance, so coordinates count only as a complete vector.
        span = vectors.shape[1] if whole else 3
        present = windows(haystack, span * np.dtype(form).itemsize)
        for start in range(vectors.shape[1] - span + 1):
            hits |= [v.astype(form).tobytes() in present for v in vectors[:, start : start + span]]
    return int(hits.sum())


def floats_near(haystack, values):
    """How many of `values` show as a float64 or in decimals, alone and at any alignment."""
    seen = [np.frombuffer(haystack[s:][: (len(haystack) - s) // 8 * 8], "<f8") for s in range(8)]
    seen.append(np.array([float(text) for text in re.findall(rb"-?\d+\.\d+", haystack)]))
    seen = np.concatenate(seen)
    seen = np.sort(seen[np.isfinite(seen)])
    low, high = (np.searchsorted(seen, values + sign * 1e-13) for sign in (-1, 1))
    return int((high > low).sum())


def test_no_row_cell_mean_or_coordinate_is_sent_stored_or_logged(housing, monkeypatch, caplog):
    tables = samples(housing, 0, providers=4, pool=1200, size=500)
    sent, stored = [], set()
    call, transaction = GrpcLink.call, Store.transaction

    def recording(link, rpc, secret, request, response):
        sent.append(rpc.encode() + secret.encode() + request.SerializeToString())
        return call(link, rpc, secret, request, response)

    def snapshot(store):
        # The files as they stand before every transaction, cut into pages to keep each once.
        for path in federation.state.iterdir():
            content = path.read_bytes()
            stored.update(content[i : i + 4096 + 64] for i in range(0, len(content), 4096))
        return transaction(store)

    caplog.set_level(logging.DEBUG, "fedvol_server")
    with fedvol.Federation() as federation:
        monkeypatch.setattr(GrpcLink, "call", recording)
        monkeypatch.setattr(Store, "transaction", snapshot)
        invitations = federation.create_study(
            name="s",
            providers=list(tables),
            columns=[f"x{i + 1}" for i in range(8)],
            trust_coordinator=True,
        )
        results = {}
        while len(results) < len(tables):
            for name, rows in tables.items():
                if result := fedvol.join(
                    invitations[name], rows, wait=False, trust_coordinator=True
                ):
                    results[name] = result
        federation.result("s")
    assert sum(result.providers[0].shared_cells for result in results.values()) > 1000

    pool = np.vstack(list(tables.values()))
    z = (pool - pool.mean(axis=0)) / pool.std(axis=0)
    coordinates = np.floor(z / 0.1 + 2**-16)
    means = np.vstack(
        [
            part[(cells == cell).all(axis=1)].mean(axis=0)
            for part, cells in zip(np.split(z, 4), np.split(coordinates, 4), strict=True)
            for cell in np.unique(cells, axis=0)
        ]
    )
    everything = b"".join([*sent, *stored, caplog.text.encode()])
    assert b"ProviderService/Submit" in everything
    assert b"SQLite format" in everything
    assert "is valued" in caplog.text

    secrets = {"rows": pool, "z": z, "means": means, "coordinates": coordinates}
    assert {name: found(everything, v) for name, v in secrets.items()} == dict.fromkeys(secrets, 0)
    assert floats_near(everything, means.ravel()) == 0
    # The search does find what is there.
    assert found(b"." + pool[5].astype("f4").tobytes(), pool) > 0
    assert found(b"." + coordinates[5].astype("<i4").tobytes(), coordinates) > 0
    assert floats_near(b"." + means[5].tobytes() + b" %r" % float(means[9, 0]), means.ravel()) >= 9


@pytest.mark.parametrize(
    ("providers", "pool", "size"), [(3, 400, 300), (4, 1000, 300), (6, 600, 300), (4, 20000, 8000)]
)
def test_no_block_and_no_difference_of_two_is_of_low_rank(housing, providers, pool, size):
    differences = 0
    for seed in range(12 if providers == 3 else 6):  # three tables make few blocks
        grams = ledger_of(samples(housing, seed, providers, pool, size)).blocks.gram
        pairs = [a - b for a, b in itertools.combinations(grams, 2)]
        ranks = np.linalg.matrix_rank(np.array([*grams, *pairs]), tol=1e-7, hermitian=True)
        # Rank 0 is two holders' copies of one block. Rank 1 would be a row, and rank 2 a cell
        # whose holders have slightly different means in it.
        assert set(ranks.tolist()) <= {0, 5, 6, 7, 8}
        differences += len(pairs)
    assert differences > 200
