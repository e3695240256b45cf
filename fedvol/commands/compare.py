"""`fedvol compare`: RVSV beside the paper's baselines."""

from pathlib import Path

import click

from fedvol.api.study_file import settings_from
from fedvol.commands._help import HeadedCommand
from fedvol.commands._options import (
    columns_option,
    comma_list,
    json_option,
    omega_option,
    study_option,
)
from fedvol.commands._providers import named_files
from fedvol.commands._reading import SOURCE, reading_options
from fedvol.render.terminal import TerminalUser, print_table, say
from fedvol.research import Comparison
from fedvol.research.methods import compare_sources
from fedvol_client.reading import ReadOptions

MEANINGS = {
    "RVSV": "Shapley value of robust volume, through the federation",
    "VSV": "Shapley value of plain volume",
    "IGSV": "Shapley value of a Gaussian process's information gain",
    "VLSV": "Shapley value of the fall in a linear fit's validation error",
    "LOO": "rise in that error when the provider is left out",
    "PSV": "Shapley value of prediction, from a federated study",
}


@click.command("compare", cls=HeadedCommand)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "--validation",
    multiple=True,
    type=SOURCE,
    metavar="FILE",
    help="Rows that no provider holds, for VLSV and LOO. May be repeated.",
)
@click.option(
    "--methods",
    metavar="A,B",
    callback=comma_list,
    help=f"Among {', '.join(MEANINGS)}. Default: the paper's.",
)
@study_option
@columns_option
@omega_option
@click.option("--igsv-rows", type=int, metavar="N", help="Past N distinct rows, IGSV samples N.")
@json_option
@reading_options
def command(
    files: tuple[str, ...],
    validation: tuple[Path | str, ...],
    methods: list[str] | None,
    study: Path | None,
    igsv_rows: int | None,
    as_json: bool,
    reading: ReadOptions,
    **terms: object,
) -> None:
    """Set fedvol's shares beside the paper's baselines.

    Each FILE is one provider, named by its stem or as NAME=FILE. The baselines pool the rows on
    this machine, so use tables that you may see in full.
    """
    settings = settings_from(study, terms)
    with TerminalUser(log_status=False) as user:
        comparison = compare_sources(
            named_files(files), validation, settings, reading, methods, igsv_rows, user
        )
    if as_json:
        click.echo(comparison.to_json())
    else:
        _print(comparison)
    for warning in comparison.warnings:
        say(f"Warning: {warning}", stderr=True, style="yellow")


def _print(comparison: Comparison) -> None:
    shares, methods = comparison.shares, list(comparison.values)
    print_table(
        ["share", *methods],
        ([name, *(_cell(shares[m][name], 4) for m in methods)] for name in comparison.providers),
    )
    # Any two values lie on a line, so with two providers every correlation is ±1.
    if len(methods) > 1 and len(comparison.providers) > 2:
        say("")
        print_table(
            ["correlation", *methods],
            (
                [method, *(_cell(r, 2) for r in row.values())]
                for method, row in comparison.correlations.items()
            ),
        )
    say("")
    print_table(
        ["method", "seconds", "what it is"],
        ([m, _cell(comparison.seconds[m], 3), MEANINGS[m]] for m in methods),
        left=(0, 2),
    )


def _cell(number: float | None, digits: int) -> str:
    return "n/a" if number is None else f"{number:z.{digits}f}"
