"""Work that takes over two seconds shows progress that moves."""

import io
import json
import os
import subprocess
from contextlib import suppress

import pytest
from rich.console import Console

from fedvol.render import terminal
from fedvol_core.notes import Note
from fedvol_server.transport.server import Server
from tests.support import FEDVOL


def test_a_terminal_shows_the_time_taken_and_the_time_left(monkeypatch):
    now, screen = 0, io.StringIO()
    monkeypatch.setenv("TERM", "xterm")
    fake = Console(file=screen, force_terminal=True, width=80, get_time=lambda: now)
    monkeypatch.setattr(terminal, "console", lambda stderr: fake)
    with terminal.working("Verifying") as user:
        now = 7
        user._line.refresh()
        assert "0:00:07" in screen.getvalue()
        for now in (8, 9, 10):  # a hundredth a second
            user.status(Note("sending", {"kind": "[red]", "done": (now - 7) / 100}))
        user._line.refresh()
    assert "Sending [red] (3%)." in screen.getvalue()
    assert "0:01:3" in screen.getvalue()


def test_a_log_gets_a_line_for_new_work_but_not_for_each_new_figure(capsys):
    with terminal.TerminalUser() as user:
        for done in (0.1, 0.2, 0.3):
            user.status(Note("sending", {"kind": "cells", "done": done}))
        user.status(Note("sending", {"kind": "blocks", "done": 0.5}))
    assert capsys.readouterr().err.splitlines() == ["Sending cells (10%).", "Sending blocks (50%)."]


def in_a_terminal(*arguments):
    """What a command shows on a terminal, and its standard output, which goes to a pipe."""
    ours, theirs = pytest.importorskip("pty").openpty()
    command, shown = [*FEDVOL, *map(str, arguments)], b""
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=env) as process:
        os.close(theirs)
        with io.FileIO(ours) as screen, suppress(OSError):  # as Linux ends the stream
            while more := screen.read(4096):
                shown += more
        printed = process.stdout.read()
    assert process.returncode == 0, shown
    return shown.decode(), printed.decode()


def test_an_operators_long_work_shows_on_a_terminal_and_leaves_the_output_whole(tmp_path):
    names = [f"p{number}" for number in range(terminal.MANY_ROWS + 1)]
    terms, state = tmp_path / "study.toml", tmp_path / "state"
    terms.write_text(f'name = "s"\ncolumns = ["x", "y"]\nproviders = {json.dumps(names)}')
    steps = [
        (["study", "create", terms, "--invitations", tmp_path], "Creating the study", names[-1]),
        (["study", "status", "s"], "Laying out the table", names[-1]),
        (["backup", tmp_path / "copy"], "Copying the state folder", "1 study"),
        (["study", "cancel", "s"], "Erasing", "Cancelled"),
        (["study", "delete", "s"], "Erasing", "Erased"),
    ]
    with Server(state, "127.0.0.1:0", durable=False):
        for arguments, doing, outcome in steps:
            shown, printed = in_a_terminal(*arguments, "--state", state)
            assert doing in shown and doing not in printed
            assert outcome in printed and outcome not in shown
