"""A study's result, as it is signed, stored and printed. See docs/reference/results.md."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import msgspec

from fedvol_core.errors import InputError, first_line
from fedvol_core.mode import Mode
from fedvol_core.modes import mode_of
from fedvol_core.notes import Note
from fedvol_core.results import earlier
from fedvol_core.terms import Terms, stored_terms
from fedvol_core.utilities import Utility, utility_of
from fedvol_core.wording import words

FORMAT = 2
Amount = TypeVar("Amount", float, Decimal)


@dataclass(frozen=True)
class Flag:
    """Something about one provider that a reader of its share should know. It moves no share."""

    code: str
    message: str
    facts: Mapping[str, Any] = field(default_factory=dict)  # all that the message is made from

    @classmethod
    def of(cls, note: Note) -> Self:
        """`note`, with its words."""
        return cls(note.code, words(note), note.facts)


@dataclass(frozen=True)
class Parts(Generic[Amount]):
    """What a paid share or a payout is the sum of."""

    base: Amount  # the same for every provider
    size: Amount  # what its size earns
    value: Amount  # what its measured value adds; under prediction, it may also take away


@dataclass(frozen=True)
class ProviderResult:
    """One provider's entry in a result."""

    name: str
    share: float
    shares_by_utility: Mapping[str, float]
    sampling_error: float
    merge_error: float
    log_robust_volume: float | None
    rows: int
    cells: int
    shared_cells: int
    payout: Decimal | None
    flags: tuple[Flag, ...]
    noise_error: float = field(default=0.0, kw_only=True)
    error: float = field(kw_only=True)  # of `share`: all four kinds together
    size: int = field(kw_only=True)  # people, or rows less the repeats that must be copies
    paid_share: float = field(kw_only=True)  # its part of the budget
    paid_error: float = field(kw_only=True)
    paid_parts: Parts[float] = field(kw_only=True)
    payout_error: Decimal | None = field(kw_only=True)
    payout_parts: Parts[Decimal] | None = field(kw_only=True)
    # The rest are None unless the utility is judged.
    data_error: float | None = field(default=None, kw_only=True)
    score_alone: float | None = field(default=None, kw_only=True)
    score_added: float | None = field(default=None, kw_only=True)
    helps: Mapping[str, float] | None = field(default=None, kw_only=True)  # and judged by peers


@dataclass(frozen=True)
class Outcome:
    """The fields of a result. A provider's copy may list only that one, and a judge's none."""

    study: str
    terms: Mapping[str, Any]
    dimension: int
    method: str
    evaluations: int
    approximate: bool
    log_robust_volume: float | None
    rows: int
    removed: tuple[str, ...]
    warnings: tuple[str, ...]
    providers: tuple[ProviderResult, ...]
    notes: tuple[Note, ...] = field(default=(), kw_only=True)  # one for each of `warnings`
    # `epsilon`, `delta` and `unit` under the private mode, whose counts are all estimates.
    privacy: Mapping[str, Any] | None = field(default=None, kw_only=True)
    score: float | None = field(default=None, kw_only=True)
    score_error: float = field(default=0.0, kw_only=True)  # from the noise: half a 95% interval
    size: int = field(kw_only=True)  # of all paid providers
    # The part of the budget that differences in measured value decide.
    measured_part: float = field(default=1.0, kw_only=True)

    @property
    def shares(self) -> dict[str, float]:
        """Each provider's share, by name."""
        return {provider.name: provider.share for provider in self.providers}

    @cached_property
    def _terms(self) -> Terms:
        return stored_terms(self.terms, "the result's terms")

    @cached_property
    def _utility(self) -> Utility:
        return utility_of(self._terms)

    @cached_property
    def _paid(self) -> list[str]:
        """Those with an entry in the operator's copy, in order."""
        absent = {*self.removed, self._utility.judge}
        return [name for name in self._terms.providers if name not in absent]

    @cached_property
    def _mode(self) -> Mode:
        return mode_of(self._terms)

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON values."""
        values = {f.name: getattr(self, f.name) for f in dataclasses.fields(Outcome)}
        plain = msgspec.to_builtins(values, enc_hook=float)  # NumPy's floats may be among the facts
        return {"format": FORMAT, **json.loads(json.dumps(plain))}  # with lists for tuples

    def to_json(self, indent: int | None = 2) -> str:
        """The result as `--json` prints it, which `from_json` reads back."""
        return json.dumps(self.to_dict(), indent=indent, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote."""
        try:
            values = json.loads(text)
            if values["format"] > FORMAT:
                raise InputError(
                    f"The result is in format {values['format']}, and this fedvol reads up to "
                    f"{FORMAT}. Upgrade fedvol."
                )
            if "notes" not in values:
                earlier.add_codes_and_facts(values)
            if "size" not in values:
                earlier.add_paid_shares(values)
            return cls(**vars(msgspec.convert(values, Outcome)))
        except InputError:
            raise
        except (LookupError, RecursionError, TypeError, ValueError, msgspec.MsgspecError) as error:
            raise InputError(
                f"This is not a fedvol result ({type(error).__name__}: {first_line(error)}). "
                "`fedvol study result NAME --json` writes one."
            ) from error


def privacy_entry(terms: Terms) -> dict[str, Any] | None:
    """A result's `privacy`."""
    guarantee = {"epsilon": terms.epsilon, "delta": terms.delta, "unit": terms.unit}
    return guarantee if mode_of(terms).adds_noise else None
