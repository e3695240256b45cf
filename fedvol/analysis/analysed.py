"""A signed outcome with what came with it, and so its game and its shares under other terms."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import msgspec

from fedvol.analysis.coalitions import MOST_LISTED_PROVIDERS, CoalitionGame, Listing
from fedvol.analysis.sensitivity import Variation, pool_variations, utility_variations
from fedvol_core.errors import InputError
from fedvol_core.games import Pool
from fedvol_core.protocol import wire
from fedvol_core.results.evidence import leavers, pool_from
from fedvol_core.results.result import Outcome
from fedvol_protos.documents_pb2 import Evidence, Verdict


@dataclass(frozen=True)
class AnalysedResult(Outcome):
    """Each analysis is computed on first use, and then kept."""

    pooled_shares: Mapping[str, float] | None = None  # from `simulate(..., check=True)`
    _evidence: Evidence | None = field(default=None, repr=False, compare=False)
    # What JSON carries in place of the evidence.
    _listing: Listing | None = field(default=None, repr=False, compare=False)
    _variations: tuple[Variation, ...] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def _from_evidence(cls, evidence: Evidence) -> Self:
        """The result that the coordinator signed. Raises ProtocolError if the signature fails."""
        verdict = wire.verified(Verdict, evidence.verdict, evidence.coordinator_key)
        return dataclasses.replace(cls.from_json(verdict.result_json), _evidence=evidence)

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
        if self._listing:
            return CoalitionGame._from_listing([*self.shares], self._listing)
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
        of_pool = pool_variations(self._pool, self) if self._has_pool else ()
        return (*utility_variations(self), *of_pool)

    def with_sensitivity(self, *more: Variation) -> Self:
        """A copy that shows `sensitivity`, and `more`, when it is printed or written as JSON."""
        measured = {one.kind for one in more if one.shares}  # these replace estimates
        kept = [one for one in self.sensitivity if one.kind not in measured]
        return dataclasses.replace(self, _variations=(*kept, *more))

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON values. The operator's lists the coalitions of a small study."""
        values, listing = super().to_dict(), self._listing
        if pooled := self.pooled_shares:
            difference = max(abs(share - pooled[name]) for name, share in self.shares.items())
            values["check"] = {"pooled_shares": dict(pooled), "largest_difference": difference}
        if self._variations is not None:
            values["sensitivity"] = [dataclasses.asdict(one) for one in self._variations]
        if self._has_pool and len(self.providers) <= MOST_LISTED_PROVIDERS:
            listing = self.game._listed()
        return values | (msgspec.to_builtins(listing) if listing else {})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote. JSON is not signed: a receipt is."""
        result, values = super().from_json(text), json.loads(text)
        pooled = listing = None
        try:
            variations = msgspec.convert(values.get("sensitivity"), tuple[Variation, ...] | None)
            if "check" in values:
                pooled = {n: float(values["check"]["pooled_shares"][n]) for n in result.shares}
            if "coalition_values" in values:
                listing = msgspec.convert(values, Listing)
                listing.check(result)
        except (ArithmeticError, LookupError, TypeError, ValueError, msgspec.MsgspecError) as error:
            raise InputError(
                f"This result is damaged ({type(error).__name__}: {error}). "
                "`fedvol study result NAME --json` writes it again."
            ) from error
        return dataclasses.replace(
            result, pooled_shares=pooled, _listing=listing, _variations=variations
        )

    def __getstate__(self) -> dict[str, Any]:
        """Pickle and copy the fields alone. Whatever was computed from them is computed again."""
        state = {one.name: getattr(self, one.name) for one in dataclasses.fields(self)}
        return state | {"_evidence": self._evidence and self._evidence.SerializeToString()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        evidence = state["_evidence"]
        vars(self).update(state, _evidence=evidence and Evidence.FromString(evidence))
