"""What a valuation will cost, and the choice of method that follows.

Costs are rough seconds on one core, from formulas rather than a clock, so that the same ledger gets
the same method and the same shares on every machine.
"""

from dataclasses import dataclass

import numpy as np

from fedvol_core.errors import InputError
from fedvol_core.games.game import Game
from fedvol_core.games.semivalues import semivalue_of
from fedvol_core.terms import Terms
from fedvol_core.trusted.game.holdings import Holdings
from fedvol_core.utilities import packed, utility_of

AUTO_EXACT_SECONDS = 30.0
SLOW_SECONDS = 5.0
MOST_EXACT_SECONDS = 24 * 3600.0
# When sampling gives up: by default, and if the terms name a tolerance.
SAMPLING_SECONDS = 60.0
TOLERANCE_SECONDS = 3600.0
PILOT_SECONDS = 5.0
# With fewer orders than this, their spread says too little about the error.
FEWEST_PAIRS = 12
# Progress is reported, and cancelling noticed, between tasks.
TASK_SECONDS = 0.1
CUBE_NUMBERS = 1 << 23
CHAIN_NUMBERS = 1 << 25
# A task has at most 2 to these powers of coalitions, however cheap each is. They bound its memory.
DIRECT_BITS, TRANSFORM_BITS = 13, 16
# The default tolerance, as a part of the mean share.
MEAN_SHARE_TOLERANCE = 0.01
# The control variates are fitted to one sample for each provider in each pair. If time allows, the
# first round has this many pairs, or more if that gives fewer samples than this.
PILOT_PAIRS, PILOT_SAMPLES = 64, 4096

# Seconds for one step of each kind of work. They are round figures for NumPy on one server core,
# which `python -m benchmarks.valuation` exercises. Only their rough size matters, and changing one
# can change the method that a stored study is verified with.
COALITION = 1e-7  # whatever its size
PACKED_ENTRY, LAPACK_ENTRY = 3e-9, 6e-9  # of a matrix, to gather it for either way of factorising
FACTOR_STEP = 1e-11  # times the side cubed
MEMBER, MEMBER_ENTRY = 2e-9, 5e-11  # a provider's being in or out, and each number that it adds
DENSE_PART, SPARSE_PART = 4e-9, 2e-8  # to weigh a shared part, up to and over DENSE_PROVIDERS
DENSE_PROVIDERS = 64
SHARED_ENTRY = 1e-10  # of a shared block, to add it
QUEUE_PLACE = 2e-8  # for each holder of a set with claims, to find which of them count
TALLY = 1e-9  # one pass over a pattern
TALLY_PASSES, LOGARITHM_PASSES = 2, 12  # beyond one a tally: under the default α, and a fixed one
TRANSFORM_PASS = 4e-9  # one pass of a subset transform, for each number
TRANSFORM_CALL, TRANSFORM_PART = 3e-5, 1e-8  # to start a transform, and to enter a part in it
CHAIN_NUMBER, CHAIN_TALLY = 2e-8, 4e-8  # to follow a shared number, or a count, along an order
CHAIN_CLAIM = 1e-7  # to find when a claim begins and ends
CHAIN_CALL = 2e-4  # to start an order
CONTROL = 1e-6  # the control variates of one arrival
# A typical coalition has half of the providers' own cells, and three quarters of those held by two.
OWN_MET, SHARED_MET = 0.5, 0.75


@dataclass(frozen=True)
class ExactPlan:
    """A way through all coalitions, and what it will cost."""

    bits: int  # a task is a cube of 2 ** bits coalitions
    transform: bool  # whether shared cells are summed by subset transforms
    seconds: float


def coalition_count(providers: int) -> float:
    """2 to the power of `providers`, capped far beyond any reach so that a cost stays finite."""
    return 2.0 ** min(providers, 100)


