"""Whether a result's shares and payouts are those that they should be."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction

from fedvol.receipts.findings import RELATIVE, most_deviations
from fedvol_core.arrays import Floats
from fedvol_core.errors import quoted
from fedvol_core.games import Pool, Valuation
from fedvol_core.games.solving import tolerance_of
from fedvol_core.results.authenticity import Authentic
from fedvol_core.results.payout import payouts

# Two plans' shares can differ by several times their merge errors, which are only estimates.
BETWEEN_PLANS = 0.02
_Z_95 = 1.96  # deviations in half of a 95% interval


def share_faults(
    known: Authentic, pool: Pool, valuation: Valuation, other_plan: bool = False
) -> Iterator[str]:
    """With `other_plan`, the result and the pool each approximate the shares in their own way."""
    shared, sampling = pool.shared_cells(), _between_samplings(known, valuation)
    for entry in known.outcome.providers:
        index = known.members.index(entry.name)
        if shared[index] != entry.shared_cells:
            yield (
                f"{quoted(entry.name)} shares {shared[index]:,} cells with others, but the result "
                f"says {entry.shared_cells:,}."
            )
        # The result's sampling error is not trusted. Its merge error has to be, and so the
        # findings say how far apart the shares are.
        error = sampling[index]
        if other_plan:
            error += BETWEEN_PLANS + valuation.approximation_error[index] + entry.merge_error
        if not abs(valuation.shares[index] - entry.share) <= RELATIVE + error:
            yield (
                f"{quoted(entry.name)} gets a share of {valuation.shares[index]:.6f}, but the "
                f"result says {entry.share:.6f}."
            )


def _between_samplings(known: Authentic, valuation: Valuation) -> Floats:
    """How far chance can set two samplings apart, in each share."""
    count = len(known.members)
    gap: Floats = most_deviations(count) * math.sqrt(2) * valuation.sampling_error / _Z_95
    if "sampled" in (known.outcome.method, valuation.method):
        gap += tolerance_of(known.terms, count)  # a small error's estimate can miss rare orders
    return gap


def how_closely(known: Authentic, valuation: Valuation) -> str:
    """A clause on the largest gap from the result's shares. Empty if they are the same."""
    shares = dict(zip(known.members, valuation.shares, strict=True))
    gap = max((abs(shares[one.name] - one.share) for one in known.outcome.providers), default=0)
    return "" if gap <= RELATIVE else f", the shares only to within {gap:.1e}"


def payout_faults(known: Authentic) -> Iterator[str]:
    """Whether the payouts follow from the shares shown, which any receipt can tell."""
    entries, budget = known.outcome.providers, known.terms.budget
    unit = f" {known.terms.currency}" if known.terms.currency else ""
    shares = [entry.share for entry in entries]
    due: Sequence[Decimal | None] = [None] * len(entries)
    if len(entries) == len(known.outcome._paid):
        if abs(sum(shares) - 1) > RELATIVE:
            yield f"The shares add up to {sum(shares):.6f}, not to 1."
            return
        if budget:
            due = payouts(budget, shares)
    elif budget and entries:
        # Its odd cent depends on the others, and so does what their negative shares take from it.
        (entry,) = entries
        most = Fraction(budget) * Fraction(max(entry.share, 0))
        slack = Fraction(1, 100) + Fraction(budget) / 10**12
        diluted = any(note.code == "some-share-negative" for note in known.outcome.notes)
        least = 0 if diluted else most - slack
        if entry.payout is None or not entry.payout.is_finite():
            yield f"{quoted(entry.name)} has no payout, though the terms have a budget."
        elif not least <= Fraction(entry.payout) <= most + slack:
            yield (
                f"{quoted(entry.name)} is due about {float(most):.2f}{unit}, but the result "
                "says "
                f"{entry.payout}."
            )
        return
    for entry, amount in zip(entries, due, strict=True):
        if str(entry.payout) != str(amount):
            yield (
                f"{quoted(entry.name)} is due {f'{amount}{unit}' if amount else 'nothing'}, but "
                "the result says "
                f"{entry.payout}."
            )
