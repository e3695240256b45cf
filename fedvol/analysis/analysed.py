"""What can be computed from a result's record: its game, and its shares under other terms."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from fedvol.analysis.coalitions import MOST_LISTED_PROVIDERS, CoalitionGame
from fedvol.analysis.record import ResultRecord
from fedvol.analysis.sensitivity import (
    Variation,
    by_distinct_rows,
    column_variations,
    judge_variations,
    utility_variations,
)
from fedvol_core.errors import InputError
from fedvol_core.games import Pool
from fedvol_core.results.evidence import leavers, pool_from
from fedvol_protos.documents_pb2 import Evidence


@dataclass(frozen=True)
class AnalysedResult(ResultRecord):
    """A record with the analyses of it. Each is computed on first use, and then kept."""

    @property
    def _has_pool(self) -> bool:
        """Whether this is the operator's copy, with all submissions to compute from."""
        evidence = self._evidence
        members = len(self.providers) + bool(self._utility.judge)
        whole = evidence is not None and len(evidence.submissions) == members > 1
        return whole and not self._mode.obstacle

    @cached_property
    def _pool(self) -> Pool:
        return pool_from(self._evidence or Evidence())

    @cached_property
    def _left(self) -> list[str]:
        """Those that left after the result, and so are missing from the operator's copy."""
        return leavers(self._evidence) if self._evidence else []

    @cached_property
    def game(self) -> CoalitionGame:
        """The value of any coalition. The operator's result has a game; a provider's does not.

        It lacks any provider that had left the study when the result was fetched.
        """
        if self._coalition_values:
            return CoalitionGame._from_listing(
                [*self.shares], self._coalition_values, self._judges_values, self._drawn_values
            )
        if self._evidence is None:
            raise InputError(
                "This result does not hold the values of coalitions. JSON has them only in the "
                f"operator's copy, and for at most {MOST_LISTED_PROVIDERS} providers. Use the "
                "study itself, or the operator's receipt (--receipt)."
            )
        return CoalitionGame._of(self._pool)

    @cached_property
    def sensitivity(self) -> tuple[Variation, ...]:
        """The shares under other utilities and, for the operator, other judges and columns."""
        if self._variations is not None:
            return self._variations
        found = [*utility_variations(self)]
        if self._has_pool and self._utility.is_judged:
            found += [*judge_variations(self._pool, self), by_distinct_rows(self._pool, self)]
        return (*found, *(column_variations(self._pool) if self._has_pool else []))

    def with_sensitivity(self, *more: Variation) -> Self:
        """A copy that shows `sensitivity`, and `more`, when it is printed or written as JSON."""
        measured = {one.kind for one in more if one.shares}  # these replace estimates
        kept = [one for one in self.sensitivity if one.kind not in measured]
        return dataclasses.replace(self, _variations=(*kept, *more))

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON values. The operator's lists the coalitions of a small study."""
        values = super().to_dict()
        small = len(self.providers) <= MOST_LISTED_PROVIDERS
        if small and self._has_pool:
            values |= self.game._listings()
        return values
