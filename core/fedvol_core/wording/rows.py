"""What is found by looking at rows: by a provider before it joins, and by `verify` afterwards."""

from fedvol_core.errors import listed, quoted
from fedvol_core.wording.table import says


@says("stray-values")
def _stray_values(column: str, count: int, farthest: str, low: str, high: str) -> str:
    if count == 1:
        found, them = f"one value, {farthest},", "it"
    else:
        found, them = f"{count:,} values, such as {farthest},", "them"
    return (
        f"The column {quoted(column)} has {found} far from the rest, which run from {low} "
        f"to {high}. Stray values raise a share and can get it flagged. Correct or remove "
        f"{them}, or ask the operator to give the column a min and max or missing_values."
    )


@says("more-stray-values")
def _more_stray_values(columns: list[str]) -> str:
    return f"There are such values in {listed(columns)} too."


@says("clumped-rows")
def _clumped_rows(fraction: float, distance: float) -> str:
    return (
        f"About {fraction:.0%} of its distinct rows lie in tight clumps, some {distance:.2g} "
        "deviations from a neighbour. They look like copies with noise added."
    )


@says("computed-rows")
def _computed_rows(fraction: float, columns: list[str]) -> str:
    return (
        f"About {fraction:.0%} of its distinct rows have many more digits than the rest, in "
        f"{listed(columns, 4)}. They look computed, not recorded."
    )


@says("uncorrelated-rows")
def _uncorrelated_rows(fraction: float) -> str:
    return (
        f"About {fraction:.0%} of its distinct rows break correlations that the rest keep "
        "closely, without being extreme in any column. They look like added noise."
    )


@says("rows-beside-peer")
def _rows_beside_peer(peer: str, fraction: float) -> str:
    return (
        f"About {fraction:.0%} of its distinct rows pair up with a row of {quoted(peer)}, far more "
        "than chance explains. One table may hold the other's rows with noise added."
    )


@says("small-providers-named")
def _small_providers_named(
    providers: list[str], cells: int, distinct_rows: int, cells_as_one: int
) -> str:
    return (
        f"{listed(providers)} keep {cells:,} cells of their {distinct_rows:,} distinct rows, "
        f"where one provider keeps about {cells_as_one:,} of as many: rows merge only within a "
        "provider. Honest small providers gain so too. Check that they are separate organisations."
    )


@says("heavily-clipped")
def _heavily_clipped(column: str, fraction: float) -> str:
    return (
        f"{fraction:.0%} of the values of {quoted(column)} lie beyond the terms' min or max and "
        "are clipped, which can lower a share a great deal. Check the column's units, or ask the "
        "operator for wider bounds."
    )
