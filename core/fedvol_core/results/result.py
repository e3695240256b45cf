"""A study's result, as it is signed, stored and printed. See docs/reference/results.md."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

from fedvol_core.errors import InputError
from fedvol_core.modes import Mode, mode_of
from fedvol_core.notes import Note
from fedvol_core.results import release_0_1
from fedvol_core.terms import parse_terms
from fedvol_core.utilities import Utility, utility_of
from fedvol_core.wording import words

FORMAT = 1


@dataclass(frozen=True)
class Flag:
    """Something about one provider that a reader of its share should know. It moves no share."""

    code: str
    message: str
    evidence: Mapping[str, object] = field(default_factory=dict)  # the figures among the facts
    facts: Mapping[str, Any] = field(default_factory=dict)  # all that the message is made from

    @classmethod
    def of(cls, note: Note) -> Self:
        """`note`, with its words."""
        evidence = release_0_1.evidence_of(note.code, note.facts)
        return cls(note.code, words(note), evidence, note.facts)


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
    # `epsilon`, `delta` and `unit` under the private release, whose counts are all estimates.
    privacy: Mapping[str, Any] | None = field(default=None, kw_only=True)
    score: float | None = field(default=None, kw_only=True)

    @property
    def shares(self) -> dict[str, float]:
        """Each provider's share, by name."""
        return {provider.name: provider.share for provider in self.providers}

    @cached_property
    def _utility(self) -> Utility:
        return utility_of(parse_terms(dict(self.terms), "the result's terms"))

    @cached_property
    def _paid(self) -> list[str]:
        """Those with an entry in the operator's copy, in order."""
        absent = {*self.removed, self._utility.judge}
        return [name for name in self._utility.terms.providers if name not in absent]

    @cached_property
    def _mode(self) -> Mode:
        return mode_of(self._utility.terms)

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON values."""
        values = {f.name: getattr(self, f.name) for f in dataclasses.fields(Outcome)}
        providers = [
            vars(provider)
            | {
                "payout": None if provider.payout is None else str(provider.payout),
                "flags": [dict(vars(flag)) for flag in provider.flags],
            }
            for provider in self.providers
        ]
        lists = {"removed": [*self.removed], "warnings": [*self.warnings], "providers": providers}
        notes = [{"code": note.code, "facts": dict(note.facts)} for note in self.notes]
        return {"format": FORMAT} | values | lists | {"notes": notes}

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
            return cls(
                study=str(values["study"]),
                terms=dict(values["terms"]),
                dimension=int(values["dimension"]),
                method=str(values["method"]),
                evaluations=int(values["evaluations"]),
                approximate=bool(values["approximate"]),
                log_robust_volume=_optional(values["log_robust_volume"]),
                rows=int(values["rows"]),
                removed=tuple(map(str, values["removed"])),
                warnings=tuple(map(str, values["warnings"])),
                providers=tuple(map(_provider, values["providers"])),
                notes=_notes(values),
                score=_optional(values.get("score")),
                privacy=dict(values["privacy"]) if values.get("privacy") else None,
            )
        except InputError:
            raise
        except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise InputError(
                f"This is not a fedvol result ({type(error).__name__}: {error}). "
                "`fedvol study result NAME --json` writes one."
            ) from error


def _optional(value: Any) -> float | None:
    return None if value is None else float(value)


def _notes(values: Any) -> tuple[Note, ...]:
    if "notes" not in values:
        return tuple(release_0_1.note_of(str(warning)) for warning in values["warnings"])
    return tuple(Note(str(note["code"]), dict(note["facts"])) for note in values["notes"])


def _flag(values: Any) -> Flag:
    evidence = dict(values["evidence"])
    facts = dict(values["facts"]) if "facts" in values else evidence
    return Flag(str(values["code"]), str(values["message"]), evidence, facts)


def _provider(values: Any) -> ProviderResult:
    return ProviderResult(
        name=str(values["name"]),
        share=float(values["share"]),
        shares_by_utility={k: float(v) for k, v in dict(values["shares_by_utility"]).items()},
        sampling_error=float(values["sampling_error"]),
        merge_error=float(values["merge_error"]),
        noise_error=float(values.get("noise_error", 0)),
        log_robust_volume=_optional(values["log_robust_volume"]),
        rows=int(values["rows"]),
        cells=int(values["cells"]),
        data_error=_optional(values.get("data_error")),
        score_alone=_optional(values.get("score_alone")),
        score_added=_optional(values.get("score_added")),
        helps={k: float(v) for k, v in dict(values.get("helps") or {}).items()} or None,
        shared_cells=int(values["shared_cells"]),
        payout=None if values["payout"] is None else Decimal(values["payout"]),
        flags=tuple(map(_flag, values["flags"])),
    )
