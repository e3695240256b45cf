"""A site's policy: what it will accept, whatever a study's terms say.

docs/reference/policy.md describes each key.
"""

import dataclasses
import os
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from fedvol_core import limits
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms import Terms
from fedvol_core.terms.columns import folded
from fedvol_core.terms.fields import Fields
from fedvol_io.files import read_small

# A limit on epsilon means little if delta may be anything.
DEFAULT_MAX_DELTA = 1e-5
_MAX_BYTES = 1 << 16
_Epsilon = Annotated[float, Meta(ge=0, le=1e6)]
_Name = Annotated[
    str, Meta(pattern=r"\S", max_length=100, description="a name of 1 to 100 characters")
]
_Person = Annotated[
    bool | Annotated[str, Meta(pattern=r"\S")],
    Meta(description='true, false or the name of a column, such as "patient_id"'),
]


@dataclass(frozen=True)
class Policy:
    """The default accepts all terms."""

    max_epsilon: _Epsilon | None = None
    max_delta: Annotated[float, Meta(ge=0, le=1)] | None = None
    population: _Name | None = None  # whose rows the table holds; the account goes by this name
    total_epsilon: _Epsilon | None = None  # over all studies of it, or else of each source
    person: _Person = False  # whether the terms must name a person column, or which
    min_group: Annotated[int, Meta(ge=1, le=limits.MAX_CELLS)] | None = None
    match_cells: bool = True  # whether the terms may match cells

    @property
    def settings(self) -> dict[str, object]:
        """Those that differ from the default."""
        return {key: value for key, value in vars(self).items() if value != getattr(Policy, key)}

    def check(self, terms: Terms) -> None:
        """Raise InputError, with every objection, unless the policy accepts the terms."""
        if objections := [*self._objections(terms)]:
            raise InputError(
                f"Your site's policy does not accept the study {quoted(terms.name)}. "
                f"{' '.join(objections)} Ask the operator for other terms."
            )

    def _objections(self, terms: Terms) -> Iterator[str]:
        if (self.max_epsilon, self.max_delta, self.total_epsilon) != (None, None, None):
            most_delta = DEFAULT_MAX_DELTA if self.max_delta is None else self.max_delta
            if not (terms.epsilon and terms.delta):
                yield "It requires differential privacy, and the terms trust the coordinator."
            elif self.max_epsilon is not None and terms.epsilon > self.max_epsilon:
                yield (
                    f"It allows an epsilon of at most {self.max_epsilon:g}, and the terms set "
                    f"{terms.epsilon:g}."
                )
            if terms.delta and terms.delta > most_delta:
                yield (
                    f"It allows a delta of at most {most_delta:g}, and the terms set "
                    f"{terms.delta:g}."
                )
        if self.person and not terms.person:
            yield "It requires a person column, and the terms name none."
        elif isinstance(self.person, str) and folded(self.person) != folded(terms.person or ""):
            yield (
                f"It requires the person column {quoted(self.person)}, and the terms name "
                f"{quoted(terms.person)}."
            )
        if not terms.epsilon and terms.min_group < (self.min_group or 0):
            yield (
                f"It requires a min_group of at least {self.min_group:,}, and the terms set "
                f"{terms.min_group:,}."
            )
        if terms.match_cells and not self.match_cells:
            yield "It forbids matching cells, and the terms do not set match_cells = false."


def read_policy(path: Path | None) -> Policy:
    """The policy in a TOML file, or else in $FEDVOL_POLICY. With neither, all terms pass."""
    if path is None:
        if not (named := os.environ.get("FEDVOL_POLICY")):
            return Policy()
        path = Path(named)
    data = read_small(path, "a policy", _MAX_BYTES)
    try:
        values = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The policy {path} is not TOML in UTF-8: {error}.") from None
    fields = Fields(values, [one.name for one in dataclasses.fields(Policy)], f"the policy {path}")
    return Policy(**fields.typed(Policy))
