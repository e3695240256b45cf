"""Work that takes over two seconds shows progress that moves."""

import io

from rich.console import Console

from fedvol.render import terminal
from fedvol.render.progress import Progress
from fedvol_core.notes import Note


def test_work_that_reports_nothing_shows_its_time():
    now = 0
    progress = Progress(Note("writing-report"), lambda: now)
    assert str(progress) == "Writing the report."
    now = 3
    assert str(progress) == "Writing the report. 3 s so far."


def test_a_goal_out_of_reach_shows_in_the_time_left():
    now = 0
    progress = Progress(Note("valuing", {"done": 0.0}), lambda: now)
    for now in range(1, 31):  # a quick fifth, and then a millionth a second
        progress.update(Note("valuing", {"done": 0.2 + now / 1e6}))
    assert str(progress) == "Valuing (20%). 30 s so far. At this rate, 9 days more."


def test_the_spinner_shows_the_time_as_it_passes(monkeypatch):
    now, screen = 0, io.StringIO()
    monkeypatch.setattr(terminal, "Progress", lambda note: Progress(note, lambda: now))
    monkeypatch.setattr(
        terminal, "console", lambda stderr: Console(file=screen, force_terminal=True, width=80)
    )
    monkeypatch.setenv("TERM", "xterm")
    with terminal.working("verifying") as user:
        now = 7
        user._spinner._live.refresh()
    assert "Verifying. 7 s so far." in screen.getvalue()


def test_a_log_gets_a_line_for_new_work_but_not_for_each_new_figure(capsys):
    with terminal.TerminalUser() as user:
        for done in (0.1, 0.2, 0.3):
            user.status(Note("sending", {"kind": "cells", "done": done}))
        user.status(Note("sending", {"kind": "blocks", "done": 0.5}))
    assert capsys.readouterr().err.splitlines() == ["Sending cells (10%).", "Sending blocks (50%)."]
