"""A state folder's record, in words: consent, messages, and the privacy that was spent."""

from collections.abc import Iterator

from fedvol_client.readable import describe
from fedvol_client.site.history import Consent, Participation, Sending
from fedvol_client.site.spending import TOTAL_DELTA, Spending
from fedvol_core.errors import quoted

MOST_SHOWN = 5  # of a long list, unless all is asked for

_HOW = {"prompt": "at the prompt", "--yes": "with --yes", "program": "by calling fedvol.join"}
_DELIVERY = {
    "delivered": "{kind} to {to}, delivered",
    "refused": "{kind} to {to}, delivered and refused",
    "saved": "{kind} saved for {to}, NOT CONFIRMED as delivered",
}


def study_lines(study: Participation, full: bool) -> Iterator[str]:
    """Consent and messages in the order of time. A message that was tried again shows once."""
    first = {(entry.kind, entry.sha256): entry for entry in reversed(study.entries)}
    messages = sorted(first.values(), key=study.entries.index)
    both: list[Consent | Sending] = [*study.consents, *messages]
    for one in sorted(both, key=lambda one: one.time):
        yield ""
        yield from _consent(one) if isinstance(one, Consent) else _message(study, one, full)
    if any(entry.delivery == "saved" for entry in messages):
        yield ""
        yield (
            "A message that is not confirmed may never have left. It may also have arrived while "
            "the answer was lost, or have been sent by release 0.1.0, which recorded no answers."
        )


def _consent(consent: Consent) -> Iterator[str]:
    how = _HOW.get(consent.how, consent.how)
    yield f"{consent.time}  consent {how}, from the account {quoted(consent.account)}"
    yield f"    Terms: {consent.terms}"
    if consent.approved:
        yield f"    Approval: {consent.approved}"
    if consent.policy:
        yield "    Policy: " + ", ".join(f"{k} = {v}" for k, v in consent.policy.items())


def _message(study: Participation, entry: Sending, full: bool) -> Iterator[str]:
    what = _DELIVERY[entry.delivery].format(kind=entry.kind, to=entry.to)
    digest = entry.sha256[: None if full else 16]
    yield f"{entry.time}  {what}, {entry.bytes:,} bytes, SHA-256 {digest}"
    times = [one.time for one in study.entries if one.sha256 == entry.sha256]
    if times[1:]:
        yield f"    The same message was tried {len(times):,} times, last at {times[-1]}."
    if (message := study.message(entry)) is None:
        yield "    Its saved copy has been changed or deleted since."
        return
    for line in describe(entry.kind, message, study.terms, None if full else MOST_SHOWN):
        yield f"    {line}"


def spending_lines(spending: Spending) -> Iterator[str]:
    """A heading with the totals, and then a line for each study."""
    bounded = [charge for charge in spending.charges if charge.epsilon is not None]
    total = f"epsilon {spending.epsilon:g}, delta {TOTAL_DELTA:g}"
    if bounded:
        # A further row of a person can replace the one that stood for them, which is two steps.
        unit, *others = {charge.unit for charge in bounded}
        total += ", for a person who has only one row" if others else f", for one {unit}"
    if len(bounded) < len(spending.charges):
        total = f"NO BOUND (the studies with noise come to {total})" if bounded else "NO BOUND"
    yield f"Privacy spent on {spending.whose}: {total}"
    for charge in spending.charges:
        cost = "exact summaries, with no bound"
        if charge.epsilon is not None:
            cost = f"epsilon {charge.epsilon:g}, delta {charge.delta:g}, for one {charge.unit}"
        yield f"    {charge.time}  {quoted(charge.study)} as {quoted(charge.provider)}: {cost}"
