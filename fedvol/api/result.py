"""A result as Python users meet it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.buying.choice import Choice
from fedvol.analysis.buying.choosing import Amount, choose
from fedvol.receipts.receipt import read_evidence, starts_as_receipt, write_receipt
from fedvol.render import export
from fedvol.render.explaining import statement_text
from fedvol.render.printing import result_text
from fedvol_core.errors import InputError
from fedvol_io.files import read_small

if TYPE_CHECKING:
    import polars as pl

MAX_RESULT_BYTES = 1 << 27


@dataclass(frozen=True)
class Result(AnalysedResult):
    """A study's result. docs/reference/results.md describes each field.

    `shares` maps each provider to its share, and `providers` holds their full entries. `game`,
    `sensitivity` and `choose` look behind the shares. `to_json`, `to_frame`, `write_csv`,
    `write_report` and `write_receipt` export them, and `print(result)` gives the table.
    """

    def choose(
        self,
        *,
        own: str | Iterable[str] = (),
        pick: int | None = None,
        prices: Mapping[str, Amount] | None = None,
        spend: Amount | None = None,
        point_worth: Amount | None = None,
    ) -> Choice:
        """Say what each seller adds to the data that you have, and which sellers to buy from.

        `own` names the providers whose data you have. A set must have `pick` sellers, and cost at
        most `spend` at the `prices` by seller. The cheapest that cannot be told from the best is
        recommended. `point_worth` is what 0.01 of R² is worth to you: it gives the most to pay for
        each seller, and with prices the set that gains you most. It needs the operator's result.
        """
        owned = [own] if isinstance(own, str) else [*own]
        return choose(self, owned, pick, prices, spend, point_worth)

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with one row for each provider, and the columns of `write_csv`."""
        import polars as pl  # the operator's commands need none

        table = export.table_of(self)
        amounts = {name: pl.Decimal(20, 2) for name in table if name.startswith("payout")}
        return pl.DataFrame(table, schema_overrides=amounts)

    def write_csv(self, path: str | PathLike[str]) -> None:
        """Write each provider's share, errors, payout, counts and flags for a spreadsheet."""
        export.write_text(Path(path), export.csv_text(self))

    def write_report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page that explains the result. Needs the report extra."""
        export.check_report_extra()
        export.check_writable(Path(path))
        from fedvol.render.report import render  # needs the extra

        export.write_text(Path(path), render(self))

    def statement(self, provider: str) -> str:
        """What one provider gets and why, as text that shows no other's figures."""
        return statement_text(self, provider)

    def write_statement(self, provider: str, path: str | PathLike[str]) -> None:
        """Write that provider's statement as an HTML page. Needs the report extra."""
        export.check_report_extra()
        export.check_writable(Path(path))
        from fedvol.render.report import render_statement  # needs the extra

        export.write_text(Path(path), render_statement(self, provider))

    def write_receipt(self, path: str | PathLike[str]) -> None:
        """Write the signed result and its evidence, which `verify` can check offline."""
        write_receipt(Path(path), self)

    def __str__(self) -> str:
        return result_text(self)

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{escape(str(self))}</pre>'


def read_result(path: Path, what: str = "a result or a receipt") -> Result:
    """The result in a file that --json or --receipt wrote. Errors say that `what` was expected."""
    if starts_as_receipt(path):
        return Result._from_evidence(read_evidence(path))
    data = read_small(path, what, MAX_RESULT_BYTES)
    try:
        return Result.from_json(data)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
