"""The demo, and the tables that it saves."""

import re

import pytest

from fedvol.api.demo.made_up import write_clinics
from fedvol_core.errors import InputError
from tests.conftest import ROOT
from tests.support import fedvol


def test_the_demo_catches_the_faulty_clinic_through_the_noise_and_shows_the_papers_value():
    clinics, cheating = (part for part in fedvol("demo").stdout.split("\n\n") if "───" in part)
    harbour = clinics.splitlines()[-1]
    variety, prediction = map(int, re.findall(r"(\d+)%", harbour)[-2:])
    # Each of these has a margin of over twenty deviations of the noise.
    assert "unusual-target-relation" in harbour and variety > 25 and prediction < 25
    assert cheating in (ROOT / "README.md").read_text(encoding="utf-8")


def test_saving_the_tables_replaces_no_file(tmp_path):
    (tmp_path / "sample.csv").write_text("mine")
    with pytest.raises(InputError, match=r"sample\.csv exists already"):
        write_clinics(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
