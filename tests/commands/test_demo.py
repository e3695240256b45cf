"""The demo, and the tables that it saves."""

import re

import pytest

from fedvol.api.demo.made_up import SITES, write_clinics
from fedvol_core.errors import InputError
from tests.conftest import ROOT
from tests.support import fedvol


def test_the_demo_prints_the_tables_in_the_readme_and_a_private_study():
    tables = [part for part in fedvol("demo").stdout.split("\n\n") if "───" in part]
    cheating, task, private = tables
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert cheating in readme and task in readme
    rows = [[*map(float, re.findall(r"([\d.]+)%", line))] for line in private.splitlines()[2:]]
    assert len(rows) == len(SITES) - 1
    # The noise has a deviation of about 0.15 points, so 2 points are over ten deviations.
    assert all(abs(exact - noisy) < 2 and error > 0 for exact, noisy, error in rows)


def test_saving_the_tables_replaces_no_file(tmp_path):
    (tmp_path / "sample.csv").write_text("mine")
    with pytest.raises(InputError, match=r"sample\.csv exists already"):
        write_clinics(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
