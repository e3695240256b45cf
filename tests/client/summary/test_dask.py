"""A provider's own cluster: a real scheduler and worker processes on loopback."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import polars as pl
import pytest

import fedvol
from fedvol.analysis.private_replay import transcript_of
from fedvol_client.loaded import load
from fedvol_client.reading import ReadOptions
from fedvol_client.summary.outofcore import cluster as cluster_module
from fedvol_client.summary.outofcore import worker, workspace
from fedvol_core.errors import FedvolError, InputError
from tests.client.summary.samples import SETTINGS, awkward_frame, sent, terms_with
from tests.privacy.parts import private_mode

distributed = pytest.importorskip("distributed")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("workers"))
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, local_directory=folder, **LOOPBACK
    ) as running:
        yield running


@pytest.fixture(autouse=True)
def several_parts(monkeypatch):
    monkeypatch.setattr("fedvol_client.summary.outofcore.grouping.PART_BYTES", 110_000)


def partitioned(folder, *frames):
    for number, frame in enumerate(frames):
        (folder / f"part={number}").mkdir(parents=True)
        frame.write_parquet(folder / f"part={number}" / "0.parquet")
    return folder


def both(cluster, folder, **settings):
    """Functions that load the folder here and on the cluster."""
    return [
        lambda dask=dask: load([folder], terms_with(**settings), ReadOptions(), "a", dask=dask)
        for dask in (None, cluster.scheduler_address)
    ]


@pytest.mark.parametrize("settings", [{}, {"merge_radius": 0.05}, {"missing": "drop"}])
def test_the_cluster_sends_the_same_bits_and_reports_the_same_losses(cluster, tmp_path, settings):
    frame = awkward_frame()
    gaps = frame[:10].with_columns(age=pl.lit(None, pl.Float64))  # a whole file may be dropped
    folder = partitioned(tmp_path, frame[:0], *frame.iter_slices(1_300), gaps)
    here, there = both(cluster, folder, **settings)
    with here() as local, there() as remote:
        assert sent(remote.table) == sent(local.table)
        assert remote.report == local.report
        assert remote.table.withheld
        assert remote.report.clipped


def test_the_cluster_chooses_the_same_row_for_each_person(cluster, tmp_path):
    frame = awkward_frame().with_columns(who=pl.int_range(pl.len()) % 1_900)
    here, there = both(cluster, partitioned(tmp_path, *frame.iter_slices(1_300)), person="who")
    with here() as local, there() as remote:
        assert sent(remote.table) == sent(local.table)
        assert remote.table.rows + remote.table.withheld == 1_900


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (pl.col("fuel").replace("diesel", "steam"), r'part=1.*row \d+, column "fuel": "steam"'),
        (pl.lit(None, pl.Float64).alias("age"), "would lose"),
    ],
)
def test_bad_rows_get_the_message_that_they_get_here(cluster, tmp_path, change, complaint):
    frame = awkward_frame()
    folder = partitioned(tmp_path, frame[:100], frame.with_columns(change))
    messages = []
    for loading in both(cluster, folder, missing="drop"):
        with pytest.raises(InputError, match=complaint) as refusal:
            loading()
        messages.append(str(refusal.value))
    assert messages[0] == messages[1]


def test_a_study_on_the_cluster_gives_the_local_shares(cluster, tmp_path):
    frame = awkward_frame()
    tables = {
        "a": partitioned(tmp_path / "a", *frame[:3_500].iter_slices(1_000)),
        "b": partitioned(tmp_path / "b", frame[2_000:]),
    }
    with fedvol.Federation() as federation, ThreadPoolExecutor() as threads:
        invitations = federation.create_study(
            name="test", providers=["a", "b"], trust_coordinator=True, **SETTINGS
        )
        options = {"state": tmp_path / "state", "dask": cluster.scheduler_address}
        list(
            threads.map(
                lambda n: fedvol.join(invitations[n], tables[n], trust_coordinator=True, **options),
                tables,
            )
        )
        shares = federation.result("test").shares
    assert shares == pytest.approx(
        fedvol.simulate(tables, trust_coordinator=True, **SETTINGS).shares, abs=1e-12
    )


def test_the_work_survives_the_death_of_a_worker(cluster, tmp_path):
    here, there = both(cluster, partitioned(tmp_path, *awkward_frame().iter_slices(1_300)))
    with there() as remote, distributed.Client(cluster, set_as_default=False) as client:
        held = client.has_what()
        victim = max(held, key=lambda worker: len(held[worker]))
        os.kill(client.run(os.getpid)[victim], 9)
        assert sent(remote.table) == sent(here().table)


def test_pieces_that_workers_have_spilled_and_moved_give_the_same_bits(cluster, tmp_path):
    def set_room(size):
        workspace.MEMORY_BYTES = size

    def spilled():
        return sum(space.spilled for space in worker._SPACES.values())

    here, there = both(cluster, partitioned(tmp_path, *awkward_frame().iter_slices(1_300)))
    with distributed.Client(cluster, set_as_default=False) as client:
        client.run(set_room, 0)
        with there() as remote:
            assert sum(client.run(spilled).values()) > 8 * remote.table.distinct_rows
            client.replicate([part.ranges[0][0].piece for part in remote.table.parts[::2]])
            assert sent(remote.table) == sent(here().table)
        client.run(set_room, workspace.MEMORY_BYTES)


def test_each_task_checks_the_version_of_its_worker(cluster):
    """A worker can join after the check at the start."""
    with closing(cluster_module.ClusterWorkspace(cluster.scheduler_address)) as workspace:
        workspace._cluster.version = "9.9"
        with pytest.raises(FedvolError, match=r"Install 9\.9 on each"):
            list(workspace.run(lambda: ([], None), [()]))


def test_a_frame_cannot_go_to_the_cluster(cluster):
    with pytest.raises(InputError, match=r"reads files.*DataFrame"):
        load([awkward_frame()], terms_with(), ReadOptions(), "a", dask=cluster.scheduler_address)


def test_a_dashboard_or_a_worker_is_not_taken_for_the_scheduler(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 1.5)
    with pytest.raises(FedvolError, match="not its dashboard's"):
        cluster_module.ClusterWorkspace(f"tcp://127.0.0.1:{cluster.scheduler.http_server.port}")
    with pytest.raises(InputError, match="is a Dask worker"):
        cluster_module.ClusterWorkspace(next(iter(cluster.scheduler.workers)))


def test_a_mistaken_address_leaves_no_traceback_at_the_end_of_the_process():
    code = (
        "from fedvol_client.summary.outofcore.cluster import ClusterWorkspace\n"
        "try: ClusterWorkspace('http://127.0.0.1:1/status')\n"
        "except Exception as error: print(kept := error)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ("Give one like tcp://" in done.stdout, done.stderr) == (True, "")


def test_a_cluster_that_cannot_be_used_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 1.5)
    folder = partitioned(tmp_path, awkward_frame(100))

    def refuses(address, complaint):
        with pytest.raises(FedvolError, match=complaint):
            load([folder], terms_with(), ReadOptions(), "a", dask=address)

    refuses(" ", "address is empty")
    refuses("pigeon://127.0.0.1:1", "Cannot use")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refuses(f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "Cannot reach")
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty:
        refuses(empty.scheduler_address, "no workers")
        monkeypatch.setitem(sys.modules, "distributed", None)
        refuses(empty.scheduler_address, r"fedvol\[dask\]")
        monkeypatch.undo()


def test_the_cluster_reads_a_partitions_column_from_its_folder(cluster, tmp_path):
    folder = partitioned(tmp_path, *awkward_frame().iter_slices(1_300))
    here, there = both(cluster, folder, columns=["age", "part"], column={})
    with here() as local, there() as remote:
        assert remote.report.extent("part").greatest > 0
        assert sent(remote.table) == sent(local.table)


def test_the_cluster_gives_the_private_mode_the_same_sums(cluster, tmp_path):
    rows = np.random.default_rng(0).normal(size=(6_000, 3)).round(1)
    frame = pl.DataFrame(rows, schema=["x1", "x2", "x3"])
    folder, mode = partitioned(tmp_path, frame[:4_000], frame[2_000:]), private_mode(3)
    sums = []
    for dask in (None, cluster.scheduler_address):
        with load([folder], mode.terms, ReadOptions(), "a", dask=dask) as loaded:
            transcript = transcript_of(mode, {"a": loaded.table})
        sums.append(np.hstack([answered.answers for answered in transcript]))
    assert transcript[-1].asked.sums.buckets and np.array_equal(*sums)
