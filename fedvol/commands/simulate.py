from collections.abc import Mapping
from pathlib import Path

import click

from fedvol.api.noise_trial import try_noise
from fedvol.api.simulation import run_simulation
from fedvol.api.study_file import settings_from, with_target_kind
from fedvol.commands._help import HeadedCommand, option_under
from fedvol.commands._options import (
    FILE,
    columns_option,
    comma_list,
    omega_option,
    study_option,
    target_kind_option,
)
from fedvol.commands._outputs import Outputs, operator_output_options
from fedvol.commands._providers import named_files
from fedvol.commands._reading import reading_options
from fedvol.render.noise_trial import print_noise_effects
from fedvol.render.terminal import TerminalUser
from fedvol_client.reading import ReadOptions
from fedvol_client.row_counts import RowCounts
from fedvol_client.session.invitation import read_invitation
from fedvol_core.errors import InputError
from fedvol_io.memory import share_one_heap

_closer = option_under("A closer look")


@click.command("simulate", cls=HeadedCommand)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@study_option
@columns_option
@click.option("--target", metavar="COLUMN", help="Value the tables for predicting this column.")
@click.option(
    "--judge", metavar="NAME", help="The table that scores the predictions. Default: the peers."
)
@operator_output_options
@_closer("--check", is_flag=True, help="Compare with the shares computed from pooled rows.")
@_closer(
    "--sensitivity",
    is_flag=True,
    help="Also show the shares under other terms.",
)
@_closer(
    "--sizes",
    metavar="N,N",
    callback=comma_list,
    help="Take the files as a sample, and show how far noise would move the payouts of sites "
    "with so many rows. Each may be NAME=N.",
)
@_closer("--invite", type=FILE, help="Start from this invitation's terms.")
@omega_option
@target_kind_option
@reading_options
def command(
    files: tuple[str, ...],
    study: Path | None,
    target_kind: str | None,
    check: bool,
    sensitivity: bool,
    sizes: list[str] | None,
    invite: Path | None,
    outputs: Outputs,
    reading: ReadOptions,
    **terms: object,
) -> None:
    """Value tables on this machine, as a federation would.

    Each FILE is one provider, named by its stem or as NAME=FILE. With no options, this gives the
    paper's value of the rows as they are. Terms with epsilon or trust_coordinator rehearse a real
    study instead, and only that can write a receipt.
    """
    outputs.check()
    share_one_heap()
    settings, tables = settings_from(study, terms), named_files(files)
    if invite:
        settings = read_invitation(invite).terms.to_mapping() | settings
    if target_kind:
        settings = with_target_kind(settings, target_kind)
    if sizes:
        if check or sensitivity or outputs != Outputs(outputs.as_json):
            raise InputError("--sizes gives no result to check or save. It goes only with --json.")
        sample = [source for sources in tables.values() for source in sources]
        with TerminalUser(log_status=False) as user:
            found, agreed = try_noise(sample, _sites(sizes), settings, reading, user)
        print_noise_effects(found, agreed, outputs.as_json)
        return
    with TerminalUser(log_status=False) as user:
        result, loaded = run_simulation(tables, settings, reading, check, user, sensitivity)
    outputs.emit(result, {name: RowCounts.of(one) for name, one in loaded.items()})


def _sites(sizes: list[str]) -> Mapping[str, int] | list[int]:
    names, numbers = zip(*(size.rpartition("=")[::2] for size in sizes), strict=True)
    if not all(number.isdecimal() for number in numbers) or len(set(names) - {""}) not in (
        0,
        len(names),
    ):
        raise InputError(
            "--sizes takes each site's rows, such as 300,120,90, or each with a name of its own, "
            "such as north=300,south=120."
        )
    rows = [*map(int, numbers)]
    return dict(zip(names, rows, strict=True)) if all(names) else rows
