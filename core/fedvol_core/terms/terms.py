"""The terms of a study: parsed once, frozen, and the same for every party."""

import dataclasses
import json
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Annotated, Literal

from msgspec import Meta

from fedvol_core import limits
from fedvol_core.errors import InputError
from fedvol_core.terms.columns import Column
from fedvol_core.terms.fields import Text, Texts

FORMAT = 2  # of stored terms. Releases 0.1 and 0.2 wrote no number, and theirs is 1.
# The utilities by name, and whether each takes a target.
TAKES_TARGET = {"volume": False, "per-dimension": False, "prediction": True}
OFF_BY_FALSE = ("max_influence", "retention_days")  # TOML has no null to override a default with
PEERS = "peers"  # as the judge: every provider judges the others
# Keeps a value that equals the mean, give or take rounding, off a cell's edge.
GRID_OFFSET = 2.0**-16

Method = Literal["auto", "exact", "sampled"]
Value = Literal["shapley", "banzhaf", "beta", "leave-one-out"]
Publish = Literal["own", "all"]
Missing = Literal["drop", "mean"]
Model = Literal["flexible", "linear"]
_Alpha = Annotated[float, Meta(ge=0, lt=1, description="a number from 0 to below 1")]
_Beta = Annotated[
    tuple[Annotated[float, Meta(ge=1, le=1000)], Annotated[float, Meta(ge=1, le=1000)]],
    Meta(description="two numbers from 1 to 1000, such as [4, 1]"),
]
_Currency = Annotated[
    str, Meta(pattern=r"\A[A-Z]{3}\Z", description='a code of three capitals, such as "EUR"')
]
_Person = Annotated[str, Meta(pattern=r"\S", description='a column\'s name, such as "patient_id"')]


