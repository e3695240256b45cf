"""The answer to a buyer. Each error is half of a 95% interval, or None where none is known."""

import dataclasses
import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

FORMAT = 1


@dataclass(frozen=True)
class Seller:
    """A provider whose data the buyer does not own."""

    name: str
    adds: float  # to what the buyer owns, if bought alone
    price: Decimal | None
    adds_to_best: float | None  # what the best set loses without it; None if it is not in that
    most_to_pay: Decimal | None  # above this price the buyer does better without it
    most_to_pay_error: Decimal | None


@dataclass(frozen=True)
class Basket:
    """A set of sellers. `value` includes what the buyer owns."""

    names: tuple[str, ...]
    value: float
    cost: Decimal | None
    error: float | None
    gap: float  # how much more the best set is worth
    gap_error: float | None  # far smaller than `error`, since the same judges score both sets


@dataclass(frozen=True)
class Choice:
    """Values are fractions of all providers' together. See docs/reference/results.md."""

    study: str
    utility: str
    own: tuple[str, ...]
    own_value: float
    sellers: tuple[Seller, ...]  # those that add most first
    recommended: Basket | None
    best: Basket | None  # the one that is worth most
    runners_up: tuple[Basket, ...]
    method: Literal["exact", "greedy"] | None
    evaluations: int
    warnings: tuple[str, ...]
    score: float | None  # under prediction, the R² that a value of 1 stands for, unless 0
    currency: str | None  # of all amounts, if the terms name one
    point_worth: Decimal | None  # what 0.01 of R² is worth to the buyer

    def to_json(self, indent: int | None = 2) -> str:
        values = {"format": FORMAT} | dataclasses.asdict(self)
        return json.dumps(values, indent=indent, allow_nan=False, default=str)

    def to_dict(self) -> dict[str, Any]:
        """The choice as JSON values."""
        return dict(json.loads(self.to_json()))
