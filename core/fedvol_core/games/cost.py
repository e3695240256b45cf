"""The count of work that chooses a method, and refuses what is out of reach.

Work is a count of numbers handled: a coalition takes about one step for each entry of its matrix,
and one for each provider. No clock is read, so a study gets the same method and the same shares on
every machine.
"""

import numpy as np

from fedvol_core.errors import InputError
from fedvol_core.games.semivalues import semivalue_of
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of

SECOND = 2e8  # the steps that one core takes in about a second
HOUR = 3600 * SECOND
CALL = 5_000  # what a few calls to NumPy count for, however small their arrays
TASK = 0.1 * SECOND  # progress is reported, and cancelling noticed, between tasks
MOST_EXACT = 24 * HOUR
# With fewer samples than this, their spread says too little about the error.
FEWEST_SAMPLES = 12


def coalition_count(players: int) -> float:
    """2 to the power of `players`, capped far beyond any reach so that work stays finite."""
    return 2.0 ** min(players, 100)


def task_bits(work: float, most: int) -> int:
    """How many doublings of so much work fit in a task."""
    return int(np.clip(np.log2(TASK / work), 0, most))


def check_exact(players: int, work: float) -> None:
    """Refuse to value every coalition if that is so much `work`."""
    if work > MOST_EXACT:
        time = f"about {work / HOUR:,.0f} hours" if work < 10_000 * HOUR else "years"
        raise InputError(
            f'method = "exact" would value 2^{players} coalitions of these {players:,} providers, '
            f"which takes {time} on one core; the limit is {MOST_EXACT / HOUR:.0f} hours. "
            'Use method = "auto" or "sampled", with a tolerance if you need one.'
        )


def check_feasible(terms: Terms, providers: int | None = None) -> None:
    """Refuse terms whose valuation is known to be out of reach before any data is seen."""
    utility = utility_of(terms)
    providers = providers or len(terms.providers)
    players = providers - bool(utility.judge)
    exact = 2**players
    # Everyone, each alone, all but each, and the coalitions along each order and its reverse.
    sampled = 1 + 2 * players + 2 * FEWEST_SAMPLES * (players - 1)
    if semivalue_of(terms).last_only:
        needed = players + 1
    elif terms.method == "exact":
        work = (utility.work(utility.features) + players) * utility.fits_each(providers)
        check_exact(players, coalition_count(players) * work)
        needed = exact
    else:
        needed = sampled if terms.method == "sampled" else min(exact, sampled)
    if terms.max_evaluations and terms.max_evaluations < needed:
        raise InputError(
            f"max_evaluations = {terms.max_evaluations:,} is too few: with these terms, "
            f"{players:,} providers need at least {needed:,}. Raise it, or leave it out."
        )
