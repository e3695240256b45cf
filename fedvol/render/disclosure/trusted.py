"""What a trusted study sends and promises, and what it does not promise, in plain words."""

from fedvol.render.disclosure.promises import Promise
from fedvol_core.terms import Terms
from fedvol_core.trusted.disclosure import FEW
from fedvol_core.trusted.resale import SAMPLE_CELLS
from fedvol_core.utilities import utility_of
from fedvol_core.wording.utilities import describe_utility

_ITEMS = {
    "moments": "For each column, an exact count, mean and sum of squares.",
    "losses": "Whether a tenth or more of your rows were dropped, were withheld, or were clipped "
    "to a bound: a yes or a no for each.",
    "sealed-secret": "Perhaps a random secret, sealed to the other providers. Nothing of your "
    "table.",
    "cell-tokens": "For each cell (a box of a fine grid) that your rows occupy, two tokens: "
    "pseudonyms made with a secret that the providers have and the coordinator should not. A cell "
    "often holds a single record.",
    "cell-counts": "How many rows each cell holds.",
    "cell-totals": "How many rows and cells you have, also on coarser grids.",
    "emptied-cells": "Which of those cells lost all their rows to merging, and how many.",
    "cell-sample": f"Keyed tokens of up to {SAMPLE_CELLS:,} cells of a coarser grid, and whether "
    "each holds one row, two or more. They show whether another provider holds nearly the same "
    "rows.",
    "cell-digest": "A digest of that list.",
    "placement": "Which of the coordinator's planned blocks you have joined into one.",
    "shape": "One Gram matrix of all your cells, with the longest shortened. It shows how your "
    "columns vary together.",
}


def promise(terms: Terms, has_provider_key: bool) -> Promise:
    unit = "rows" if utility_of(terms).is_judged else "cells"
    rules = (
        "THE DISCLOSURE RULES ARE OFF (min_group = 1), so a summary may spell out a single row."
        if terms.min_group == 1
        else f"Rules hold back a row, or a group of up to {FEW}, that a summary would single out, "
        f"and a matrix sums at least {terms.min_group:,} {unit}. They guard against the "
        "plain ways of reading a row, and are no proof."
    )
    guarantee = [
        "This study gives no mathematical guarantee of privacy. It sends exact summaries of your "
        "table: this is aggregation, not differential privacy.",
        f"{rules} Rows can still be worked out in the cases listed under Limits, so join only if "
        "you trust the operator not to try. Treat the summaries as personal data.",
    ]
    coordinator = "Your row and cell counts, column means, deviations and correlations; the result."
    if any(column.has_levels for column in terms.read_columns):
        coordinator += (
            " For each category and each yes-or-no column: how many rows have it, their mean in "
            "every other column, and about how many have any two, even if that is one."
        )
    providers = "The pooled means and deviations, the total of rows, and their result."
    if terms.match_cells:
        coordinator += " Also how many cells you share with whom, and how many of those are copies."
        providers += (
            " A flag may name you as holding many of their cells."
            if utility_of(terms).is_judged
            else " Also which of their cells others occupy; a flag may name you as holding many."
        )
    limits = [*_coordinator_limits(terms, has_provider_key), *_table_limits(terms)]
    sizes = (
        "The number of cells is an estimate: it depends on the pooled scale. If the client has to "
        "decline, it sends its reason, which may give a count of rows or cells."
    )
    items = _ITEMS | dict.fromkeys(("grams", "row-matrix"), _grams(terms))
    return Promise(guarantee, coordinator, providers, limits, sizes, items)


def _coordinator_limits(terms: Terms, has_provider_key: bool) -> list[str]:
    trust = "The coordinator is trusted to follow the protocol."
    if not terms.match_cells:
        return [f"{trust} One that picks its own scale learns more from your counts."]
    forging = "" if has_provider_key else ", or forges the roster (--provider-key prevents that),"
    return [
        f"{trust} The rules bound each matrix, not differences between them: one that looks "
        "closely may find a few rows, and one that picks its own plan or scale can extract more.",
        f"A coordinator that is or colludes with a provider{forging} can guess cells from tokens, "
        f"and so locate your rows to within {terms.omega:g} deviations.",
        "By claiming a cell, a provider can test whether someone holds a given record.",
    ]


def _table_limits(terms: Terms) -> list[str]:
    limits = [
        "Two studies, or two providers, whose tables differ by a few rows expose those rows "
        "exactly. This client refuses that for tables sent from its own state folder. Whoever "
        "knows all your rows but one can work out that one.",
        f"The rules search for groups of up to {FEW} rows, and can miss one. The average of "
        f"{FEW + 1} unusual rows can be read, and so, roughly, can one row that is far out but not "
        "far enough to be held back.",
    ]
    if not terms.person:
        limits.append(
            "The rules count rows, not people: the terms name no person column. Someone with "
            f"{FEW + 1} or more rows can pass them all and be read off."
        )
    if terms.merge_radius and not utility_of(terms).is_judged:
        limits.append(
            "Rows within merge_radius become one of them, so a rare category whose rows are alike "
            "can give away one of those rows. `fedvol check` looks for this."
        )
    return [
        *limits,
        "With two providers, the pooled scale gives each the other's means and deviations, and "
        "with more, all but one can work out the last one's together.",
    ]


def _grams(terms: Terms) -> str:
    over = "all your rows" if utility_of(terms).is_judged else "groups of your cells' means"
    return (
        f"Gram matrices: for each pair of columns, a sum of products over {over}. Correlations "
        f"follow from them. {describe_utility(terms).discloses}"
    )
