"""What leaves a provider, in words. It follows the mode's declaration, item by item."""

from fedvol.render.disclosure import private, trusted
from fedvol.render.disclosure.promises import Promise
from fedvol_core.errors import InputError
from fedvol_core.modes import mode_of
from fedvol_core.protocol.declaration import Message
from fedvol_core.terms import Terms
from fedvol_core.trusted.mode import TrustedMode

_PROMISES = {"private": private.promise, "trusted": trusted.promise}
_IN_EVERY_MODE = {"identity": "Your name in the study, and public keys.", "binding": ""}
_FURTHER = {
    "keyed": "Each site also sends a code for each group of similar rows, with their count.",
    "salted": "Each site also sends a sealed fingerprint of its table, to check a later delivery "
    "by. It tells nothing until the site chooses to unseal it.",
}


def promise_of(terms: Terms, has_provider_key: bool = False) -> Promise:
    """What the terms' mode guarantees, who learns what, and the limits of that."""
    mode = mode_of(terms)
    if mode.obstacle:
        raise InputError(mode.obstacle)
    return _PROMISES[mode.name](terms, has_provider_key)


def what_leaves_each_site(terms: Terms) -> list[str]:
    """Short paragraphs for a reader who knows no statistics. The first can stand alone."""
    if terms.protects_nobody:
        return ["This is a simulation on one machine, which values the rows as they are."]
    mode, unit = mode_of(terms), terms.unit
    reveals = {item.reveals for message in mode.messages.values() for item in message.items}
    if mode.adds_noise and reveals <= {"nothing", "noisy", "salted"}:
        paragraphs = [
            "The table stays at each site. Totals over it leave, with random noise added at the "
            f"site, which limits what anyone can learn about any one {unit}. This is differential "
            f"privacy, with epsilon {terms.epsilon:g}. It holds whatever the operator does, but "
            "does not cover whether a site joins, refuses or stops.",
            private.strength(terms),
            "The operator does learn about each site as a whole: roughly how many rows it has, "
            "its averages, how its columns go together, and how much it shares with other sites.",
        ]
    else:
        paragraphs = [
            "The table stays at each site, but exact totals over it leave, with no noise. An "
            "operator who tries can work out some rows from them, so each site must trust the "
            "operator.",
            "Nothing guarantees privacy. If the rows are about people, treat what is sent as "
            "personal data, and have an agreement that covers it.",
        ]
    paragraphs += [text for kind, text in _FURTHER.items() if kind in reveals]
    if mode.matches_cells and not mode.adds_noise:
        paragraphs.append("The operator learns how much any two sites have in common.")
    if not terms.person:
        paragraphs.append(
            "The terms name no person column, so someone with several rows is protected less."
        )
    return paragraphs


def what_leaves(terms: Terms) -> dict[str, str]:
    """A few sentences for each message, in the order in which they are sent."""
    said = _IN_EVERY_MODE | promise_of(terms).items
    return {
        kind.capitalize(): " ".join(filter(None, (said[i.code].strip() for i in message.items)))
        for kind, message in mode_of(terms).messages.items()
    }


def amounts(terms: Terms, cells: int) -> dict[str, str]:
    """How much each message says of a table that occupies about so many cells."""
    messages = mode_of(terms).messages.items()
    return {kind.capitalize(): _amount(message, terms, cells) for kind, message in messages}


def _amount(message: Message, terms: Terms, cells: int) -> str:
    items, phrases = [item for item in message.items if item.numbers], []
    for per in dict.fromkeys(item.per for item in items):
        phrase = f"{sum(item.numbers for item in items if item.per == per):,} numbers"
        if any(item.reveals == "noisy" for item in items):
            phrase = f"up to {phrase}"
        elif per == "cell":
            phrase += f" for each of about {cells:,} cells"
        elif per == "block":
            most = min(max(1, cells // terms.min_group), TrustedMode(terms).most_blocks)
            phrase += f" for each of 1 to {most:,} blocks" if most > 1 else ""
        phrases.append(phrase)
    return ", and ".join(phrases) or "nothing of the table"
