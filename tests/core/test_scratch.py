import os
from pathlib import Path

from fedvol_io.scratch import scratch_folder


def test_a_run_ends_well_though_another_tries_its_lock_at_the_last_moment(tmp_path, monkeypatch):
    rmdir = os.rmdir

    def with_the_lock_made_anew(path, **options):
        if Path(path) == files.parent:
            Path(path, "lock").touch()
        rmdir(path, **options)

    with scratch_folder(tmp_path) as files:
        (files / "rows.csv").write_text("x\n1\n")
        monkeypatch.setattr(os, "rmdir", with_the_lock_made_anew)
    assert [path.name for path in files.parent.iterdir()] == ["lock"]
