import gc
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from types import SimpleNamespace

import pytest

from fedvol_core.errors import FedvolError, InputError
from fedvol_core.games import value
from fedvol_server.study.cluster import dask_executor
from tests.core.valuation.studies import study, unequal
from tests.faults.world import wait_until


class Cancelled(Exception):
    pass


def cancel_once_under_way(fraction):
    if fraction > 0.02:
        raise Cancelled


@pytest.fixture(scope="module")
def ledgers():
    """One study for each way of working: plain cubes, subset transforms and sampling."""
    return [
        study(unequal(15, 8)),
        study(unequal(17, 3, rows=300)),
        study(unequal(60, 4), tolerance=1e-9, max_evaluations=120_000),
    ]


@pytest.fixture(scope="module")
def endless():
    return study(unequal(34, 3), method="exact", omega=1e-3)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as running:
        yield running


def test_progress_only_rises_and_ends_at_one(ledgers):
    for ledger in ledgers:
        heard = []
        value(ledger, heard.append)
        assert heard == sorted(heard)
        assert (heard[0], heard[-1]) == (0, 1)
        assert any(0.1 < fraction < 0.9 for fraction in heard)


def test_raising_in_progress_cancels_work_that_would_take_hours(endless):
    with pytest.raises(Cancelled):
        value(endless, cancel_once_under_way)
    with pytest.raises(Cancelled):
        value(endless.with_terms(method="sampled", tolerance=1e-9), cancel_once_under_way)


OVERLAPPING_TASKS = """
import time
from concurrent.futures import ThreadPoolExecutor
import numpy
from threadpoolctl import threadpool_info
from fedvol_core.games.work import Work

def threads(pause=0):
    time.sleep(pause)
    return max(found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas")

work = Work(lambda done: None, ThreadPoolExecutor(2))
print(threads(), *work.map(threads, [0.1, 0.3]), threads())
"""


@pytest.mark.skipif(sys.platform != "linux" or os.cpu_count() < 2, reason="needs OpenBLAS threads")
def test_tasks_use_one_blas_thread_and_the_last_to_end_lifts_the_limit():
    two = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    shown = subprocess.check_output([sys.executable, "-c", OVERLAPPING_TASKS], env=two, text=True)
    assert shown.split() == ["2", "1", "1", "2"]


SIMULATION = """
import numpy
from threadpoolctl import threadpool_info
from fedvol import ReadOptions
from fedvol.api.simulation import run_simulation
from fedvol_client.session.user import User

def threads():
    return min(found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas")

class Watcher(User):
    def status(self, note):
        seen.add(threads())

seen, random = set(), numpy.random.default_rng(0)
tables = {name: random.normal(size=(200, 3)) for name in "ab"}
run_simulation(tables, {}, ReadOptions(), user=Watcher())
print(*sorted(seen), threads())
"""


@pytest.mark.skipif(sys.platform != "linux" or os.cpu_count() < 2, reason="needs OpenBLAS threads")
def test_a_simulation_uses_one_blas_thread_throughout():
    two = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    shown = subprocess.check_output([sys.executable, "-c", SIMULATION], env=two, text=True)
    assert shown.split() == ["1", "2"]


def test_threads_give_the_same_shares(ledgers):
    with ThreadPoolExecutor(3) as executor:
        for ledger in ledgers:
            assert value(ledger, executor=executor).shares.tolist() == value(ledger).shares.tolist()


def test_an_executor_that_drops_tasks_is_an_error_not_a_wrong_share(endless):
    def drop_everything(fraction):
        if fraction > 0.02:
            executor.shutdown(wait=False, cancel_futures=True)

    with ThreadPoolExecutor(1) as executor, pytest.raises(FedvolError, match="workers"):
        value(endless, drop_everything, executor)


def test_dask_workers_give_the_same_shares(cluster, ledgers, endless):
    with dask_executor(cluster.scheduler_address) as executor:
        with pytest.raises(Cancelled):
            value(endless, cancel_once_under_way, executor)
        for ledger in ledgers:
            before = cluster.scheduler.n_tasks
            spread = value(ledger, executor=executor)
            assert cluster.scheduler.n_tasks > before
            assert spread.shares == pytest.approx(value(ledger).shares, abs=1e-12)


def test_a_scheduler_without_workers_is_an_error():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as empty,
        pytest.raises(FedvolError, match="no workers"),
        dask_executor(empty.scheduler_address, timeout=1),
    ):
        pass


def test_a_scheduler_that_is_not_there_is_an_error():
    pytest.importorskip("distributed")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(FedvolError, match="Cannot reach"), dask_executor(address, timeout=0.3):
            pass
    with pytest.raises(InputError, match="empty"), dask_executor(""):
        pass


def in_this_process(port=0):
    return pytest.importorskip("distributed").LocalCluster(
        scheduler_port=port,
        n_workers=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )


@pytest.fixture
def one_worker():
    with in_this_process() as running:
        yield running


def test_work_goes_on_after_the_scheduler_was_restarted(one_worker):
    port = one_worker.scheduler.port
    with dask_executor(one_worker.scheduler_address, timeout=2) as executor:
        assert executor.submit(abs, -1).result(60) == 1
        one_worker.close()
        wait_until(lambda: executor._cluster.client.status == "closed")
        with pytest.raises(FedvolError, match="Cannot reach"):
            executor.submit(abs, -1)
        with in_this_process(port):
            assert executor.submit(abs, -1).result(60) == 1
            executor.shutdown()


def test_the_cluster_keeps_no_blocks_after_a_valuation(one_worker, ledgers, request):
    gc.disable()  # an idle coordinator may not collect cycles for days
    request.addfinalizer(gc.enable)
    with dask_executor(one_worker.scheduler_address) as executor:
        value(ledgers[0], executor=executor)
        assert one_worker.scheduler.n_tasks
        wait_until(lambda: not one_worker.scheduler.tasks, 30)


def test_work_is_given_up_when_every_worker_has_gone(one_worker, endless):
    with dask_executor(one_worker.scheduler_address, patience=0.2) as executor:
        one_worker.scale(0)
        wait_until(lambda: not one_worker.scheduler.workers)
        with pytest.raises(FedvolError, match="no workers"):
            executor.submit(abs, -1).result(60)
        with pytest.raises(FedvolError, match=r"^There are no workers.*Start some\.$"):
            value(endless, executor=executor)


def test_a_worker_with_another_version_is_refused_at_the_start_and_later(one_worker, monkeypatch):
    """What the workers report is changed where they look it up: outside the test's thread."""
    real, here = metadata.distribution, threading.current_thread()

    def distribution(name):
        differs = name == "fedvol" and threading.current_thread() is not here
        return SimpleNamespace(version="0.0.1") if differs else real(name)

    with dask_executor(one_worker.scheduler_address) as executor:
        assert executor.submit(abs, -1).result(60) == 1
        monkeypatch.setattr(metadata, "distribution", distribution)
        with pytest.raises(FedvolError, match=r"worker has fedvol 0\.0\.1"):
            executor.submit(abs, -1).result(60)
    with (
        pytest.raises(FedvolError, match=r"another version of fedvol \(0\.0\.1\)"),
        dask_executor(one_worker.scheduler_address),
    ):
        pass
