"""Whether a result's shares and payouts are those that they should be."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from decimal import Decimal

import numpy as np

from fedvol.receipts.findings import RELATIVE, most_deviations
from fedvol_core.arrays import Floats
from fedvol_core.errors import quoted
from fedvol_core.games import Pool, Valuation
from fedvol_core.games.solving import tolerance_of
from fedvol_core.results.authenticity import Authentic
from fedvol_core.results.payout import amount_of, in_money, part_of, payouts
from fedvol_core.results.result import ProviderResult
from fedvol_core.results.split import split_of, starts_from_size
from fedvol_core.terms import Terms
from fedvol_core.wording.money import money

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


def split_faults(known: Authentic, pool: Pool, valuation: Valuation) -> Iterator[str]:
    """Whether each size and paid share is the one that the submissions give."""
    if known.terms.is_from_earlier_release:  # `payout_faults` holds those against the shares
        return
    split, sampling = split_of(pool, valuation), _between_samplings(known, valuation)
    if not abs(split.measured_part - known.outcome.measured_part) <= RELATIVE + sampling.sum():
        yield (
            f"Measured differences decide {split.measured_part:.6f} of the budget, but the result "
            f"says {known.outcome.measured_part:.6f}."
        )
    for entry in known.outcome.providers:
        at, name = known.outcome._paid.index(entry.name), quoted(entry.name)
        due = np.array([split.base[at], split.by_size[at], split.by_value[at]])
        slack = RELATIVE + sampling[known.members.index(entry.name)]
        if entry.size != split.sizes[at]:
            yield f"{name} has the size {split.sizes[at]:,.0f}, but the result says {entry.size:,}."
        elif not (abs(due - astuple(entry.paid_parts)) <= slack).all():
            yield (
                f"{name} is due {due.sum():.6f} of the budget, {due[2]:.6f} of it for value, but "
                f"the result says {entry.paid_share:.6f} and {entry.paid_parts.value:.6f}."
            )


def payout_faults(known: Authentic) -> Iterator[str]:
    """Whether the payouts follow from the figures shown, which any receipt can tell."""
    entries, terms = known.outcome.providers, known.terms
    due: Sequence[Decimal | None] = [None] * len(entries)
    is_whole = len(entries) == len(known.outcome._paid)
    if is_whole and abs((total := sum(entry.share for entry in entries)) - 1) > RELATIVE:
        yield f"The shares add up to {total:.6f}, not to 1."
        return
    if faults := [fault for entry in entries for fault in _part_faults(known, entry, is_whole)]:
        yield from faults
        return
    if terms.budget and is_whole:
        shares = [e.share if terms.is_from_earlier_release else e.paid_share for e in entries]
        if not abs(sum(shares) - 1) <= RELATIVE:
            yield f"The paid shares add up to {sum(shares):.6f}, not to 1."
            return
        due = payouts(terms.budget, shares)
    elif terms.budget:
        due = [part_of(terms.budget, entry.paid_share) for entry in entries]
    for entry, amount in zip(entries, due, strict=True):
        yield from _amount_faults(entry, amount, terms, is_whole)


def _part_faults(known: Authentic, entry: ProviderResult, is_whole: bool) -> Iterator[str]:
    """The base follows from the terms, and a part that the share alone decides from that share."""
    outcome, terms, parts = known.outcome, known.terms, entry.paid_parts
    # An earlier release wrote no paid share, so it is read from the payout, to the cent.
    cent = 0.01 / float(terms.budget) if terms.budget and terms.is_from_earlier_release else 0
    base, value = terms.equal_part / len(outcome._paid), parts.value
    if not starts_from_size(terms):
        claims = sum(max(one.share, 0) for one in outcome.providers) if is_whole else 1
        most = terms.value_part * max(entry.share, 0) / claims
        diluted = not is_whole and any(n.code == "some-share-negative" for n in outcome.notes)
        value = min(max(value, 0), most) if diluted else most
    due = base + parts.size + value
    gaps = (parts.base - base, parts.value - value, entry.paid_share - due)
    if not all(abs(gap) <= RELATIVE + cent for gap in gaps):
        yield (
            f"{quoted(entry.name)} is due {due:.6f} of the budget, with a base of {base:.6f}, but "
            f"the result says {entry.paid_share:.6f} and {parts.base:.6f}."
        )


def _amount_faults(
    entry: ProviderResult, due: Decimal | None, terms: Terms, is_whole: bool
) -> Iterator[str]:
    name, paid = quoted(entry.name), entry.payout
    if due is None or terms.budget is None:
        if paid is not None:
            yield f"{name} is due nothing, but the result says {paid}."
    elif paid is None or not paid.is_finite():
        yield f"{name} has no payout, though the terms have a budget."
    # In a provider's own copy the odd cent depends on the others.
    elif abs(paid - due) > (0 if is_whole else amount_of(1) + terms.budget / 10**12):
        about = "" if is_whole else "about "
        yield f"{name} is due {about}{money(due, terms.currency)}, but the result says {paid}."
    elif entry.payout_parts != in_money(entry.paid_parts, paid, terms.budget):
        yield f"The parts of the payout of {name} are not those of its paid share."
