from pathlib import Path

import click

from fedvol.api.simulation import run_simulation
from fedvol.api.study_file import settings_from, with_target_kind
from fedvol.commands._options import columns_option, omega_option, study_option, target_kind_option
from fedvol.commands._outputs import Outputs, output_options
from fedvol.commands._providers import named_files
from fedvol.commands._reading import reading_options
from fedvol.render.terminal import TerminalUser
from fedvol_client.reading import ReadOptions
from fedvol_client.row_counts import RowCounts


@click.command("simulate")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@study_option
@columns_option
@omega_option
@click.option("--target", metavar="COLUMN", help="Value the tables for predicting this column.")
@target_kind_option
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
    target_kind: str | None,
    check: bool,
    sensitivity: bool,
    outputs: Outputs,
    reading: ReadOptions,
    **terms: object,
) -> None:
    """Value tables on this machine, as a federation would.

    Each FILE is one provider, named by its stem or as NAME=FILE. The real coordinator and clients
    run over loopback TLS. The rows are valued as they are, unless the terms set epsilon or
    trust_coordinator to rehearse such a study. Only a rehearsal can write a receipt.
    """
    outputs.check()
    settings, tables = settings_from(study, terms), named_files(files)
    if target_kind:
        settings = with_target_kind(settings, target_kind)
    with TerminalUser(log_status=False) as user:
        result, loaded = run_simulation(tables, settings, reading, check, user, sensitivity)
    outputs.emit(result, {name: RowCounts.of(one) for name, one in loaded.items()})
