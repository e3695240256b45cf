from pathlib import Path

import click

from fedvol.api.simulation import run_simulation
from fedvol.api.study_file import settings_from
from fedvol.commands._options import FILE
from fedvol.commands._outputs import Outputs, output_options
from fedvol.commands._providers import named_files
from fedvol.commands._reading import reading_options
from fedvol.render.terminal import TerminalUser
from fedvol_client.reading import ReadOptions


@click.command("simulate")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--study", type=FILE, help="A file of terms. Its providers are ignored.")
@click.option(
    "--columns", metavar="A,B", help="The columns to value. Default: common numeric ones."
)
@click.option(
    "--omega", type=float, metavar="W", help="A cell's side, in deviations. Default: 0.1."
)
@click.option("--target", metavar="COLUMN", help="Value the tables for predicting this column.")
@click.option(
    "--judge", metavar="NAME", help="The table that scores the predictions. Default: the peers."
)
@click.option("--check", is_flag=True, help="Compare with the shares computed from pooled rows.")
@click.option(
    "--sensitivity",
    is_flag=True,
    help="Also vary the utility, the columns, omega and the treatment of missing values.",
)
@output_options
@reading_options
def command(
    files: tuple[str, ...],
    study: Path | None,
    columns: str | None,
    omega: float | None,
    target: str | None,
    judge: str | None,
    check: bool,
    sensitivity: bool,
    outputs: Outputs,
    reading: ReadOptions,
) -> None:
    """Value tables on this machine, as a federation would.

    Each FILE is one provider, named by its stem or as NAME=FILE. The real coordinator and clients
    run over loopback TLS.
    """
    outputs.check()
    names = None if columns is None else [name.strip() for name in columns.split(",")]
    settings = settings_from(
        study, {"columns": names, "omega": omega, "target": target, "judge": judge}
    )
    tables = named_files(files)
    with TerminalUser(log_status=False) as user:
        result, loaded = run_simulation(tables, settings, reading, check, user, sensitivity)
    outputs.emit(result, loaded)
