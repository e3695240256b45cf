"""What a provider agrees to, in words: for the consent screen and the privacy officer's page."""

import textwrap

from fedvol.render.disclosure.leaving import promise_of, what_leaves, what_leaves_each_site
from fedvol.render.terms import arrangements, measure
from fedvol_client.session.invitation import Invitation
from fedvol_core.errors import listed, printable, quoted
from fedvol_core.utilities import utility_of

Section = list[str] | dict[str, str]  # paragraphs, or texts by their labels

_MOST_NAMES = 30  # of providers or columns, on a screen
_ERASURE = (
    "You cannot check that your submissions are erased. The result and the pooled figures stay, as "
    "do receipts and backups that the operator has made."
)


def sections(invitation: Invitation, has_provider_key: bool, most: int) -> dict[str, Section]:
    """All that bears on consent, by title. Lists of names stop after `most`."""
    terms = invitation.terms
    promise = promise_of(terms, has_provider_key)
    published = " Also your share, counts and flags." if terms.publish == "all" else ""
    return {
        "In short": what_leaves_each_site(terms)[:1],
        "Terms": _terms(invitation, most),
        "What this study guarantees": promise.guarantee,
        "What leaves this machine": what_leaves(terms),
        "Who learns what": {
            "Coordinator": promise.coordinator_learns,
            "Providers": promise.providers_learn + published,
        },
        "Limits": [*promise.limits, _ERASURE],
    }


def _terms(invitation: Invitation, most: int) -> dict[str, str]:
    terms, utility = invitation.terms, utility_of(invitation.terms)
    who = "The terms say who runs it, which fedvol cannot check."
    if not terms.operator:
        who = "The terms do not say who runs it. Ask before you agree."
    judging = ", the judge, which gets no share" * (utility.judge == invitation.provider)
    said = {
        "Study": quoted(terms.name),
        "Recipient": f"The coordinator, a server at {invitation.coordinator.address}. {who}",
        "Purpose": "The terms state none.",
        **arrangements(terms),
        "You are": quoted(invitation.provider) + judging,
        "Providers": listed(terms.providers, most),
        "Columns": listed([column.name for column in terms.columns], most),
        "Share": measure(terms),
    }
    if utility.fits:
        said["Target"] = quoted(terms.target_name)
    if terms.person:
        said["Person"] = f"{quoted(terms.person)}, which is not sent. One row stands for each."
    if models := sorted({column.model for column in terms.read_columns if column.model}):
        said["Text"] = f"embedded on this machine by {listed(models)}, from the Hugging Face hub"
    return said


def consent_text(invitation: Invitation, has_provider_key: bool, width: int) -> str:
    """The consent screen, wrapped to `width` columns."""
    lines = []
    for title, section in sections(invitation, has_provider_key, _MOST_NAMES).items():
        entries = [*section.items()] if isinstance(section, dict) else [("-", t) for t in section]
        indent = max(len(label) for label, _ in entries) + 4
        lines.append(title)
        for label, text in entries:
            first = f"  {label}".ljust(indent)
            lines += textwrap.wrap(
                printable(text), width, initial_indent=first, subsequent_indent=" " * indent
            )
        lines.append("")
    return "\n".join(lines)
