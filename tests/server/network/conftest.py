import os
from contextlib import ExitStack

import pytest

from tests.server.network.parts import Authority


@pytest.fixture(autouse=True)
def no_ambient_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name == "FEDVOL_CA":
            monkeypatch.delenv(name)


@pytest.fixture
def keep():
    """Enters a context manager for the rest of the test."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def state(tmp_path):
    return tmp_path / "coordinator"


@pytest.fixture
def company(tmp_path):
    """A certificate authority that is not the coordinator's."""
    return Authority(tmp_path / "company")
