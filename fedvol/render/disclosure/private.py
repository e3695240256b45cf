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
        "Every figure about your table gets random noise on this machine, before it leaves. The "
        f"study is differentially private, with epsilon {privacy.epsilon:g} and delta "
        f"{privacy.delta:g}, for any one {whom}. That holds whatever the operator and the other "
        "providers do or know, within the limits listed below.",
        epsilon_in_words(privacy.epsilon, privacy.delta, unit),
    ]
    limits = [
        "Each further study of the same people gives away more, and so does each other provider "
        "that holds them. `fedvol audit --spent` shows your total. A study that trusts the "
        "coordinator has no bound at all.",
        f"The noise hides one {unit}, not your site. What is true of many of your rows, such as "
        "how common an outcome is, is learnt.",
        "It does not hide whether you take part or stop, nor how long your answers take, which "
        "depends on the table. Every party reads the terms, with their bounds and categories.",
        "The checks before joining add no noise, and terms can make one row tip them. Warnings and "
        "refusals may quote a row, so do not pass them on.",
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
        "Estimates of how many rows you have; how many are copies, lack a value, or were dropped "
        "or clipped; how each column is spread; how the columns go together; and how much you "
        "have in common with other providers. They are close if your table is large. Also the "
        "result.",
        "Estimates of the same for all tables together, and their own result.",
        limits,
        "A message's size depends only on the terms and on noisy totals that were sent before.",
        {
            "noisy-sums": "Counts and sums over your table, each with random noise added.",
            "noisy-answers": "More such counts and sums, for each of the few questions that the "
            f"terms allow. {describe_utility(terms).discloses}",
            "commitment": "A digest of your rows and of a random salt, to check a delivery by. It "
            "tells nothing to anyone who lacks the salt, which stays here until you hand it over.",
        },
    )


def strength(terms: Terms) -> str:
    """How safe the terms' epsilon is, with no figures."""
    if Privacy.of(terms).epsilon > _WEAK_EPSILON:
        return "An epsilon this large promises little. A smaller one is safer."
    return (
        "The risk is limited, but is not zero. A smaller epsilon is safer, and each further study "
        "of the same people adds to the risk."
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
