"""A result as Python users meet it."""

import dataclasses
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fedvol.analysis.choosing import Amount, Choice, choose
from fedvol.analysis.coalitions import MOST_LISTED_PROVIDERS, CoalitionGame
from fedvol.analysis.sensitivity import Variation, column_variations, utility_variations
from fedvol.render import export
from fedvol_core.cells.ledger import Ledger
from fedvol_core.errors import InputError
from fedvol_core.protocol import wire
from fedvol_core.results.evidence import ledger_from
from fedvol_core.results.result import Outcome
from fedvol_core.terms import parse_terms
from fedvol_protos.documents_pb2 import Evidence, Verdict

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Result(Outcome):
    """A study's result. docs/reference/results.md describes each field."""

    pooled_shares: Mapping[str, float] | None = None  # from `simulate(..., check=True)`
    _evidence: Evidence | None = field(default=None, repr=False, compare=False)
    # What JSON carries in place of the evidence.
    _coalition_values: tuple[float, ...] | None = field(default=None, repr=False, compare=False)
    _variations: tuple[Variation, ...] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def _from_evidence(cls, evidence: Evidence) -> Self:
        verdict = wire.verified(Verdict, evidence.verdict, evidence.coordinator_key)
        return dataclasses.replace(cls.from_json(verdict.result_json), _evidence=evidence)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote. JSON is not signed: a receipt is."""
        result = super().from_json(text)
        values = json.loads(text)
        pooled = listing = variations = None
        try:
            if "check" in values:
                pooled = {n: float(values["check"]["pooled_shares"][n]) for n in result.shares}
            if "coalition_values" in values:
                listing = tuple(map(float, values["coalition_values"]))
                terms = parse_terms(dict(result.terms))
                if lacking := {"utility", "match_cells"} - result.terms.keys():
                    raise ValueError(f"the terms lack {min(lacking)}")
                # Sorting the entries, say by share, would give each the values of another.
                if [*result.shares] != [n for n in terms.providers if n not in result.removed]:
                    raise ValueError("the providers are not those of the terms, in that order")
                if result.dimension < 1:
                    raise ValueError("dimension is not positive")
                if not len(listing) == 2 ** len(result.providers) == 2 ** len(result.shares):
                    raise ValueError("coalition_values does not match the providers")
                if not all(0 <= value < math.inf for value in listing):
                    raise ValueError("coalition_values holds something that is not a value")
            if "sensitivity" in values:
                variations = tuple(Variation(**one) for one in values["sensitivity"])
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"This result is damaged ({type(error).__name__}: {error}). "
                "`fedvol study result NAME --json` writes it again."
            ) from error
        return dataclasses.replace(
            result, pooled_shares=pooled, _coalition_values=listing, _variations=variations
        )

    @property
    def _has_ledger(self) -> bool:
        """Whether this is the operator's copy, with every provider's submissions."""
        evidence = self._evidence
        return bool(
            evidence and evidence.layout and len(evidence.submissions) == len(self.providers)
        )

    @cached_property
    def _ledger(self) -> Ledger:
        return ledger_from(self._evidence or Evidence())

    @cached_property
    def game(self) -> CoalitionGame:
        """The game behind the shares. The operator's result has one; a provider's does not."""
        if self._coalition_values:
            return CoalitionGame._from_listing([*self.shares], self._coalition_values)
        if self._evidence is None:
            raise InputError(
                "This result does not hold the values of coalitions. JSON has them only in the "
                f"operator's copy, and for at most {MOST_LISTED_PROVIDERS} providers. Use the "
                "study itself, or the operator's receipt (--receipt)."
            )
        return CoalitionGame._from_ledger(self._ledger)

    @cached_property
    def sensitivity(self) -> tuple[Variation, ...]:
        """The shares under each other utility and, for the operator, without each column."""
        if self._variations is not None:
            return self._variations
        columns = column_variations(self._ledger) if self._has_ledger else []
        return (*utility_variations(self), *columns)

    def choose(
        self,
        *,
        own: str | Iterable[str] = (),
        pick: int | None = None,
        prices: Mapping[str, Amount] | None = None,
        spend: Amount | None = None,
    ) -> Choice:
        """What each seller adds to `own`, and the best `pick` sellers or the best for `spend`."""
        return choose(self, [own] if isinstance(own, str) else [*own], pick, prices, spend)

    def to_dict(self) -> dict[str, Any]:
        values = super().to_dict()
        if pooled := self.pooled_shares:
            difference = max(abs(share - pooled[name]) for name, share in self.shares.items())
            values["check"] = {"pooled_shares": dict(pooled), "largest_difference": difference}
        if self._variations is not None:
            values["sensitivity"] = [dataclasses.asdict(one) for one in self._variations]
        if self._coalition_values:
            values["coalition_values"] = [*self._coalition_values]
        elif self._has_ledger and len(self.providers) <= MOST_LISTED_PROVIDERS:
            values |= {"coalition_values": listing} if (listing := self.game._listing()) else {}
        return values

    def to_frame(self) -> "pl.DataFrame":
        """One row for each provider, with the CSV's columns. Payouts are decimals."""
        import polars as pl

        return pl.DataFrame(export.table_of(self), schema_overrides={"payout": pl.Decimal(20, 2)})

    def write_csv(self, path: str | PathLike[str]) -> None:
        """Write what `--csv` does."""
        export.write_text(Path(path), export.csv_text(self))

    def write_report(self, path: str | PathLike[str]) -> None:
        """Write what `--report` does. Needs the report extra."""
        export.check_report_extra()
        export.check_writable(Path(path))
        from fedvol.render.report import render

        export.write_text(Path(path), render(self))

    def _repr_html_(self) -> str:
        from fedvol.render.printing import notebook_html

        return notebook_html(self)
