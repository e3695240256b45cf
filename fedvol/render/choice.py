"""A buyer's choice as text. The console shows the same sentences."""

from collections.abc import Callable

import click

from fedvol.analysis.buying.choice import Basket, Choice, Seller
from fedvol.render.terminal import print_table, say
from fedvol_core.errors import listed
from fedvol_core.wording.money import with_currency
from fedvol_core.wording.utilities import TITLES


def print_choice(choice: Choice, as_json: bool) -> None:
    """The choice on standard output, and its warnings on standard error."""
    if as_json:
        click.echo(choice.to_json())
    else:
        _print_sellers(choice)
        if choice.recommended:
            say(
                f"\nRecommended: {', '.join(choice.recommended.names) or 'buy nothing'}",
                style="bold",
            )
            say(f"{grounds(choice)}\n")
            _print_sets(choice)
    for warning in choice.warnings:
        say(f"Warning: {warning}", stderr=True, style="yellow")


def grounds(choice: Choice) -> str:
    """Why that set is recommended, and how far the search went."""
    buy, best = choice.recommended, choice.best
    assert buy and best
    if not best.names and choice.evaluations == 1 and best.cost is not None:
        return "Every seller costs more than the sum."
    if not best.names:
        why = f"No {'such' if best.cost is None else 'affordable'} set adds any value."
    elif choice.point_worth is not None and buy.cost is not None:
        why = "Of all choices, this gains you most after its cost."
    elif not buy.names:
        why = "What the best set adds could be chance."
    elif buy.names != best.names:
        why = "It is the cheapest set that cannot be told from the best."
    else:
        why = "It is worth most."
    if choice.method == "greedy":
        return f"{why} There are too many sets to value them all, so a better one may exist."
    return f"{why} Every possible set was valued."


def shown_sets(choice: Choice) -> list[Basket]:
    """The recommended set, and then the others from the best down."""
    every = filter(None, (choice.recommended, choice.best, *choice.runners_up))
    return [*{one.names: one for one in every}.values()]


def _value(value: float, error: float | None = None) -> str:
    # Small coalitions in many dimensions have volumes that four decimals would show as 0.
    text = f"{value:.4f}" if value == 0 or abs(value) >= 5e-4 else f"{value:.1e}"
    return f"{value:z.3f} ± {error:.3f}" if error else text


def _print_sellers(choice: Choice) -> None:
    unit = "where all providers are worth 1"
    if choice.score is not None:
        unit = f"{unit} (an R² of {choice.score:.3f})" if choice.score else "as it is"
    say(f"{choice.study}: {TITLES[choice.utility]}, {unit}", style="bold")
    if choice.own:
        say(f"You own {listed(choice.own)}, worth {_value(choice.own_value)}.")
    say("")
    columns: dict[str, Callable[[Seller], str]] = {
        "seller": lambda s: s.name,
        "adds" if choice.own else "worth alone": lambda s: _value(s.adds),
    }
    if choice.sellers[0].price is not None:
        columns[with_currency("price", choice.currency)] = lambda s: f"{s.price:,}"
    if choice.point_worth is not None:
        columns[with_currency("most to pay", choice.currency)] = lambda s: f"{s.most_to_pay:,}"
        if choice.sellers[0].most_to_pay_error is not None:
            columns["±"] = lambda s: f"{s.most_to_pay_error:,}"
    elif choice.best and choice.best.names:
        columns["adds to the best set"] = lambda s: (
            "" if s.adds_to_best is None else _value(s.adds_to_best)
        )
    print_table([*columns], ([cell(s) for cell in columns.values()] for s in choice.sellers))
    if choice.point_worth is not None:
        say(f"\n{most_to_pay_note(choice)}")


def most_to_pay_note(choice: Choice) -> str:
    if choice.sellers[0].price is not None:
        return "Above the most to pay for a seller, you do better with the others at their prices."
    return "The most to pay holds for one seller only. Give prices to allow for the others."


def _print_sets(choice: Choice) -> None:
    columns: dict[str, Callable[[Basket], str]] = {
        "set": lambda one: ", ".join(one.names) or "(nothing)",
        "worth with yours" if choice.own else "worth": lambda one: _value(one.value, one.error),
        "behind the best": lambda one: _value(one.gap, one.gap_error) if one.gap else "",
    }
    if choice.sellers[0].price is not None:
        columns[with_currency("cost", choice.currency)] = lambda one: f"{one.cost:,}"
    print_table(
        [*columns], ([cell(one) for cell in columns.values()] for one in shown_sets(choice))
    )
