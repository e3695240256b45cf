import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture(params=sorted(path.stem for path in FIXTURES.glob("*.zip")))
def release(request, tmp_path):
    """A copy of each archive in tests/fixtures."""
    shutil.unpack_archive(FIXTURES / f"{request.param}.zip", tmp_path)
    return tmp_path


@pytest.fixture
def modes(tmp_path):
    """A copy of what release 0.2.0 stored in both modes."""
    shutil.unpack_archive(FIXTURES / "0.2.0-modes.zip", tmp_path)
    return tmp_path
