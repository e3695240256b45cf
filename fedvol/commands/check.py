import json
from pathlib import Path
from typing import Any

import click

from fedvol.analysis.preflight import Preflight
from fedvol.api.checking import check_table
from fedvol.commands._help import HeadedCommand
from fedvol.commands._options import FILE, json_option
from fedvol.commands._reading import SOURCE, reading_options
from fedvol.render.noise_trial import HOW_TO_TRY
from fedvol.render.terminal import TerminalUser, print_table, say
from fedvol_client.reading import ReadOptions
from fedvol_core.errors import InputError
from fedvol_core.modes import mode_of
from fedvol_core.terms.columns import as_written


@click.command("check", cls=HeadedCommand)
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=SOURCE)
@click.option("--study", type=FILE, help="Check against this file of terms.")
@click.option("--invite", type=FILE, help="Check against this invitation's terms.")
@json_option
@reading_options
def command(
    files: tuple[Path | str, ...],
    study: Path | None,
    invite: Path | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """See how your table is read, and whether it meets the terms.

    The files make one table. Nothing is sent. Exits with status 2 if the terms cannot be met.
    """
    with TerminalUser(log_status=False) as user:
        checked = check_table(files, study, invite, reading, {}, user)
    if as_json:
        click.echo(json.dumps(checked.to_dict(), indent=2))
    else:
        _print(checked)
    if checked.obstacle:
        raise InputError(checked.obstacle)


def _column_row(column: dict[str, Any]) -> list[str]:
    figures = [column[key] for key in ("least", "mean", "greatest")]
    if figures[1] is not None and column["kind"] != "date":
        figures[1] = float(f"{figures[1]:.5g}")
    written = ["" if value is None else as_written(value, column["kind"]) for value in figures]
    return [column["name"], column["kind"], *written, f"{column['missing']:,}"]


def _print(checked: Preflight) -> None:
    table = checked.loaded.table
    say("\n".join([*checked.loaded.report.routine, ""]))
    headings = ["column", "kind", "least", "mean", "greatest", "missing"]
    print_table(headings, map(_column_row, checked.columns()), left=(0, 1))
    say("")
    for label, text in checked.account():
        say(f"{label:<10} {text}")
    if mode_of(table.terms).adds_noise:
        say(f"\n{HOW_TO_TRY}")
    say("")
    for assumption in checked.loaded.report.assumptions:
        say(f"Assumed: {assumption}", style="bold yellow")
    for warning in checked.warnings:
        say(f"Warning: {warning}", style="yellow")
    if not checked.obstacle:
        margin = f": about {checked.cells:,} cells, and min_group is {table.terms.min_group:,}"
        say(f"The terms can be met{margin * table.terms.trust_coordinator}.")
