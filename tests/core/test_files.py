"""The one atomic writer, and JSON files with a format number."""

import sys
from dataclasses import dataclass

import pytest

from fedvol.render.export import write_text
from fedvol_core.errors import InputError
from fedvol_io.files import remove_drafts, write_private
from fedvol_io.stored import Hex32, read_stored, stored_bytes


@dataclass
class Example:
    key: Hex32
    count: int = 0


def test_writing_a_file_leaves_its_neighbours_alone(tmp_path):
    (tmp_path / "r.json.new").write_text("mine")
    write_private(tmp_path / "r.json", b"receipt")
    remove_drafts(tmp_path)
    found = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert found == {"r.json.new": "mine", "r.json": "receipt"}


def test_a_failed_write_names_the_file_and_leaves_no_draft(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(OSError, match="taken"):
        write_private(tmp_path / "taken", b"x")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_secret_is_private_and_a_replaced_report_keeps_its_permissions(tmp_path):
    path = tmp_path / "file"
    path.touch()
    path.chmod(0o664)
    write_text(path, "report")
    assert path.stat().st_mode & 0o777 == 0o664
    write_private(path, b"secret")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_stored_value_comes_back_and_damage_is_named(tmp_path):
    path, value = tmp_path / "example.json", Example("ab" * 32, 3)

    def read(data):
        path.write_bytes(data)
        return read_stored(path, Example, "an example", 1, required=["count"])

    good = stored_bytes(value, 1)
    assert read(good) == value
    for data, complaint in [
        (good[:-5], "not JSON"),
        (good.replace(b"ab", b"xy"), r"\$\.key"),
        (good.replace(b"count", b"other"), "no `count`"),
        (stored_bytes(value, 2), "Upgrade fedvol"),
    ]:
        with pytest.raises(InputError, match=complaint):
            read(data)
