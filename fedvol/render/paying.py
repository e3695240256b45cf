"""What providers are paid and why, in words that need no statistics."""

from collections.abc import Callable
from decimal import Decimal

from fedvol.render.figures import percent
from fedvol_core.results.result import Amount, Outcome, Parts, ProviderResult
from fedvol_core.results.split import is_held_to_its_share, starts_from_size
from fedvol_core.terms import Terms
from fedvol_core.wording.money import money

NOTABLE = 0.03  # of a provider's part of the rows: a smaller difference needs no reason


def pays(terms: Terms) -> bool:
    """Whether the terms speak of payment. Otherwise readers are shown the shares alone."""
    return bool(terms.budget or terms.equal_part or terms.rows_part)


def payment_rule(terms: Terms) -> str:
    """How the terms split their budget."""
    by_value = (
        "starts as pay by size, and moves towards the shares as far as they are reliable"
        if starts_from_size(terms)
        else "goes in proportion to the shares, a negative one counting as 0"
    )
    parts = {
        "is split equally": terms.equal_part,
        "goes in proportion to size": terms.rows_part,
        by_value: terms.value_part,
    }
    ways = "; ".join(f"{percent(part, 0)} {how}" for how, part in parts.items() if part)
    return f"{money(terms.budget, terms.currency)}, of which {ways}."


def basis_sentence(result: Outcome) -> str:
    """How much of the money rests on measured differences, and what decides the rest."""
    if not pays(result._terms):
        return ""
    terms, measured = result._terms, percent(result.measured_part, 0)
    fixed = {"split equally": terms.equal_part, "paid by size": terms.rows_part}
    first = " and ".join(f"{percent(part, 0)} is {how}" for how, part in fixed.items() if part)
    first, rest = (f"Of the money, {first}. ", "The rest") if first else ("", "The money")
    if not terms.value_part:
        return f"{first}None rests on measured differences."
    if not starts_from_size(terms):
        return f"{first}{rest} follows the shares, so {measured} rests on measured differences."
    if not result.measured_part:
        return (
            f"{first}{rest} goes by size alone, since the measurements are too uncertain to tell "
            "the providers apart. None rests on measured differences."
        )
    return (
        f"{first}{rest} starts from what size alone would earn, and follows the shares as far as "
        f"the evidence goes: {measured} of the money rests on measured differences."
    )


def conclusion(result: Outcome, entry: ProviderResult) -> list[str]:
    """What one provider gets, of which parts, and the main reason. It uses no other's entry."""
    terms = result._terms
    if not pays(terms):
        error = f", give or take {percent(entry.error)}" if entry.error else ""
        gap = entry.share - entry.rows / result.rows
        return [
            f"{entry.name} has a share of {percent(entry.share)}{error}.",
            _against_rows(result, entry, "its share is", {_value_cause(result, gap): gap}),
        ]
    if entry.payout_parts:
        amount = f"{money(entry.payout, terms.currency)} of {money(terms.budget, terms.currency)}"
        error = f"{Decimal(f'{entry.payout_error:.2g}'):,f}" if entry.payout_error else ""
        parts = _parts(entry.payout_parts, lambda part: f"{abs(part):,}")
    else:
        amount = f"{percent(entry.paid_share)} of the money"
        error = percent(entry.paid_error) if entry.paid_error else ""
        parts = _parts(entry.paid_parts, lambda part: percent(abs(part)))
    sentences = [
        f"{entry.name} gets {amount}.",
        parts,
        _against_rows(result, entry, "it gets", _causes(result, entry)),
    ]
    if terms.value_part and starts_from_size(terms) and is_held_to_its_share(entry.flags):
        sentences.append(
            "Its target is flagged, so it gets at most its share of the money that follows value."
        )
    if error:
        sentences.append(f"By chance it could have got about {error} more or less.")
    return sentences


def _parts(parts: Parts[Amount], figure: Callable[[Amount], str]) -> str:
    """A sentence on those that are not 0."""
    for_value = "for the measured value of its data"
    said = [f"a base of {figure(parts.base)}"] if parts.base else []
    if parts.size:
        said.append(f"{figure(parts.size)} for its size")
    if not said:
        return f"All of it is {for_value}."
    if not parts.value:
        return f"That is {', plus '.join(said)}. Measured value adds nothing and takes nothing off."
    way = "less" if parts.value < 0 else "plus"
    return f"That is {', plus '.join(said)}, {way} {figure(parts.value)} {for_value}."


def _against_rows(
    result: Outcome, entry: ProviderResult, subject: str, causes: dict[str, float]
) -> str:
    """`causes` gives how much each adds to the provider's part of the rows."""
    of_rows, gap = entry.rows / result.rows, sum(causes.values())
    about = "about " * result._mode.adds_noise
    unit = "people" if result._terms.person else "rows"
    start = f"It holds {about}{percent(of_rows)} of the {unit}, and {subject}"
    if abs(gap) <= NOTABLE * of_rows:
        return f"{start} about that part."
    main = max(causes, key=lambda cause: causes[cause] * gap)
    way = "more" if gap > 0 else "less"
    return f"{start} {way} than that ({percent(of_rows + gap)}), mainly because {main}."


def _causes(result: Outcome, entry: ProviderResult) -> dict[str, float]:
    terms, parts = result._terms, entry.paid_parts
    of_rows, of_size = entry.rows / result.rows, entry.size / result.size
    sized = terms.rows_part + terms.value_part * starts_from_size(terms)
    copies, curve = sized * (of_size - of_rows), parts.size - sized * of_size
    value = parts.value - (1 - terms.equal_part - sized) * of_rows
    if copies < 0:
        of_copies = f"only {entry.size:,} of its rows count, and the rest are taken for copies"
    else:
        of_copies = "some of the others' rows are taken for copies, which do not count"
    return {
        "the base is the same for large and small providers": (
            parts.base - terms.equal_part * of_rows
        ),
        of_copies: copies,
        "further rows teach a model less and less, so a small table earns more for each row": curve,
        _value_cause(result, value): value,
    }


def _value_cause(result: Outcome, effect: float) -> str:
    way = "more" if effect > 0 else "less"
    if not result._utility.fits:
        return f"its rows add {way} variety than the average row does"
    if pays(result._terms) and starts_from_size(result._terms):
        return f"its data helps the predictions {way} than a typical table of its size would"
    return f"its rows help the predictions {way} than the average row does"