def factor_seconds(side: int) -> float:
    """To sum and factorise one coalition's matrix."""
    entry = PACKED_ENTRY if side < packed.LAPACK_SIDE else LAPACK_ENTRY
    return COALITION + entry * side**2 + FACTOR_STEP * side**3


def own_seconds(game: Game) -> float:
    """Per coalition, leaving shared cells aside."""
    return factor_seconds(game.dimension) * game.measure.factorisations


def tally_seconds(game: Game) -> float:
    """Per coalition, to count the rows in its shared cells one pattern at a time."""
    rho = game.holdings.rho
    passes = rho.depth + (LOGARITHM_PASSES if rho.alpha else TALLY_PASSES)
    return len(game.holdings.pattern_cells) * TALLY * passes


def coalition_seconds(game: Game) -> float:
    """Per coalition that is valued on its own."""
    return own_seconds(game) + summing_seconds(game.holdings) + tally_seconds(game)


def summing_seconds(holdings: Holdings) -> float:
    """Per coalition, to add up its members' blocks."""
    per_part = DENSE_PART if holdings.providers <= DENSE_PROVIDERS else SPARSE_PART
    shared = per_part * len(holdings.parts.block) + SHARED_ENTRY * holdings.shared_grams.size
    if claims := holdings.claims:
        shared = QUEUE_PLACE * len(claims.queue) + SHARED_ENTRY * claims.block_grams.size
    return shared + holdings.providers * (MEMBER + MEMBER_ENTRY * len(holdings.own_grams))


def task_bits(seconds: float, most: int) -> int:
    """How many doublings of something that takes `seconds` fit in a task."""
    return int(np.clip(np.log2(TASK_SECONDS / seconds), 0, most))


