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

# Without this mark, Excel reads UTF-8 as the machine's own code page.
BYTE_ORDER_MARK = "\ufeff"
# Of the report, and of the page that `join --dry-run --report` writes.
REPORT_MARKS = ('<meta name="generator" content="fedvol">', "<!-- fedvol disclosure -->")


def table_of(result: "Outcome") -> dict[str, list[object]]:
    """Each column, with a value for each provider. Only some studies have the later ones."""
    entries = result.providers

    def fields(*names: str) -> dict[str, list[object]]:
        return {name: [getattr(entry, name) for entry in entries] for name in names}

    table: dict[str, list[object]] = {
        "provider": [entry.name for entry in entries],
        **fields("share", "sampling_error", "merge_error", "payout", "rows"),
        "share_of_rows": [entry.rows / result.rows for entry in entries],
        **fields("cells", "shared_cells"),
        "flags": [" ".join(flag.code for flag in entry.flags) for entry in entries],
    }
    if currency := result.terms.get("currency"):
        table["currency"] = [currency] * len(entries)
    if result._mode.adds_noise:
        table |= fields("noise_error")
    if result.score is not None:
        table |= fields("data_error", "score_alone", "score_added")
    table |= fields("error", "size", "paid_share", "paid_error")
    if result.terms.get("budget"):
        table |= fields("payout_error")
        for part in ("base", "size", "value"):
            table[f"payout_{part}"] = [getattr(entry.payout_parts, part) for entry in entries]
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
    return _start(path).startswith(f"{BYTE_ORDER_MARK}provider,share,sampling_error,merge_error")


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
