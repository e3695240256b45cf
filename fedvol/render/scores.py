"""The scores of a judged study, in words that need no statistics."""

from dataclasses import replace

from fedvol.render.figures import percent
from fedvol_core.errors import quoted
from fedvol_core.results.result import Outcome, ProviderResult
from fedvol_core.terms import Terms

# A change in R² smaller than this shows as 0.0 points.
NO_CHANGE = 0.0005


def score_sentence(result: Outcome) -> str:
    """How well everyone's data predicts, and by which model. Nothing if no utility is judged."""
    if result.score is None:
        return ""
    judge, target = result._utility.judge, quoted(result._utility.terms.target_name)
    where = f"the rows of {quoted(judge)}" if judge else "a provider's rows"
    data = "all the providers' data" if judge else "all the other providers' data"
    error = f" (± {percent(result.score_error)} for the noise)" if result.score_error else ""
    how = (
        f"with {percent(result.score)}{error} less squared error{'' if judge else ', on average,'} "
        "than always guessing the mean there. That is its score (R²): 0% is no better than the "
        "guess, and 100% is perfect"
        if result.score
        else "no better than a guess"
    )
    features = f"{result.dimension:,} feature{'s' * (result.dimension != 1)}"
    is_linear = fitted_terms(result).model == "linear"
    kind = "a linear one" if is_linear else "a flexible one, in which a column's effect may bend"
    return (
        f"For {where}, a model built from {data} predicts {target} {how}. The model fitted was "
        f"{kind}: a ridge regression on {features}."
    )


def fitted_terms(result: Outcome) -> Terms:
    """The terms, with the model that was really fitted: small tables may force the linear one."""
    shrunk = (note.facts["linear"] for note in result.notes if note.code == "model-shrunk")
    if result._utility.is_judged and (any(shrunk) or not result._utility.features.can_flatten):
        return replace(result._terms, model="linear")
    return result._terms


def judge_sentence(result: Outcome) -> str:
    """For the copy of a result that lists nobody."""
    return (
        f"{quoted(result._utility.judge)} is the judge, so it has no share. The terms do not let "
        "it see the providers' shares; the operator has them."
    )


def score_reasons(result: Outcome, entry: ProviderResult) -> list[str]:
    """What this provider's data does for the prediction."""
    alone, added = entry.score_alone or 0.0, entry.score_added or 0.0
    everyone = f"everyone's data scores {percent(result.score or 0)}"
    found = [
        f"A model of its {entry.rows:,} rows alone scores {percent(alone)}; {everyone}."
        if alone
        else f"A model of its {entry.rows:,} rows alone does no better than a guess; {everyone}."
    ]
    if added >= NO_CHANGE:
        found.append(f"Without it, the others' score would fall by {100 * added:.1f} points.")
    elif added <= -NO_CHANGE:
        found.append(f"The others would score {-100 * added:.1f} points better without it.")
    elif entry.share > 0:
        found.append(
            "The others together score the same without it, so it is paid for what it adds to "
            "smaller groups."
        )
    return found
