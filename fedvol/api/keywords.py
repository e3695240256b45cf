"""The terms as keyword arguments, so that an editor can offer and check them.

docs/reference/terms.md describes each. None leaves a term as the file has it, or at its default.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Literal, TypedDict


class TermKeywords(TypedDict, total=False):
    """Every term but `providers`, which a simulation takes from its tables."""

    name: str | None
    columns: Sequence[str] | None
    column: Mapping[str, Mapping[str, object]] | None
    target: str | None
    person: str | None
    names: Sequence[str] | None
    missing: str | None
    max_dropped: float | None
    omega: float | None
    alpha: float | None
    merge_radius: float | None
    min_group: int | None
    match_cells: bool | None
    utility: str | None
    components: int | None
    ridge: float | None
    value: str | None
    beta: Sequence[float] | None
    method: str | None
    tolerance: float | None
    max_evaluations: int | None
    seed: int | None
    publish: str | None
    budget: Decimal | float | str | None
    currency: str | None
    deadline: date | str | None
    operator: str | None
    purpose: str | None
    retention_days: int | Literal[False] | None
    enrol_by: date | str | None
    review: bool | None
    max_influence: float | Literal[False] | None
    epsilon: float | None
    delta: float | None
    judge: str | None
    model: str | None
    trust_coordinator: bool | None
    floor: float | None
    equal_part: float | None
    rows_part: float | None


class StudyKeywords(TermKeywords, total=False):
    """Every term."""

    providers: Sequence[str] | None
