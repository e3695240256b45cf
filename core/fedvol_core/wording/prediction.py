"""The warnings and flags of studies that fit a target."""

from fedvol_core.wording.table import says


@says("peers-as-judges")
def _peers_as_judges() -> str:
    return (
        "The providers judge one another, and every name brings a pot. So this needs vetted, "
        "independent providers: one that enrols under two names, or has a friend as a judge, "
        'gains. If anyone holds a trusted sample, name it instead: judge = "NAME".'
    )


@says("judges-unhelped")
def _judges_unhelped(judges: int, of: int) -> str:
    if of == 1:
        return (
            "No provider's data predicts the judge's rows better than the judge's own average "
            "does. The shares are equal for want of anything better: do not pay or buy by them."
        )
    return (
        f"For {judges:,} of the {of:,} judges, no other provider's data predicts better than that "
        "judge's own average. Such a judge divides its pot equally."
    )


@says("pool-predicts-nothing")
def _pool_predicts_nothing() -> str:
    return (
        "All the data together predicts no better than a judge's own average, though some of it "
        "does. The shares go to the providers that help, with negative values counting as 0. "
        "`fedvol choose` finds the best set."
    )


@says("scores-cancel")
def _scores_cancel() -> str:
    return (
        "Some providers harm the fit nearly as much as the others help it, so small differences "
        "decide the shares. Payouts, which count a negative share as 0, are steadier."
    )


@says("model-shrunk")
def _model_shrunk(features: int, wanted: int, cells: int, linear: bool) -> str:
    return (
        f"The model has {features:,} features instead of {wanted:,}"
        f"{', and is linear' if linear else ''}, because the smallest table has fewer than "
        f"{cells:,} cells. A wide Gram matrix of few cells would give their rows away."
    )


@says("few-cells")
def _few_cells(peers: bool) -> str:
    scored = ", and so do the judges' scores" if peers else ""
    return (
        "The providers have over twice as many rows as cells. A fit counts each cell once, with "
        f"its mean target{scored}, so rare kinds of row weigh as much as common ones. Unless the "
        "rows are copies, more columns or a smaller omega would part them."
    )
