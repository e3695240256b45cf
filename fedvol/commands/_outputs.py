"""The options that say where a result goes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import click

from fedvol.api.result import Result
from fedvol.commands._help import option_under
from fedvol.commands._options import FILE, bundle, json_option
from fedvol.receipts.receipt import read_evidence, starts_as_receipt, write_receipt
from fedvol.render import export
from fedvol.render.printing import print_result
from fedvol.render.terminal import say, working
from fedvol_client.row_counts import RowCounts
from fedvol_core.errors import FedvolError, InputError
from fedvol_io.files import file_name

_saving = option_under("Saving the result")
_OPTIONS = (
    json_option,
    _saving("--report", type=FILE, help="Write a page that explains the result (HTML)."),
    _saving("--csv", type=FILE, help="Write the shares and payouts for a spreadsheet."),
    _saving("--receipt", type=FILE, help="Write the signed result and its evidence."),
)


@dataclass(frozen=True)
class Outputs:
    as_json: bool = False
    report: Path | None = None
    csv: Path | None = None
    receipt: Path | None = None
    statements: Path | None = None

    def check(self) -> None:
        """Fail before any work if a file cannot be written, or would replace a table."""
        seen: dict[Path, str] = {}
        for option, path, is_ours in (
            ("--report", self.report, export.is_report),
            ("--csv", self.csv, export.is_csv),
            ("--receipt", self.receipt, _is_receipt),
        ):
            if path:
                export.check_writable(path)
                export.check_replaceable(path, option, is_ours)
                if (first := seen.setdefault(path.resolve(), option)) != option:
                    raise InputError(f"{first} and {option} both name {path}. Give each its own.")
        if self.report or self.statements:
            export.check_report_extra()
        if folder := self.statements:
            export.check_writable(folder / "statement.html" if folder.exists() else folder)

    def emit(
        self, result: Result, counts: Mapping[str, RowCounts] | None = None, is_draft: bool = False
    ) -> None:
        """Print the result and write the files. `counts` are of the tables that were read here."""
        print_result(result, self.as_json)
        if self.receipt:
            with working("Writing the receipt"):
                write_receipt(self.receipt, result)
            say(f"Wrote {self.receipt}.", stderr=True)
        if self.csv:
            result.write_csv(self.csv)
            say(f"Wrote {self.csv}.", stderr=True)
        if self.report:
            with working("Writing the report"):
                from fedvol.render.report import render  # needs the extra

                export.write_text(self.report, render(result, counts, is_draft))
            say(f"Wrote {self.report}.", stderr=True)
        if self.statements:
            with working("Writing the report"):
                _write_statements(result, self.statements, counts or {}, is_draft)
            say(f"Wrote a statement for each provider in {self.statements}.", stderr=True)


def _write_statements(
    result: Result, folder: Path, counts: Mapping[str, RowCounts], is_draft: bool
) -> None:
    from fedvol.render.report import statements  # needs the extra

    paths = [folder / f"{file_name(name)}.html" for name in result.shares]
    for path in paths:
        export.check_replaceable(path, "--statements", export.is_report)
    folder.mkdir(exist_ok=True)
    for path, page in zip(paths, statements(result, result.shares, counts, is_draft), strict=True):
        export.write_text(path, page)
    # A page from before its provider was left out would still promise money.
    for path in (folder / f"{file_name(name)}.html" for name in result.removed):
        if path.is_file() and export.is_report(path):
            path.unlink()
            say(f"Deleted {path}, since the study went on without that provider.", stderr=True)


def _is_receipt(path: Path) -> bool:
    try:
        return starts_as_receipt(path) and bool(read_evidence(path))
    except FedvolError:
        return False


output_options = bundle("outputs", Outputs, *_OPTIONS)
operator_output_options = bundle(
    "outputs",
    Outputs,
    *_OPTIONS,
    _saving(
        "--statements",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="FOLDER",
        help="Write a page for each provider, which shows no other's figures.",
    ),
)