def exact_plan(game: Game) -> ExactPlan:
    """The quicker way through all coalitions."""
    holdings, providers = game.holdings, game.providers
    count = coalition_count(providers)
    each = coalition_seconds(game)
    direct = ExactPlan(task_bits(each, min(providers, DIRECT_BITS)), False, count * each)
    if not holdings.sets:
        return direct
    entries = len(holdings.own_grams)
    each = own_seconds(game)
    # The subset transforms count only cells of one row; coalitions that need more go the long way.
    typical = holdings.own_tallies[0].sum() * OWN_MET + holdings.pattern_cells.sum() * SHARED_MET
    if not holdings.rho.singles_suffice(np.array([typical]))[0]:
        each += tally_seconds(game)
    bits_in_memory = (CUBE_NUMBERS // entries).bit_length() - 1
    bits = min(task_bits(each / 2, min(providers, TRANSFORM_BITS)), bits_in_memory)
    passes = 2 + min(providers - bits, int(holdings.parts.holders.max())) / 2
    setup = TRANSFORM_CALL + TRANSFORM_PART * len(holdings.parts.block)
    each += entries * (TRANSFORM_PASS * passes + setup / 2**bits)
    return min(direct, ExactPlan(bits, True, count * each), key=lambda plan: plan.seconds)


def chain_seconds(game: Game) -> float:
    """Per order of arrival, if shared cells are followed from one arrival to the next."""
    holdings = game.holdings
    numbers = len(holdings.set_holders) * len(holdings.own_grams)
    if numbers > CHAIN_NUMBERS:
        return np.inf
    counts = len(holdings.entry_rows) * (holdings.rho.depth + 3)
    shared = CHAIN_NUMBER * numbers + CHAIN_TALLY * counts
    if claims := holdings.claims:
        shared = len(claims.queue) * (CHAIN_CLAIM + LAPACK_ENTRY * len(holdings.own_grams))
    return game.providers * own_seconds(game) + shared + CHAIN_CALL


def pair_seconds(game: Game) -> float:
    """Per order of arrival and its reverse, with their control variates."""
    order = min(chain_seconds(game), game.providers * coalition_seconds(game))
    return 2 * (order + CONTROL * game.providers)


def sampled_evaluations(providers: int, pairs: int) -> int:
    """Everyone, each alone, all but each, and the coalitions along each order and its reverse."""
    return 1 + 2 * providers + 2 * pairs * (providers - 1)


def tolerance_of(terms: Terms, providers: int) -> float:
    """The sampling error to stop at: by default, 1% of the mean share."""
    return terms.tolerance or MEAN_SHARE_TOLERANCE / providers


def pilot_pairs(game: Game) -> int:
    """The size of the first round, which fits the coefficients of the control variates."""
    wanted = max(PILOT_PAIRS, PILOT_SAMPLES // game.providers)
    return max(FEWEST_PAIRS, min(wanted, int(PILOT_SECONDS / pair_seconds(game))))


def most_pairs(game: Game, terms: Terms) -> int:
    """How many orders, each with its reverse, may be sampled."""
    if terms.max_evaluations:
        spare = terms.max_evaluations - sampled_evaluations(game.providers, 0)
        return spare // (2 * (game.providers - 1))
    seconds = TOLERANCE_SECONDS if terms.tolerance else SAMPLING_SECONDS
    return max(FEWEST_PAIRS, int(seconds / pair_seconds(game)))


def goes_exact(providers: int, seconds: float, terms: Terms) -> bool:
    """Whether to walk every coalition, which takes `seconds`, rather than sample."""
    if terms.method == "sampled" or providers == 1:
        return providers == 1
    if terms.method == "exact":
        if seconds > MOST_EXACT_SECONDS:
            raise _beyond_exact(providers, seconds)
        return True
    if 2**providers > (terms.max_evaluations or np.inf):
        return False
    fewest = sampled_evaluations(providers, FEWEST_PAIRS)
    return seconds <= AUTO_EXACT_SECONDS or 2**providers <= fewest


def is_slow(game: Game, terms: Terms) -> bool:
    """Whether `method = "auto"` should see how good a sample is before it walks every coalition."""
    if terms.method != "auto" or game.providers == 1:
        return False
    pairs = pilot_pairs(game)
    fewer = sampled_evaluations(game.providers, pairs) < 2**game.providers
    return fewer and exact_plan(game).seconds > max(SLOW_SECONDS, 2 * pairs * pair_seconds(game))


def exact_is_quicker(game: Game, terms: Terms, pairs: int) -> bool:
    """Whether `method = "auto"` should walk every coalition rather than sample `pairs` more."""
    return (
        terms.method == "auto"
        and 2**game.providers <= (terms.max_evaluations or np.inf)
        and exact_plan(game).seconds <= pairs * pair_seconds(game)
    )


def check_feasible(terms: Terms, providers: int | None = None) -> None:
    """Refuse terms whose valuation is known to be out of reach before any data is seen."""
    providers = (providers or len(terms.providers)) - bool(utility_of(terms).judge)
    exact = 2**providers
    sampled = sampled_evaluations(providers, FEWEST_PAIRS)
    if semivalue_of(terms).last_only:
        needed = providers + 1
    elif terms.method == "exact":
        seconds = coalition_count(providers) * factor_seconds(terms.components or terms.grid_width)
        if seconds > MOST_EXACT_SECONDS:
            raise _beyond_exact(providers, seconds)
        needed = exact
    else:
        needed = sampled if terms.method == "sampled" else min(exact, sampled)
    if terms.max_evaluations and terms.max_evaluations < needed:
        raise InputError(
            f"max_evaluations = {terms.max_evaluations:,} is too few: with these terms, "
            f"{providers:,} providers need at least {needed:,}. Raise it, or leave it out."
        )


def _beyond_exact(providers: int, seconds: float) -> InputError:
    hours = seconds / 3600
    time = f"about {hours:,.0f} hours" if hours < 10_000 else "years"
    return InputError(
        f'method = "exact" would value 2^{providers} coalitions of these {providers:,} providers, '
        f"which takes {time} on one core; the limit is {MOST_EXACT_SECONDS / 3600:.0f} hours. "
        'Use method = "auto" or "sampled", with a tolerance if you need one.'
    )
