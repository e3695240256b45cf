"""A result as data: the signed outcome, with the evidence or the JSON fields that came with it."""

import dataclasses
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec

from fedvol.analysis.sensitivity import Variation
from fedvol_core.errors import InputError
from fedvol_core.protocol import wire
from fedvol_core.results.result import Outcome
from fedvol_protos.documents_pb2 import Evidence, Verdict

_Listings = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class ResultRecord(Outcome):
    """What is known of a study without computing anything."""

    pooled_shares: Mapping[str, float] | None = None  # from `simulate(..., check=True)`
    _evidence: Evidence | None = field(default=None, repr=False, compare=False)
    # What JSON carries in place of the evidence.
    _coalition_values: tuple[float, ...] | None = field(default=None, repr=False, compare=False)
    _judges_values: _Listings = field(default=(), repr=False, compare=False)
    _drawn_values: _Listings = field(default=(), repr=False, compare=False)
    _variations: tuple[Variation, ...] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def _from_evidence(cls, evidence: Evidence) -> Self:
        """The result that the coordinator signed. Raises ProtocolError if the signature fails."""
        verdict = wire.verified(Verdict, evidence.verdict, evidence.coordinator_key)
        return dataclasses.replace(cls.from_json(verdict.result_json), _evidence=evidence)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote. JSON is not signed: a receipt is."""
        result = super().from_json(text)
        values = json.loads(text)
        pooled = listing = variations = None
        try:
            by_judge = msgspec.convert(values.get("judges_values", ()), _Listings)
            by_draw = msgspec.convert(values.get("drawn_values", ()), _Listings)
            if "check" in values:
                pooled = {n: float(values["check"]["pooled_shares"][n]) for n in result.shares}
            if "coalition_values" in values:
                listing = msgspec.convert(values["coalition_values"], tuple[float, ...])
                for one in (listing, *by_judge, *by_draw):
                    _check_listing(result, one)
                if len(by_judge) not in (0, len(result.providers)):
                    raise ValueError("judges_values does not match the providers")
                if len(by_draw) == 1:
                    raise ValueError("drawn_values holds one list, which has no spread")
            if "sensitivity" in values:
                variations = msgspec.convert(values["sensitivity"], tuple[Variation, ...])
        except (ArithmeticError, LookupError, TypeError, ValueError, msgspec.MsgspecError) as error:
            raise InputError(
                f"This result is damaged ({type(error).__name__}: {error}). "
                "`fedvol study result NAME --json` writes it again."
            ) from error
        return dataclasses.replace(
            result,
            pooled_shares=pooled,
            _coalition_values=listing,
            _judges_values=by_judge,
            _drawn_values=by_draw,
            _variations=variations,
        )

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON values."""
        values = super().to_dict()
        if pooled := self.pooled_shares:
            difference = max(abs(share - pooled[name]) for name, share in self.shares.items())
            values["check"] = {"pooled_shares": dict(pooled), "largest_difference": difference}
        if self._variations is not None:
            values["sensitivity"] = [dataclasses.asdict(one) for one in self._variations]
        if self._coalition_values:
            values["coalition_values"] = [*self._coalition_values]
        if self._judges_values:
            values["judges_values"] = [*map(list, self._judges_values)]
        if self._drawn_values:
            values["drawn_values"] = [*map(list, self._drawn_values)]
        return values

    def __getstate__(self) -> dict[str, Any]:
        """Pickle and copy the fields alone. Whatever was computed from them is computed again."""
        state = {one.name: getattr(self, one.name) for one in dataclasses.fields(self)}
        return state | {"_evidence": self._evidence and self._evidence.SerializeToString()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        evidence = state["_evidence"]
        vars(self).update(state, _evidence=evidence and Evidence.FromString(evidence))


def _check_listing(result: Outcome, listing: tuple[float, ...]) -> None:
    if lacking := {"utility", "match_cells"} - result.terms.keys():
        raise ValueError(f"the terms lack {min(lacking)}")
    # Sorting the entries, say by share, would give each the values of another.
    if [*result.shares] != result._paid:
        raise ValueError("the providers are not those of the terms, in that order")
    if result.dimension < 1:
        raise ValueError("dimension is not positive")
    if not len(listing) == 2 ** len(result.providers) == 2 ** len(result.shares):
        raise ValueError("coalition_values does not match the providers")
    if not all(0 <= value < math.inf for value in listing):
        raise ValueError("coalition_values holds something that is not a value")
