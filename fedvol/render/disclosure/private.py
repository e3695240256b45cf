"""What a private study promises a provider, in plain words. Claim no more than the proof does."""

import math

from fedvol.render.disclosure.promises import Promise
from fedvol_core.errors import quoted
from fedvol_core.private.accounting import Privacy
from fedvol_core.terms import Terms
from fedvol_core.wording.utilities import describe_utility

# From about here on, a guess of whether someone is in the table may be right 99 times in 100.
_WEAK_EPSILON = 4.5


def promise(terms: Terms, has_provider_key: bool) -> Promise:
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
        "their result.",
        limits,
        "No message's size depends on the table.",
        {
            "noisy-sums": "Totals over your whole table, such as counts and sums of products of "
            f"columns, each with random noise added. {describe_utility(terms).discloses}",
            "commitment": "A digest of your rows and of a random salt, to check a delivery by. It "
            "tells nothing to anyone who lacks the salt, which stays here until you hand it over.",
        },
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
