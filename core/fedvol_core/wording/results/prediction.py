"""The warnings and flags of studies that fit a target."""

from fedvol_core.errors import listed, quoted
from fedvol_core.wording.table import says


@says("peers-as-judges")
def _peers_as_judges() -> str:
    return (
        "The providers judge one another, and each has an equal say. So they must be vetted and "
        "independent: one that enrols under two names, or has a friend as a judge, gains. "
        "If anyone holds a trusted sample, it would make a safer judge."
    )


@says("unusual-judge")
def _unusual_judge(columns: list[str]) -> str:
    return (
        f"The judge's sample is far from the providers' tables in {listed(columns)}. Its "
        "population may differ. But every share rests on that sample, so check that it uses the "
        "same units and codes."
    )


@says("judges-unhelped")
def _judges_unhelped(judges: int, of: int) -> str:
    if judges == of:
        return (
            f"No provider's data predicts {'the' if of == 1 else 'any'} judge's rows better than "
            "the judge's own average does. The shares are equal for want of anything better, "
            "so do not buy by them."
        )
    return (
        f"For {judges:,} of the {of:,} judges, no other provider's data predicts better than that "
        "judge's own average. Such a judge counts the others equally."
    )


@says("model-shrunk")
def _model_shrunk(features: int, wanted: int, rows: int, linear: bool) -> str:
    return (
        f"The model has {features:,} features instead of {wanted:,}"
        f"{', and is linear' if linear else ''}, because the smallest table has fewer than "
        f"{rows:,} rows. With so few, the sums for a larger model would reveal them."
    )


@says("unusual-target-relation")
def _unusual_target_relation(target: str, ratio: float) -> str:
    if ratio < 0:
        how, cause = "the opposite way from", "Check whether it is coded the other way round."
    elif ratio < 1:
        how = f"only about {ratio:g} times as strongly as"
        cause = (
            "Wrong values of the target do this, and so do made-up rows, or a population in which "
            "the target hardly varies or is far more or less common."
        )
    else:
        how = f"about {ratio:g} times as strongly as"
        cause = (
            "Rows picked by their target do this, and so does a population in which it varies more."
        )
    return f"In its table, {quoted(target)} follows the columns {how} at the others. {cause}"
