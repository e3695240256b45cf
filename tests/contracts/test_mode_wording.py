"""A provider is told of everything that its mode declares."""

from fedvol.render.disclosure.leaving import amounts, promise_of, what_leaves
from fedvol_core.modes import mode_of
from tests.contracts.test_modes import every_mode, world  # noqa: F401


@every_mode
def test_every_item_that_speaks_of_the_table_is_on_the_consent_screen(world, settings):  # noqa: F811
    terms = world.study(**settings).terms
    messages = mode_of(terms).messages.values()
    said = promise_of(terms).items
    shown = zip(messages, what_leaves(terms).values(), amounts(terms, 100).values(), strict=True)
    for message, text, amount in shown:
        for item in message.items:
            if item.reveals != "nothing":
                assert said[item.code].strip()
                assert said[item.code].strip() in text
                assert "numbers" in amount
