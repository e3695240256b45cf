"""The `fedvol_federation` fixture. pytest finds it wherever fedvol is installed."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from fedvol.api.federation import Federation


@pytest.fixture
def fedvol_federation(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator["Federation"]:
    """A running coordinator. Clients that are given no state folder get a temporary one."""
    from fedvol.api.federation import Federation

    monkeypatch.setenv("FEDVOL_STATE", str(tmp_path / "fedvol-providers"))
    with Federation() as federation:
        yield federation
