"""The real commands, with the provider in a network namespace that has no network."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fedvol
from fedvol_server.transport.server import Server
from tests.faults.world import overlapping, undisturbed
from tests.support import FEDVOL, terms_of

ISOLATED = ["unshare", "--map-root-user", "--net"]

pytestmark = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode != 0,
    reason="needs permission to make a network namespace",
)


def run(*command):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done


def take_part(folder, tables, terms):
    """Provider a's own result, the operator's, and the number of trips."""
    state, carried, data = folder / "coordinator", folder / "carried", folder / "a.npy"
    np.save(data, tables["a"])
    join = [*ISOLATED, *FEDVOL, "join", folder / "a.invite", data, "--exchange", carried]
    join.append("--trust-coordinator")
    join += ["--state", folder / "inside", "--yes", "--json"]
    with (
        ThreadPoolExecutor(2) as threads,
        Server(state, "127.0.0.1:0", durable=False),
        fedvol.Operator(state) as operator,
    ):
        for one in operator.create(terms):
            (folder / f"{one.provider}.invite").write_bytes(one.to_bytes())
        for name in "bc":
            threads.submit(
                fedvol.join,
                folder / f"{name}.invite",
                tables[name],
                state=folder / name,
                trust_coordinator=True,
            )
        try:
            for trips in range(5):
                done = run(*join)
                if result := json.loads(done.stdout):
                    return result, operator.result("test"), trips
                assert "run `fedvol relay`" in done.stderr
                assert "Carry" in run(*FEDVOL, "relay", carried).stderr
            pytest.fail("four trips were not enough")
        except BaseException:
            operator.cancel("test")  # or the others would wait for ever
            raise


def test_an_enclave_gets_the_share_that_it_would_get_online_in_three_trips(tmp_path):
    tables = overlapping()
    result, _, trips = take_part(tmp_path, tables, terms_of(tables))
    assert result["providers"][0]["share"] == pytest.approx(undisturbed(tables)["a"], abs=1e-9)
    assert trips == 3


def test_an_enclave_finishes_a_private_study_in_three_trips(tmp_path):
    tables = overlapping()
    bounds = {f"x{number}": {"min": -5, "max": 5} for number in range(1, 6)}
    result, whole, trips = take_part(tmp_path, tables, terms_of(tables, epsilon=3, column=bounds))
    assert result["providers"][0]["share"] == whole.shares["a"] and trips == 3
    (state,) = (tmp_path / "inside").glob("*/state.json")
    table = json.loads(state.read_text())["table"]
    for path in (tmp_path / "carried").iterdir():
        carried = path.name.encode() + path.read_bytes()
        assert table[:12].encode() not in carried and bytes.fromhex(table[:12]) not in carried
