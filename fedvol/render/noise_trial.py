"""What noise would do to the payouts, as text."""

from collections.abc import Sequence

import click
import msgspec

from fedvol.analysis.noise_trial import NoiseEffect
from fedvol.render.terminal import print_table, say
from fedvol_core.terms import Terms
from fedvol_core.wording.money import with_currency

HOW_TO_TRY = (
    "To see how far noise would move each site's part, at no cost in privacy, run fedvol simulate "
    "FILE --sizes N,N with the sites' numbers of rows, and with --study TERMS or --invite INVITE."
)


def print_noise_effects(effects: Sequence[NoiseEffect], terms: Terms, as_json: bool) -> None:
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(effects)).decode())
        return
    say(
        f"A private study at epsilon = {terms.epsilon:g}, if all rows were like the sample's\n",
        style="bold",
    )
    if terms.budget:
        paid = with_currency("payout", terms.currency)
        figures = [(f"{one.payout:,}", f"{one.payout_move:,}") for one in effects]
    else:
        paid = "paid share"
        figures = [(f"{one.paid_share:.4f}", f"{one.paid_move:.4f}") for one in effects]
    print_table(
        ["provider", "rows", paid, "noise moves it by"],
        ([one.name, f"{one.rows:,}", *pair] for one, pair in zip(effects, figures, strict=True)),
    )
    say(
        "\nThe pay is the mean of 20 trials, and in 19 noise moved it no further than shown. "
        "Sites whose rows differ from one another can be moved further, since noise hides that."
    )
