"""The flags on one provider. Each sentence calls that provider "it"."""

from typing import Any

from fedvol_core.errors import listed, quoted
from fedvol_core.wording.table import says


@says("worth-zero-alone")
def _worth_zero_alone(
    columns: list[str], dimensions_spanned: int, dimension: int, too_few_cells: bool
) -> str:
    if too_few_cells:
        cause = f"it has fewer different rows than the {dimension} dimensions of {listed(columns)}"
    else:
        cause = f"its rows are constant or collinear in {listed(columns)}"
    return f"Alone it is worth nothing: {cause}. It still earns a share for what it adds to others."


WHY_NEGATIVE = {
    "within-errors": ", but by less than its errors together, so its true share may well be "
    "positive",
    "worse-for-judge": ": on average, its rows make the predictions for the judge worse",
    "shared-cells": ": on average, its rows lie between similar rows of the others, and so make "
    "them look less varied",
}


@says("negative-share")
def _negative_share(share: float, cause: str) -> str:
    return f"Its share is negative{WHY_NEGATIVE[cause]}."


@says("near-identical-table")
def _near_identical_table() -> str:
    return (
        "Its table differs from a part of another provider's in only a few rows, so the "
        "coordinator could work out the rows that make the difference."
    )


@says("heavy-copying")
def _heavy_copying(rows: int, distinct_rows: int) -> str:
    return (
        f"Only {distinct_rows:,} of its {rows:,} rows are distinct. That may mean that a file was "
        "read twice, or that the table is padded."
    )


@says("near-copies")
def _near_copies(distinct_rows: int, cells: int, cell_side: float, only_peer: bool) -> str:
    return (
        f"Its {distinct_rows:,} distinct rows come down to {cells:,} once nearly equal ones count "
        "as one, far fewer than the others' tables suggest. Many may be noisy copies."
        f"{_either(only_peer)}"
    )


@says("scattered-rows")
def _scattered_rows(cells: int, rows: int, ratio: float, only_peer: bool) -> str:
    return (
        f"It has about {_figure(ratio)} times as many clearly different rows as the others have "
        f"for its size. It may hold more varied records, or added noise.{_either(only_peer)}"
    )


@says("large-overlap")
def _large_overlap(cells: int, peers: list[dict[str, Any]], more: int) -> str:
    first, *others = [peer["name"] for peer in peers]
    also = f", and many with {_listed(others, more)}" if others else ""
    return (
        f"It shares {peers[0]['shared_cells']:,} of its {cells:,} different rows with "
        f"{quoted(first)}, far more than chance explains{also}. The study cannot know who had "
        "them first."
    )


@says("near-overlap")
def _near_overlap(peers: list[str], more: int) -> str:
    return (
        f"Many of its rows lie on or right beside rows of {_listed(peers, more)}, far more than "
        "chance explains. Equal rows count once, but the same rows with a little noise added are "
        "paid for twice. The study cannot know who had them first."
    )


LOSSES = {
    "dropped": "were dropped for a missing value",
    "withheld": "were withheld because they would have been singled out",
    "clipped": "had a value clipped to a column's bounds",
}


@says("rows-lost")
def _rows_lost(losses: list[str], fraction: float) -> str:
    clauses = [f"{fraction:.0%} or more of its rows {LOSSES[loss]}" for loss in losses]
    return (
        f"{', and '.join(clauses)}. Other terms might give it a clearly different share. "
        "The site can see which columns by checking its table."
    )


@says("unit-slip")
def _unit_slip(
    columns: list[str], more: int, factor: float, offset: float, units: list[str], only_peer: bool
) -> str:
    size = f"{_figure(factor)} times" if factor > 1 else f"1/{_figure(1 / factor)} of"
    shifted = f", {'plus' if offset > 0 else 'minus'} {_figure(abs(offset))}" if offset else ""
    return (
        f"In both mean and spread, its {quoted(columns[0])} looks like {size} the others'"
        f"{shifted}. The column may be in {' rather than '.join(units) or 'other units'}."
        f"{_see_also(columns, more)}{_either(only_peer)}"
    )


@says("unusual-mean")
def _unusual_mean(
    columns: list[str],
    more: int,
    mean: float,
    deviations: float,
    as_written: bool,
    at_bound: bool,
    only_peer: bool,
) -> str:
    # A mean of logarithms, or of days since 1970, would tell the reader nothing.
    shown = f"{_figure(mean)}, " if as_written else ""
    side = "above" if deviations > 0 else "below"
    cause = " Most of it lies at the column's bound, as values in other units would."
    return (
        f"Its mean {quoted(columns[0])} is {shown}about {_figure(abs(deviations))} deviations "
        f"{side} the others'.{cause if at_bound else ''}{_see_also(columns, more)}"
        f"{_either(only_peer)}"
    )


@says("unusual-spread")
def _unusual_spread(
    columns: list[str], more: int, ratio: float, most_columns: bool, only_peer: bool
) -> str:
    if most_columns:
        return (
            f"Its columns are typically about {_figure(ratio)} times as spread out as the others', "
            f"{quoted(columns[0])} most of all. Stretched or extreme rows do this."
            f"{_either(only_peer)}"
        )
    if ratio:
        finding = f"is about {_figure(ratio)} times as spread out as the others'."
    else:
        finding = "has one value throughout, though it varies in the study."
    if ratio > 1:
        finding += " One mistyped value can do that, and it raises a share of variety."
    return f"Its {quoted(columns[0])} {finding}{_see_also(columns, more)}{_either(only_peer)}"


@says("value-in-few-rows")
def _value_in_few_rows(distinct_rows: int, ratio: float, only_peer: bool) -> str:
    return (
        f"On average a row of its table is worth about {_figure(ratio)} times one of the others'. "
        f"It may hold more varied records, a few extreme ones, or added noise.{_either(only_peer)}"
    )


@says("rare-category")
def _rare_category(columns: list[str], more: int, distinct_rows: int) -> str:
    return (
        f"It has {distinct_rows:,} distinct rows with {quoted(columns[0])}, which is rare or "
        "absent in the others' tables. Such rows can raise a share a great deal, rightly labelled "
        f"or not.{_see_also(columns, more)}"
    )


def _either(only_peer: bool) -> str:
    return " With two providers, either may be the odd one out." if only_peer else ""


def _listed(names: list[str], more: int) -> str:
    """The names as a phrase, followed by the number of those that the facts leave out."""
    return f"{', '.join(map(quoted, names))} and {more} more" if more else listed(names)


def _see_also(columns: list[str], more: int) -> str:
    return f" See also {_listed(columns[1:], more)}." if columns[1:] else ""


def _figure(value: float) -> str:
    """A rounded number as people write it."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.4g}"
