"""A result's warnings. Every provider reads them, so they hold no figure of any one provider."""

from fedvol_core.errors import listed
from fedvol_core.wording.table import says


@says("constant-columns")
def _constant_columns(columns: list[str]) -> str:
    return f"Left out for being constant across all providers: {listed(columns)}."


@says("collinear-columns")
def _collinear_columns(columns: list[str], dimension: int, features: int) -> str:
    return (
        f"The columns {listed(columns)} are collinear: some follow from the others. The tables are "
        f"valued in {dimension} dimensions instead of {features}."
    )


@says("nearly-collinear-columns")
def _nearly_collinear_columns(columns: list[str], move: float, components: int) -> str:
    return (
        f"The columns {listed(columns)} are nearly collinear, and a share moves by more than "
        f"{move} without the thin directions between them. Noise or coarser rounding in those "
        f"columns may be earning the extra share. Leave one of them out, or value the tables in "
        f"only {components} leading directions."
    )


@says("alpha-too-large")
def _alpha_too_large(alpha: float) -> str:
    return (
        f"The terms give repeated rows so much weight ({alpha:g}) that the shares do "
        "little more than count distinct rows. The default weight avoids this."
    )


@says("utilities-disagree")
def _utilities_disagree(gap: float) -> str:
    return (
        f"The two measures of variety give shares that differ by more than {gap}. Volume is the "
        "published one and fits a few columns; with many it pays everyone nearly alike. Volume "
        "per dimension grows in step with the number of distinct rows, and fits wide tables or "
        "very unequal providers."
    )


@says("some-share-negative")
def _some_share_negative() -> str:
    return "At least one share is negative. It is reported as it is, but no payout is below 0."


@says("unsteady-shares")
def _unsteady_shares(cause: str, value: str) -> str:
    if cause == "predicts-nothing":
        return (
            "All the data together predicts no better than chance would, though some of it "
            "may. The shares go to the providers that help, but another sample could change "
            "them completely, so they are no basis for pay. You can still choose the best set "
            "of sellers."
        )
    found = {
        "cancel": "Positive and negative values mostly cancel",
        "replaceable": "What each provider adds last sums to next to nothing",
    }
    advice = "" if value == "shapley" else " Shapley values would be steadier."
    return f"{found[cause]}, so small differences decide the shares.{advice}"


@says("sampling-stopped")
def _sampling_stopped(evaluations: int, tolerance: float) -> str:
    return (
        f"Sampling stopped after {evaluations:,} sets of providers, before every share was within "
        f"the tolerance of {tolerance:.2g}. Terms that allow more evaluations give closer shares."
    )


@says("rough-shares")
def _rough_shares(fraction: float) -> str:
    return (
        "Providers hold similar rows that their summaries cannot tell apart, so these shares are "
        f"rough: one may be off by over {fraction:.0%} of the mean share. Look at each one's error "
        "before you pay."
    )


@says("small-providers-gain")
def _small_providers_gain() -> str:
    return (
        "Some small providers keep clearly more of their rows than one large provider would, "
        "because rows merge only within a provider. One table under several names would gain "
        "so, as honest small tables do. Check that they are separate organisations."
    )


@says("cells-not-matched")
def _cells_not_matched() -> str:
    return "The tables were not compared, so rows that two providers hold count twice."
