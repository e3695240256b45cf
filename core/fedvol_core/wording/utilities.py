"""Each utility in plain words, for results, reports and the consent screen."""

from dataclasses import dataclass

from fedvol_core.errors import quoted
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of

TITLES = {  # each follows "shares of"
    "volume": "robust volume",
    "per-dimension": "robust volume per dimension",
    "regression": "regression R²",
    "prediction": "prediction R²",
}


@dataclass(frozen=True)
class Description:
    measures: str  # follows "A share measures"
    worth: str  # what a group of providers is worth, in whole sentences
    discloses: str = ""  # what its Gram matrices hold beyond the columns, in whole sentences


def describe_utility(terms: Terms) -> Description:
    """What the terms' utility measures and discloses."""
    utility = utility_of(terms)
    if utility.is_judged:
        return _prediction(terms)
    if utility.fits:  # a stored study of regression
        target = quoted(terms.target_name)
        return Description(
            f"how much each table helps a linear model to predict {target}",
            "A group of providers is worth the R², over all providers' cells, of a linear model of "
            f"{target} fitted to the group's own cells.",
        )
    how = ", taken per dimension so that it grows in step with the number of distinct rows"
    if utility.name == "volume":
        how = ": the more varied they are, the more"
    return Description(
        "how much variety each table adds to the pool, not its accuracy or fitness for a task",
        f"A group of providers is worth the robust volume that its rows span{how}.",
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
