from pathlib import Path

import click

from fedvol.analysis.prices import read_prices
from fedvol.api.result import Result, read_result
from fedvol.commands._help import HeadedCommand
from fedvol.commands._operator import Connect, optional_operator
from fedvol.commands._options import FILE, json_option
from fedvol.render.choice import print_choice
from fedvol.render.terminal import working


@click.command("choose", cls=HeadedCommand)
@click.argument("source", metavar="RESULT-OR-STUDY")
@click.argument("more_own", nargs=-1, metavar="")
@optional_operator
@click.option("--own", multiple=True, metavar="NAME...", help="Providers whose data you have.")
@click.option("--pick", type=int, metavar="K", help="Buy from exactly K sellers.")
@click.option("--prices", type=FILE, help="The sellers' prices, in lines such as audi,1200.50.")
@click.option("--encoding", metavar="NAME", help="The encoding of the prices, such as cp1250.")
@click.option("--spend", metavar="AMOUNT", help="Spend at most this sum.")
@click.option("--point-worth", metavar="AMOUNT", help="What 0.01 of R² is worth to you.")
@json_option
def command(
    source: str,
    more_own: tuple[str, ...],
    connect: Connect | None,
    own: tuple[str, ...],
    pick: int | None,
    prices: Path | None,
    encoding: str | None,
    spend: str | None,
    point_worth: str | None,
    as_json: bool,
) -> None:
    """Show what each seller adds, and which set to buy.

    RESULT-OR-STUDY is a study's name, with --state or --credential; or a file that
    --receipt or --json wrote for the operator.
    """
    if more_own and not own:
        raise click.UsageError(f"Got an extra argument, {more_own[0]!r}. Is --own missing?")
    with working("Fetching the result"):
        result = _result(source, connect)
    asked = None if prices is None else read_prices(prices, result.terms.get("currency"), encoding)
    with working("Valuing sets of sellers"):
        choice = result.choose(
            own=own + more_own, pick=pick, prices=asked, spend=spend, point_worth=point_worth
        )
    print_choice(choice, as_json)


def _result(source: str, connect: Connect | None) -> Result:
    if connect:
        with connect() as operator:
            return operator.result(source)
    return read_result(Path(source), "a result or a receipt, or else a study's name and --state")
