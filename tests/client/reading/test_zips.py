"""Zip archives, and the copies of rows that reading leaves on disk."""

import io
import signal
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from contextlib import closing, suppress

import numpy as np
import polars as pl
import pytest

from fedvol_client.reading import limits
from fedvol_core.errors import InputError
from fedvol_io.scratch import remove_abandoned, scratch_folder


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def files_in(folder, start=""):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {start + path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_a_zip_of_one_table_is_that_table(read, monkeypatch, temporary):
    data = zipped({"../b=2/é.csv": "a\n1\n", "README.txt": "Notes", "__MACOSX/t.csv": ""})
    assert read(data).tolist() == [[1, 2]]
    assert '"README.txt" went unread' in read.report.routine[0]
    assert not [*temporary.iterdir()]
    assert "exactly one table" in read.error(zipped({"1.csv": "a\n1\n", "2.csv": "a\n1\n"}))
    assert "inside another" in read.error(zipped({"t.zip": data}))
    monkeypatch.setattr(limits, "MAX_STREAMED_BYTES", 5)
    assert "unpacks to over 5 bytes" in read.error(data)


@pytest.mark.parametrize("start", ["", "export/t/", "export\\"])
def test_a_zipped_delta_table_is_its_latest_version(read, tmp_path, start):
    for value in (1, 2):
        pl.DataFrame({"a": [value], "b": [0]}).write_delta(tmp_path / "t", mode="overwrite")
    assert read(zipped(files_in(tmp_path / "t", start))).tolist() == [[2, 0]]


def test_a_zipped_piece_of_a_table_with_versions_is_refused(read, temporary):
    pl.DataFrame({"a": [1], "b": [0]}).write_parquet(piece := io.BytesIO())
    error = read.error(zipped({"t/.hoodie/0": "", "t/0.parquet": piece.getvalue()}))
    assert "deleted or replaced" in error and str(temporary) not in error


def test_a_zipped_database_is_read_with_its_log(read, tmp_path):
    (tmp_path / "db").mkdir()
    with closing(sqlite3.connect(tmp_path / "db/t.sqlite")) as link:
        link.executescript(
            "CREATE TABLE t AS SELECT 1 a, 2 b; PRAGMA journal_mode = WAL;"
            "INSERT INTO t VALUES (3, 4)"
        )
        data = zipped(files_in(tmp_path / "db"))
    assert read(data).tolist() == [[1, 2], [3, 4]]
    assert "unread" not in read.report.routine[0]


@pytest.mark.parametrize("name", ["t.csv", "t.npy"])
@pytest.mark.parametrize(
    "compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_a_damaged_zip_is_refused_or_read_right(read, compression, name):
    np.save(array := io.BytesIO(), [[1, 2]])
    data = zipped({name: "a,b\n1,2\n" if name == "t.csv" else array.getvalue()}, compression)
    refused = 0
    for at in range(4, len(data), 3):
        refused += 1
        with suppress(InputError):
            assert read(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]).tolist() == [[1, 2]]
            refused -= 1
    assert refused > 5


READING = """
import os, sys
from fedvol_client.reading import ReadOptions
from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.sources import open_tables
for table in open_tables([sys.argv[1]], Wanted(ReadOptions()), "", []):
    os.kill(os.getpid(), int(sys.argv[2]))
"""


@pytest.mark.parametrize("kill", [signal.SIGTERM, signal.SIGKILL])
def test_the_next_run_removes_what_a_killed_one_unpacked(read, temporary, kill):
    path = read.write(zipped({"t.csv": "a,b\n1,2\n"}))
    assert (
        subprocess.run([sys.executable, "-c", READING, path, str(kill.value)]).returncode == -kill
    )
    assert b"a,b\n1,2\n" in files_in(temporary).values()
    subprocess.run([sys.executable, "-m", "fedvol", "--version"], check=True)
    assert not [*temporary.iterdir()]


def test_a_copy_that_is_in_use_is_left_alone():
    with scratch_folder() as folder:
        remove_abandoned()
        assert folder.is_dir()
