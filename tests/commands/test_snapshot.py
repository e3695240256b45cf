"""A live table may change during a study. The client works from a snapshot, and then erases it."""

import os
import re
import sqlite3
import tempfile
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

import fedvol
from fedvol_client.session.rounds import CHANGED


@pytest.fixture
def live(study, tmp_path):
    """Provider a's table, in a database."""
    with closing(sqlite3.connect(path := tmp_path / "live.db")) as link, link:
        link.execute("CREATE TABLE t (x1, x2, x3)")
        link.executemany("INSERT INTO t VALUES (?, ?, ?)", study.tables["a"].tolist())
    return path


def delete_rows(path, condition):
    with closing(sqlite3.connect(path)) as link, link:
        link.execute(f"DELETE FROM t WHERE {condition}")


def kept():
    return sorted(Path(os.environ["FEDVOL_STATE"]).glob("*/snapshots/*/*"))


def test_a_table_that_changes_gives_the_result_of_the_rows_that_enrolled(study, live):
    expected = fedvol.simulate(study.tables, trust_coordinator=True).providers[0].share
    study.tables["a"] = live
    study.step("a")
    assert [path.stat().st_mode & 0o777 for path in kept()] == [0o600, 0o600]
    delete_rows(live, "x1 > 0")
    with pytest.raises(fedvol.InputError, match=re.escape(CHANGED)):
        study.step("a", snapshot=False)
    assert study.finish()[0].providers[0].share == pytest.approx(expected, rel=1e-9)
    assert kept() == []


def test_a_file_has_a_snapshot_only_on_request_and_leaving_erases_it(study):
    study.step("a")
    assert kept() == []
    study.step("b", snapshot=True)
    assert kept()
    fedvol.leave(study.invitations["b"])
    assert kept() == []


@pytest.mark.parametrize("has_joined", [False, True])
def test_leaving_removes_the_rows_that_a_killed_run_left(study, tmp_path, monkeypatch, has_joined):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (left := tmp_path / "fedvol-scratch-0/files").mkdir(parents=True)
    if has_joined:
        study.step("a")
        assert not left.exists()
        left.mkdir(parents=True)
    (left / "t.csv").write_text("x1\n1\n")
    with nullcontext() if has_joined else pytest.raises(fedvol.InputError, match="not joined"):
        fedvol.leave(study.invitations["a"])
    assert not left.parent.exists()


def test_a_table_that_is_refused_leaves_no_snapshot(study, live):
    delete_rows(live, "rowid > 5")
    with pytest.raises(fedvol.InputError):
        fedvol.join(study.invitations["a"], live, wait=False, trust_coordinator=True)
    assert kept() == []


@pytest.mark.parametrize("deleted", [False, True])
def test_the_snapshot_is_erased_when_the_study_ends_with_no_result(study, live, deleted):
    fedvol.join(study.invitations["a"], live, wait=False, trust_coordinator=True)
    study.federation._operator.cancel(study.name)
    if deleted:
        study.federation._operator.delete(study.name)
    with pytest.raises(fedvol.FedvolError):
        fedvol.join(study.invitations["a"], live, wait=False, trust_coordinator=True)
    assert kept() == []


def test_a_damaged_snapshot_is_refused(study, live):
    fedvol.join(study.invitations["a"], live, wait=False, trust_coordinator=True)
    os.truncate(kept()[1], 80)
    with pytest.raises(fedvol.FedvolError, match=r"snapshot .* is damaged"):
        fedvol.join(study.invitations["a"], live, wait=False, trust_coordinator=True)