@dataclass(frozen=True)
class Terms:
    """A study's settings; docs/reference/terms.md describes each. Build one with `parse_terms`.

    A default here is what stored terms mean if they lack the key, so it never changes, and that of
    a new term keeps earlier studies as they were. `todays_defaults` overrides them for new terms.
    """

    name: Text
    providers: Texts = ()
    columns: tuple[Column, ...] = ()
    target: Column | None = None
    names: Texts = ()
    missing: Missing = "drop"
    max_dropped: Annotated[float, Meta(ge=0, le=1)] = 0.2
    omega: Annotated[float, Meta(ge=1e-4, le=100)] = 0.1
    alpha: _Alpha | None = None
    merge_radius: Annotated[float, Meta(ge=0, le=100)] = 0.0
    min_group: Annotated[int, Meta(ge=1, le=limits.MAX_CELLS)] = 20
    match_cells: bool = True
    utility: Text = "volume"
    components: Annotated[int, Meta(ge=1, le=limits.MAX_FEATURES)] | None = None
    ridge: Annotated[float, Meta(ge=0, le=1000)] = 0.0
    value: Value = "shapley"
    beta: _Beta = (4.0, 1.0)
    method: Method = "auto"
    tolerance: Annotated[float, Meta(ge=1e-9, le=1)] | None = None
    max_evaluations: Annotated[int, Meta(ge=1, le=10**12)] | None = None
    seed: Annotated[int, Meta(ge=0, le=2**32 - 1)] = 0
    publish: Publish = "own"
    budget: Decimal | None = None
    deadline: datetime | None = None
    person: _Person | None = None
    operator: Text | None = None
    purpose: Text | None = None
    retention_days: Annotated[int, Meta(ge=1, le=36_500)] | None = None
    max_influence: Annotated[float, Meta(ge=0.01, le=100)] | None = None
    epsilon: Annotated[float, Meta(ge=0.01, le=100)] | None = None
    delta: Annotated[float, Meta(ge=1e-15, le=1e-3)] | None = None
    review: bool = False
    enrol_by: datetime | None = None
    currency: _Currency | None = None
    judge: Text = PEERS
    model: Model | None = None  # under prediction, never None
    trust_coordinator: bool = False
    floor: Annotated[float, Meta(ge=0, le=10)] = 0.0
    equal_part: Annotated[float, Meta(ge=0, le=1)] = 0.0
    rows_part: Annotated[float, Meta(ge=0, le=1)] = 0.0
    format: int = FORMAT  # not a setting: the format in which these terms were first stored

    def __post_init__(self) -> None:
        if self.value_part < 0:
            raise InputError(
                f"equal_part = {self.equal_part:g} and rows_part = {self.rows_part:g} come to more "
                "than the whole budget. Lower one, so that their sum is at most 1."
            )

    @property
    def is_from_earlier_release(self) -> bool:
        """Whether release 0.1 or 0.2 stored these terms."""
        return self.format == 1

    @property
    def value_part(self) -> float:
        """The part of the budget that `equal_part` and `rows_part` leave."""
        return round(1 - self.equal_part - self.rows_part, 15)

    @property
    def idle_days(self) -> int | None:
        """How long after the last submission an unpublished study is erased.

        That is at least a year, since one site's approval can take months.
        """
        days = self.retention_days
        return max(days, 365) if days and not self.is_from_earlier_release else days

    @property
    def read_columns(self) -> tuple[Column, ...]:
        """The columns that a provider reads: those on the grid, then the target."""
        return (*self.columns, self.target) if self.target else self.columns

    @property
    def unit(self) -> Literal["row", "person"]:
        """What a table is counted in, and what a private study hides."""
        return "person" if self.person else "row"

    @property
    def target_name(self) -> str:
        """The name of the column to predict, or nothing."""
        return self.target.name if self.target else ""

    @property
    def target_is_unsettled(self) -> bool:
        """Whether the target is read as a number, though nothing says that it is not classes."""
        target = self.target
        if not target or target.kind != "number" or self.is_from_earlier_release:
            return False
        return not target.is_quantity and target.transform == "none"

    @cached_property
    def features(self) -> tuple[str, ...]:
        """Names of the numbers in a parsed row; those of the target, if any, are the last."""
        return tuple(name for column in self.read_columns for name in column.features)

    @cached_property
    def feature_columns(self) -> tuple[Column, ...]:
        """The column of each of `features`."""
        return tuple(column for column in self.read_columns for _ in column.features)

    @property
    def protects_nobody(self) -> bool:
        """Whether these are a simulation's terms that rehearse neither mode."""
        return not (self.epsilon or self.trust_coordinator)

    @property
    def refuses_padding(self) -> bool:
        """Whether money rides on copies. Plain simulations and stored studies take any rows."""
        return bool(self.budget) and not (self.protects_nobody or self.is_from_earlier_release)

    @property
    def drops_lone_values(self) -> bool:
        """Whether a row with one value left is dropped. Nothing can tell it from a copy."""
        pays_by_cell = self.refuses_padding and not (self.target or self.merge_radius)
        return pays_by_cell and self.missing == "mean" and len(self.columns) > 1

    @property
    def pools_near_rows(self) -> bool:
        """Whether the pooled shares count two providers' rows as one where they lie close."""
        return self.merge_radius > 0 and self.match_cells

    @property
    def grid_width(self) -> int:
        """How many leading features place a row in its cell: all but the target."""
        return len(self.features) - (self.target.width if self.target else 0)

    @cached_property
    def placed_columns(self) -> tuple[tuple[Column, slice], ...]:
        """Each of `read_columns`, with where its features lie in a parsed row."""
        edges = accumulate((column.width for column in self.read_columns), initial=0)
        return tuple(zip(self.read_columns, (slice(*two) for two in pairwise(edges)), strict=True))

    @cached_property
    def category_slices(self) -> tuple[slice, ...]:
        """Where each category column's indicators lie in a parsed row."""
        return tuple(place for column, place in self.placed_columns if column.is_category)

    def to_mapping(self) -> dict[str, object]:
        """Every setting, as JSON values from which `parse_terms` makes the terms of a new study."""
        settings = self._settings() | {key: getattr(self, key) or False for key in OFF_BY_FALSE}
        return settings | ({"min_group": None} if self.epsilon else {})

    def _settings(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in KEYS if key != "column"} | {
            "providers": list(self.providers),
            "columns": [column.name for column in self.columns],
            "target": self.target.name if self.target else None,
            "names": list(self.names),
            "beta": list(self.beta),
            "budget": None if self.budget is None else str(self.budget),
            "deadline": self.deadline.isoformat() if self.deadline else None,
            "enrol_by": self.enrol_by.isoformat() if self.enrol_by else None,
            "column": {c.name: s for c in self.read_columns if (s := c.to_mapping())},
        }

    def to_stored(self) -> dict[str, object]:
        """The settings with their format, which `stored_terms` reads back."""
        return {"format": self.format} | self._settings()

    def to_json(self) -> str:
        return json.dumps(self.to_stored(), separators=(",", ":"))


KEYS = (*(field.name for field in dataclasses.fields(Terms) if field.name != "format"), "column")
