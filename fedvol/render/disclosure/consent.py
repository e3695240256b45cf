"""What a provider agrees to, in words: for the consent screen and the privacy officer's page."""

import textwrap

from fedvol.render.disclosure.leaving import promise_of, what_leaves, what_leaves_each_site
from fedvol.render.disclosure.promises import Promise
from fedvol.render.paying import payment_rule
from fedvol_client.session.invitation import Invitation
from fedvol_core.errors import listed, printable, quoted
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of
from fedvol_core.wording.retention import erasure
from fedvol_core.wording.utilities import describe_utility

Entries = list[tuple[str, str]]

_MOST_NAMES = 30  # of providers or columns, on a screen


def terms_entries(invitation: Invitation, most: int) -> Entries:
    """The terms that bear on consent. Lists of names stop after `most`."""
    terms, address = invitation.terms, invitation.coordinator.address
    recipient = f"The terms do not say who runs the coordinator at {address}. Ask before you agree."
    if terms.operator:
        recipient = f"{terms.operator} (as the terms say), with its coordinator at {address}"
    entries = [
        ("Study", quoted(terms.name)),
        ("Recipient", recipient),
        ("Purpose", terms.purpose or "The terms state none."),
        ("Kept", _retention(terms)),
        ("You are", quoted(invitation.provider)),
        ("Providers", listed(terms.providers, most)),
        ("Columns", listed([column.name for column in terms.columns], most)),
    ]
    if utility_of(terms).fits:
        entries.append(("Target", quoted(terms.target_name)))
    if terms.person:
        person = f"{quoted(terms.person)}, which is not sent. One row stands for each person."
        entries.append(("Person", person))
    if models := sorted({column.model for column in terms.read_columns if column.model}):
        entries.append(
            ("Text", f"embedded on this machine by {listed(models)}, from the Hugging Face hub")
        )
    entries += [("Share", _share(invitation)), ("Result", _result(terms))]
    if terms.budget:
        entries.append(("Budget", payment_rule(terms)))
    if terms.enrol_by:
        entries.append(("Enrol by", f"{terms.enrol_by:%Y-%m-%d %H:%M} UTC"))
    if terms.deadline:
        entries.append(("Deadline", f"{terms.deadline:%Y-%m-%d %H:%M} UTC"))
    return entries


def _retention(terms: Terms) -> str:
    return (
        f"{erasure(terms)} You cannot check that they go. The result and the pooled figures stay, "
        "as do receipts and backups that the operator has made."
    )


def _share(invitation: Invitation) -> str:
    measures = f"A share measures {describe_utility(invitation.terms).measures}."
    if utility_of(invitation.terms).judge == invitation.provider:
        return f"You are the judge, and get no share. {measures}"
    return measures


def _result(terms: Terms) -> str:
    seen = "every provider's entry" if terms.publish == "all" else "only its own entry"
    review = " The operator sees it first, and may leave any provider out before publishing it."
    text = f"The operator sees all of it, and each provider sees {seen}."
    return text + review if terms.review else text


def who_learns(terms: Terms, promise: Promise) -> Entries:
    published = " Also your share, counts and flags." if terms.publish == "all" else ""
    providers = promise.providers_learn + published
    return [("Coordinator", promise.coordinator_learns), ("Providers", providers)]


def consent_text(invitation: Invitation, has_provider_key: bool, width: int) -> str:
    """The consent screen, wrapped to `width` columns."""
    promise = promise_of(invitation.terms, has_provider_key)
    sections = {
        "In short": [("-", what_leaves_each_site(invitation.terms)[0])],
        "Terms": terms_entries(invitation, _MOST_NAMES),
        "What this study guarantees": [("-", text) for text in promise.guarantee],
        "What leaves this machine": what_leaves(invitation.terms),
        "Who learns what": who_learns(invitation.terms, promise),
        "Limits": [("-", text) for text in promise.limits],
    }
    lines = []
    for title, entries in sections.items():
        lines.append(title)
        indent = max(len(label) for label, _ in entries) + 4
        for label, text in entries:
            first = f"  {label}".ljust(indent)
            lines += textwrap.wrap(
                printable(text), width, initial_indent=first, subsequent_indent=" " * indent
            )
        lines.append("")
    return "\n".join(lines)
