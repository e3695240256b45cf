"""What is found by looking at rows: by a provider before it joins, and by `verify` afterwards."""

from collections.abc import Sequence

from fedvol_core.errors import listed, quoted
from fedvol_core.wording.table import says


@says("stray-values")
def _stray_values(
    column: str, count: int, farthest: str, low: str, high: str, more_columns: Sequence[str] = ()
) -> str:
    also = f" There are such values in {listed(more_columns)} too." if more_columns else ""
    if count == 1:
        found, them = f"one value, {farthest},", "it"
    else:
        found, them = f"{count:,} values, such as {farthest},", "them"
    return (
        f"The column {quoted(column)} has {found} far from the rest, which run from {low} "
        f"to {high}. Stray values raise a share and can get it flagged. Correct or remove "
        f"{them}, or ask the operator to give the column a min and max or missing_values.{also}"
    )


@says("clumped-rows")
def _clumped_rows(fraction: float, kind: str) -> str:
    how = {
        "noise": "with slightly changed values",
        "gaps": "with some values left blank",
        "exact": "value for value",
    }[kind]
    return f"An estimated {fraction:.0%} or more of its rows repeat its other rows, {how}."


@says("rows-beside-peer")
def _rows_beside_peer(peer: str, fraction: float) -> str:
    return (
        f"About {fraction:.0%} of its distinct rows pair up with a row of {quoted(peer)}, far more "
        "than chance explains. One table may hold the other's rows with noise added."
    )


@says("heavily-clipped")
def _heavily_clipped(column: str, fraction: float) -> str:
    return (
        f"{fraction:.0%} of the values of {quoted(column)} lie beyond the terms' min or max and "
        "are clipped, which can lower a share a great deal. Check the column's units, or ask the "
        "operator for wider bounds."
    )
