"""What each mode promises a provider, and what it does not, in plain words.

docs/explanation/aggregate-release.md and privacy.md give the reasons. Claim no more than they.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from fedvol_core.errors import quoted
from fedvol_core.modes import mode_of
from fedvol_core.private.accounting import Privacy
from fedvol_core.terms import Terms
from fedvol_core.trusted.disclosure import FEW

# From about here on, a guess of whether someone is in the table may be right 99 times in 100.
_WEAK_EPSILON = 4.5


@dataclass(frozen=True)
class Promise:
    guarantee: list[str]  # paragraphs; the first says which kind of protection this is
    coordinator_learns: str
    providers_learn: str
    limits: list[str]


def promise_of(terms: Terms, has_provider_key: bool) -> Promise:
    """What the terms' mode guarantees, who learns what, and the limits of that."""
    return _PROMISES[mode_of(terms).name](terms, has_provider_key)


def _published(terms: Terms) -> str:
    return " Also your share, counts and flags." if terms.publish == "all" else ""


def _trusted(terms: Terms, has_provider_key: bool) -> Promise:
    rules = (
        "THE DISCLOSURE RULES ARE OFF (min_group = 1), so a summary may spell out a single row."
        if terms.min_group == 1
        else f"Rules hold back a row, or a group of up to {FEW}, that a summary would single out, "
        f"and a matrix sums at least {terms.min_group:,} cells. They guard against the plain ways "
        "of reading a row, and are no proof."
    )
    guarantee = [
        "This study gives no mathematical guarantee of privacy. It sends exact summaries of your "
        "table: this is aggregation, not differential privacy.",
        f"{rules} Rows can still be worked out in the cases listed under Limits, so join only if "
        "you trust the operator not to try.",
    ]
    coordinator = "Your row and cell counts, column means, deviations and correlations; the result."
    if any(column.kind in ("category", "boolean") for column in terms.read_columns):
        coordinator += (
            " For each category and each yes-or-no column: how many rows have it, their mean in "
            "every other column, and about how many have any two, even if that is one."
        )
    providers = "The pooled means and deviations, the total of rows, and their result."
    if terms.match_cells:
        coordinator += " Also how many cells you share with whom, and how many of those are copies."
        providers += (
            " Also which of their own cells others occupy; a flag may name you as holding many."
        )
    limits = [*_coordinator_limits(terms, has_provider_key), *_table_limits(terms)]
    return Promise(guarantee, coordinator, providers + _published(terms), limits)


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
        "exactly. Whoever knows all your rows but one can work out that one.",
        f"The rules search for groups of up to {FEW} rows, and can miss one. The average of "
        f"{FEW + 1} unusual rows can be read, and so, roughly, can one row that is far out but not "
        "far enough to be held back.",
    ]
    if not terms.person:
        limits.append(
            "The rules count rows, not people: the terms name no person column. Someone with "
            f"{FEW + 1} or more rows can pass them all and be read off."
        )
    if terms.merge_radius:
        limits.append(
            "Rows within merge_radius become one of them, so a rare category whose rows are alike "
            "can give away one of those rows. `fedvol check` looks for this."
        )
    return [
        *limits,
        "With two providers, the pooled scale gives each the other's means and deviations, and "
        "with more, all but one can work out the last one's together.",
    ]


def _private(terms: Terms, has_provider_key: bool) -> Promise:
    privacy = Privacy.of(terms)
    unit = privacy.unit
    whom = f"person, as the column {quoted(terms.person)} identifies them" if terms.person else unit
    guarantee = [
        f"This study is differentially private, with epsilon {privacy.epsilon:g} and delta "
        f"{privacy.delta:g}, for any one {whom}. Random noise is added on this machine to every "
        "figure about your table, before it leaves. The guarantee holds whatever the coordinator "
        "and the other providers do or know.",
        epsilon_in_words(privacy.epsilon, privacy.delta, unit),
    ]
    limits = [
        "The guarantee is for this study alone. Each further study of the same people adds its own "
        "epsilon, and so does each other provider that holds them. A study without epsilon has no "
        "bound at all.",
        f"It hides one {unit}, not the table as a whole. What is true of many rows is learnt, and "
        "may be true of any one of them.",
        "It covers what the messages say. It does not hide whether you take part or stop, nor how "
        "long your answers take, which depends on the table. Nor does it hide the terms, whose "
        "bounds and categories every party reads.",
        "Keep the state folder until the study ends. If it is lost or rolled back and you join "
        "again, new noise is drawn, and the epsilon is spent a second time.",
    ]
    several = (
        f"Check that {quoted(terms.person)} has one value for each person. For someone with several"
        if terms.person
        else "The terms name no person column, so the guarantee is for one row. For someone with "
        "several rows"
    )
    limits.insert(0, f"{several}, multiply epsilon by their number; delta grows too.")
    return Promise(
        guarantee,
        "Estimates of your counts, column means, deviations and correlations, which are close if "
        "your table is large; the result.",
        "Estimates of the pooled means, deviations and correlations and of the total of rows; "
        "their result." + _published(terms),
        limits,
    )


def epsilon_in_words(epsilon: float, delta: float, unit: str) -> str:
    """What (ε, δ) allows the best guesser: to be right with chance (e^ε + δ) / (e^ε + 1)."""
    opening = (
        f"Epsilon says how much one {unit} can change what is sent; smaller is safer. Suppose that "
        f"someone knows all the rest of your table, and gives even odds that a certain {unit} is "
        "in it. Having seen all that you send, they guess right "
    )
    if epsilon > _WEAK_EPSILON:
        return f"{opening}perhaps almost every time: an epsilon this large promises little."
    right = 1 - (1 - delta) / (math.exp(epsilon) + 1)
    return f"{opening}at most {math.ceil(100 * right)} times in 100, against 50 without it."


_PROMISES: dict[str, Callable[[Terms, bool], Promise]] = {
    "trusted": _trusted,
    "private": _private,
}
