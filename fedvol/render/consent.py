"""What a provider agrees to, in words: for the consent screen and the privacy officer's page."""

import textwrap

from fedvol.render.leaving import what_leaves
from fedvol_client.session.invitation import Invitation
from fedvol_core.errors import listed, quoted
from fedvol_core.releases import release_of
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of
from fedvol_core.wording.money import money

Entries = list[tuple[str, str]]

NOT_PRIVATE = "This is aggregation, not differential privacy."


def terms_entries(invitation: Invitation, most: int) -> Entries:
    """The terms that bear on consent. Lists of names stop after `most`."""
    terms = invitation.terms
    entries = [
        ("Study", f"{quoted(terms.name)}, coordinated at {invitation.coordinator.address}"),
        ("You are", quoted(invitation.provider)),
        ("Providers", listed(terms.providers, most)),
        ("Columns", listed([column.name for column in terms.columns], most)),
    ]
    if utility_of(terms).fits:
        entries.append(("Target", quoted(terms.target_name)))
    if models := sorted({column.model for column in terms.read_columns if column.model}):
        entries.append(
            ("Text", f"embedded on this machine by {listed(models)}, from the Hugging Face hub")
        )
    merging = f", merge_radius {terms.merge_radius:g}" if terms.merge_radius else ""
    entries.append(
        ("Valuation", f"{terms.value} shares of {terms.utility}; omega {terms.omega:g}{merging}")
    )
    seen = "every provider's entry" if terms.publish == "all" else "only its own entry"
    entries.append(("Result", f"the operator sees all of it; each provider sees {seen}"))
    if terms.budget:
        entries.append(("Budget", money(terms.budget, terms.currency)))
    if terms.deadline:
        entries.append(("Deadline", f"{terms.deadline:%Y-%m-%d %H:%M} UTC"))
    return entries


def who_learns(terms: Terms) -> Entries:
    coordinator = "Your row and cell counts, column means, deviations and correlations; the result."
    if any(column.kind in ("category", "boolean") for column in terms.read_columns):
        coordinator += (
            " For each category and each yes-or-no column: how many rows have it, their mean in "
            "every other column, and about how many have any two, even if that is one."
        )
    providers = "The pooled means and deviations, the total of rows, and their result."
    if release_of(terms).finds_overlap:
        coordinator += " Also how many cells you share with whom, and how many of those are copies."
        providers += (
            " Also which of their own cells others occupy; a flag may name you as holding many."
        )
    if terms.publish == "all":
        providers += " Also your share, counts and flags."
    return [("Coordinator", coordinator), ("Providers", providers)]


def limits(terms: Terms, has_provider_key: bool) -> list[str]:
    sentences = [
        "A matrix can give away an unusual row: one that is extreme in a column, or the only one "
        "to break a pattern, such as two columns that otherwise agree.",
        "Two providers, or two studies, whose tables differ by a few rows expose those rows.",
        "With two providers, the pooled scale gives each the other's means and deviations, and "
        "with more, all but one can work out the last one's together.",
    ]
    if terms.merge_radius:
        sentences.insert(
            1,
            "Rows within merge_radius become one of them, so a rare category whose rows are alike "
            "can give away one of those rows. `fedvol check` looks for this.",
        )
    trust = "The coordinator is trusted to follow the protocol."
    if not release_of(terms).finds_overlap:
        rogue = f"{trust} One that picks its own scale learns more from your counts."
        return [rogue, *sentences, NOT_PRIVATE]
    forging = "" if has_provider_key else ", or forges the roster (--provider-key prevents that),"
    return [
        f"{trust} The rules bound each matrix, not differences between them: one that picks its "
        "own plan or scale can extract rows.",
        f"A coordinator that is or colludes with a provider{forging} can guess cells from tokens, "
        f"and so locate your rows to within {terms.omega:g} deviations.",
        "By claiming a cell, a provider can test whether someone holds a given record.",
        *sentences,
        NOT_PRIVATE,
    ]


def consent_text(invitation: Invitation, has_provider_key: bool, width: int) -> str:
    terms = invitation.terms
    sections = {
        "Terms": terms_entries(invitation, 30),
        "What leaves this machine": what_leaves(terms),
        "Who learns what": who_learns(terms),
        "Limits": [("-", sentence) for sentence in limits(terms, has_provider_key)],
    }
    lines = []
    for title, entries in sections.items():
        lines.append(title)
        indent = max(len(label) for label, _ in entries) + 4
        for label, text in entries:
            first = f"  {label}".ljust(indent)
            lines += textwrap.wrap(
                text, width, initial_indent=first, subsequent_indent=" " * indent
            )
        lines.append("")
    return "\n".join(lines)
