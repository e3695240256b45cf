"""Progress, questions and tables in a terminal. Nothing here reads users' text as markup."""

import io
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Self

import click
from rich import box
from rich.console import Console
from rich.progress import (
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.segment import Segments
from rich.table import Column, Table
from rich.text import Text

from fedvol_client.session.user import User
from fedvol_core.errors import FedvolError, InputError, printable
from fedvol_core.notes import Note
from fedvol_core.wording import words

NO_WIDTH = 10_000  # a pipe or a log has no width to fit
MANY_ROWS = 200  # a table takes about half a millisecond a row to lay out
LOG_SECONDS = 10  # between lines of progress that differ only in a figure, outside a terminal


def console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else NO_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(text: str, stderr: bool = False, style: str | None = None) -> None:
    """Print text as it is, with its control characters spelled out."""
    lines = "\n".join(map(printable, text.split("\n")))
    console(stderr).print(lines, style=style)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,)
) -> None:
    """Columns are aligned to the right, as numbers are, but for those in `left`."""
    table, screen = _table(headings, rows, left), console()
    with working("Laying out the table") if table.row_count > MANY_ROWS else nullcontext():
        laid_out = Segments(screen.render(table))
    screen.print(laid_out)


def table_text(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """What `print_table` would write to a pipe."""
    text = io.StringIO()
    plain = Console(file=text, width=NO_WIDTH, color_system=None, force_jupyter=False)
    plain.print(_table(headings, rows, (0,)))
    return text.getvalue().rstrip()


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, heading in enumerate(headings):
        justify = "left" if index in left else "right"
        table.add_column(Text(printable(heading)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


class TerminalUser(User):
    """Speaks on standard error. Use it in a `with` block, which clears the last status."""

    def __init__(self, yes: bool = True, log_status: bool = True) -> None:
        self._yes = yes
        self._log_status = log_status
        self._console = console(stderr=True)
        self._line = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
        )
        self._note: Note | None = None  # the latest
        self._logged_at = 0.0  # when the last line of progress was written

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def clear(self) -> None:
        self._line.live.stop()

    def tell(self, text: str, style: str | None = None) -> None:
        self._console.print("\n".join(map(printable, text.split("\n"))), style=style)

    def status(self, note: Note) -> None:
        before, self._note, line = self._note, note, self._line
        text, done = printable(words(note)), note.facts.get("done")
        is_new = before is None or _work(before) != _work(note)
        if self._console.is_terminal:
            if is_new:
                for task in line.task_ids:
                    line.remove_task(task)
                line.add_task(text, total=None)
            (task,) = line.task_ids
            line.update(task, description=text)
            if isinstance(done, float):  # a count has no known end
                line.update(task, completed=done, total=1)
            line.start()
        elif self._log_status and (
            is_new or (note != before and time.monotonic() > self._logged_at + LOG_SECONDS)
        ):
            self.tell(text)
            self._logged_at = time.monotonic()

    def warn(self, text: str) -> None:
        self.tell(f"Warning: {text}", "yellow")
        self.confirm("Go on?")

    def confirm(self, question: str) -> None:
        """Return if the user agrees, now or with --yes."""
        if not self._yes:
            self.ask(question)

    def ask(self, question: str) -> None:
        """Return if the user agrees now."""
        self.clear()
        try:
            agreed = click.confirm(question, err=True)
        except click.Abort:
            click.echo(err=True)
            if sys.stdin.isatty():
                raise
            raise InputError(
                "There is no terminal to ask on. Run this in one, or pass --yes to agree."
            ) from None
        if not agreed:
            raise FedvolError("Stopped at your word. Run the command again to go on.")


def _work(note: Note) -> Note:
    """What a note of progress is about, however far that has come."""
    return Note(note.code, {**note.facts, "done": None})


@contextmanager
def working(doing: str) -> Iterator[TerminalUser]:
    """Show this step of progress in a terminal, and any that follow it, until the block ends.

    Print results after the block: meanwhile, standard output is diverted to the terminal.
    """
    with TerminalUser(log_status=False) as user:
        user.status(Note("working", {"doing": doing}))
        yield user
