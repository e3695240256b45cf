"""The guides' commands run as written, and print what the guides show."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def words(text):
    return " ".join(text.split())


@pytest.fixture
def serve():
    """Runs a guide's command for the coordinator on a free port, until the test ends."""
    with ExitStack() as stack:

        def start(command):
            arguments = [*command.split(), "--listen", "127.0.0.1:0"]
            server = stack.enter_context(subprocess.Popen(arguments, stderr=subprocess.PIPE))
            stack.callback(server.terminate)
            assert any(b"listening" in line for line in server.stderr)

        yield start


@pytest.mark.parametrize("guide", ["hospitals.md", "buying.md"])
def test_a_guide_runs_as_written(guide, data, tmp_path, monkeypatch, serve):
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
        if text.startswith("fedvol serve"):
            serve(text)
        elif language == "sh":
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
