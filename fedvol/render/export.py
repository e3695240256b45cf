"""A result as a table, and the checks before a file is written. Quick to import."""

import csv
import importlib.util
import io
import os
import stat
import tempfile
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fedvol_core.errors import FedvolError, InputError
from fedvol_io.files import write_file

if TYPE_CHECKING:
    from fedvol_core.results.result import Outcome

COLUMNS = (
    "provider",
    "share",
    "sampling_error",
    "merge_error",
    "payout",
    "rows",
    "share_of_rows",
    "cells",
    "shared_cells",
    "flags",
)
SCORES = ("data_error", "score_alone", "score_added")
PAY = ("error", "size", "paid_share", "paid_error")
# Without this mark, Excel reads UTF-8 as the machine's own code page.
BYTE_ORDER_MARK = "\ufeff"
# Of the report, and of the page that `join --dry-run --report` writes.
REPORT_MARKS = ('<meta name="generator" content="fedvol">', "<!-- fedvol disclosure -->")


def table_of(result: "Outcome") -> dict[str, list[object]]:
    """`COLUMNS`, and those that only some studies have, with a value for each provider."""
    rows = [
        (
            *(p.name, p.share, p.sampling_error, p.merge_error, p.payout),
            *(p.rows, p.rows / result.rows, p.cells, p.shared_cells),
            " ".join(flag.code for flag in p.flags),
        )
        for p in result.providers
    ]
    table: dict[str, list[object]] = {
        name: [row[index] for row in rows] for index, name in enumerate(COLUMNS)
    }
    if currency := result.terms.get("currency"):
        table["currency"] = [currency] * len(rows)
    if result._mode.adds_noise:
        table["noise_error"] = [p.noise_error for p in result.providers]
    if result.score is not None:
        table |= {name: [getattr(p, name) for p in result.providers] for name in SCORES}
    table |= {name: [getattr(p, name) for p in result.providers] for name in PAY}
    if result.terms.get("budget"):
        table["payout_error"] = [p.payout_error for p in result.providers]
        for part in ("base", "size", "value"):
            table[f"payout_{part}"] = [getattr(p.payout_parts, part) for p in result.providers]
    return table


def csv_text(result: "Outcome") -> str:
    """One row for each provider. No name in it can act as a spreadsheet's formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    table = table_of(result)
    writer.writerow(table)
    for row in zip(*table.values(), strict=True):
        writer.writerow([inert(value) if isinstance(value, str) else value for value in row])
    return BYTE_ORDER_MARK + text.getvalue()


def inert(text: str) -> str:
    """`text` with an apostrophe wherever a spreadsheet could start a formula.

    That is at the start, and after a semicolon: where that is the list separator, the spreadsheet
    starts a cell there whatever the quotes say.
    """
    return ";".join(
        "'" + part
        if unicodedata.normalize("NFKC", part).lstrip(' "').startswith(("=", "+", "-", "@"))
        else part
        for part in text.split(";")
    )


def is_csv(path: Path) -> bool:
    """Whether the file starts as `csv_text` does, so that it may be replaced."""
    return _start(path).startswith(BYTE_ORDER_MARK + ",".join(COLUMNS[:4]))


def is_report(path: Path) -> bool:
    """Whether the file starts as a report does, so that it may be replaced."""
    return any(mark in _start(path) for mark in REPORT_MARKS)


def _start(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(1024).decode(errors="replace")


def check_writable(path: Path) -> None:
    """Raise InputError now, before long work, if `path` could not be written later."""
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {path}: it is read-only or not a file. Name another.")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that exists and that "
            "you may write to."
        ) from None


def check_replaceable(path: Path, option: str, is_ours: Callable[[Path], bool]) -> None:
    """Refuse to write over anything else: `--csv *.csv` would destroy the first table."""
    if path.exists() and path.stat().st_size and not is_ours(path):
        raise InputError(
            f"{path} exists, and is not something that {option} wrote. {option} takes the name "
            "of the file to write: give another, or delete this one first."
        )


def check_report_extra() -> None:
    if not importlib.util.find_spec("jinja2"):
        raise FedvolError("A report needs the report extra: pip install 'fedvol[report]'.")


def write_text(path: Path, text: str) -> None:
    """Replace `path` in one step, so that a failure leaves what was there."""
    check_writable(path)
    if path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
        write_file(path.resolve(), text.encode(), mode)
        path.chmod(mode)  # whatever the umask
    else:
        write_file(path.resolve(), text.encode())
