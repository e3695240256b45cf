"""Each utility in plain words, for results, reports and the consent screen."""

from collections.abc import Callable
from dataclasses import dataclass

from fedvol_core.errors import quoted
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of


@dataclass(frozen=True)
class Description:
    measures: str  # follows "A share measures"
    worth: str  # what a group of providers is worth, in whole sentences
    discloses: str = ""  # what its Gram matrices hold beyond the columns, in whole sentences


_VARIETY = "how much variety each table adds to the pool, not its accuracy or fitness for a task"
_SPAN = "A group of providers is worth the robust volume that its rows span"


def _volume(terms: Terms) -> Description:
    return Description(_VARIETY, f"{_SPAN}: the more varied they are, the more.")


def _per_dimension(terms: Terms) -> Description:
    return Description(
        _VARIETY,
        f"{_SPAN}, taken per dimension so that it grows in step with the number of distinct rows.",
    )


def _regression(terms: Terms) -> Description:
    target = quoted(terms.target_name)
    return Description(
        f"how much each table helps a linear model to predict {target}",
        "A group of providers is worth the R², over all providers' cells, of a linear model of "
        f"{target} fitted to the group's own cells.",
    )


def _prediction(terms: Terms) -> Description:
    target, judge = quoted(terms.target_name), utility_of(terms).judge
    model = f"A {terms.model} model of {target} is fitted to each group of providers"
    if judge:
        where = f"for the rows of {quoted(judge)}, which judges and is not paid"
        worth = f"{model}. The group is worth that model's R² on the rows of {quoted(judge)}."
    else:
        where = "for the other providers' rows"
        worth = (
            f"{model}, and scored by its R² on the table of each provider outside the group. Every "
            "provider has an equal say, and credits the others by how much they help on its "
            "table. So no table scores itself."
        )
    discloses = (
        f"The target {target} leaves in the same way: its mean, its spread and how it goes with "
        "each column, so the coordinator can fit a model of it."
    )
    if terms.model == "flexible":
        discloses += (
            " The sums also show how each column is spread over up to six ranges, and how "
            "pairs of columns go with the rest."
        )
    return Description(f"how much each table helps to predict {target} {where}", worth, discloses)


TITLES = {
    "volume": "robust volume",
    "per-dimension": "robust volume per dimension",
    "regression": "regression R²",
    "prediction": "prediction R²",
}
DESCRIPTIONS: dict[str, Callable[[Terms], Description]] = {
    "volume": _volume,
    "per-dimension": _per_dimension,
    "regression": _regression,
    "prediction": _prediction,
}


def describe_utility(terms: Terms) -> Description:
    """What the terms' utility measures and discloses."""
    return DESCRIPTIONS[utility_of(terms).name](terms)


def utility_title(name: str) -> str:
    """What follows "shares of". A utility with no other title goes by its name."""
    return TITLES.get(name, name)
