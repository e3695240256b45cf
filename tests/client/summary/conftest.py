import pytest

from fedvol_client.summary import rows
from fedvol_client.summary.outofcore import grouping, workspace


@pytest.fixture
def small_parts(monkeypatch):
    """A table of a few thousand rows is cut into many runs and parts."""
    monkeypatch.setattr(grouping, "PART_BYTES", 16_000)
    monkeypatch.setattr(rows, "RUN_BYTES", 1)


@pytest.fixture
def little_memory(small_parts, monkeypatch):
    monkeypatch.setattr(workspace, "MEMORY_BYTES", 20_000)
