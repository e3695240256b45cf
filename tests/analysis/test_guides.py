"""The guides' commands run as written, and print what the guides show."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize("guide", ["hospitals.md", "buying.md"])
def test_a_guide_runs_as_written(guide, data, tmp_path, monkeypatch):
    (folder := tmp_path / "main").mkdir()
    (folder / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "data").symlink_to(data.resolve())
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    page = (ROOT / "docs" / "guides" / guide).read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    examples = "".join(path.read_text() for path in (ROOT / "examples").glob("*.toml"))
    printed, compared = "", 0
    for (language, text), (_, following) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if language == "sh":
            done = subprocess.run(["sh", "-ec", text], capture_output=True, text=True)
            assert done.returncode == (2 if following.startswith("Error:") else 0), done.stderr
            printed = done.stdout + done.stderr
        elif language == "text":
            assert words(text) in words(printed)
            compared += 1
        elif language == "toml":
            assert all(part in examples for part in text.split("\n\n"))
        else:
            assert language == "python"
            exec(text, {})
    assert compared >= 2
    # Errors are estimates, so the guide's table of payouts leaves them out.
    table = re.findall(r"^\| (\w+) \| (\d+) \| (0\.\d+) \| ([\d,.]+) \|$", page, re.MULTILINE)
    assert len(table) == (4 if "hospitals" in guide else 0)
    for name, rows, share, payout in table:
        assert re.search(rf"^{name} +{share} .* {payout} +{rows} ", printed, re.MULTILINE)
