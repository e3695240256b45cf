"""A forecast of the noise error, in words."""

from collections.abc import Sequence

from fedvol.analysis.forecast import Forecast

HEADINGS = ("epsilon", "noise error", "of an equal share", "fit to pay by")
_CAVEAT = "Tables that differ in size or content can make it over ten times as much."


def introduction(forecasts: Sequence[Forecast]) -> str:
    return (
        f"If all {forecasts[0].providers:,} providers had tables like this one, noise would move "
        f"each share by up to this much, 19 times in 20. {_CAVEAT} "
        "A smaller epsilon protects more. This forecast spends none."
    )


def sentence(forecasts: Sequence[Forecast], agreed: float | None) -> str:
    """The forecast for the terms' own epsilon."""
    for one in forecasts:
        if one.epsilon == agreed:
            return (
                f"If every provider had a table like this one, expect a noise error of about "
                f"{one.noise_error:.2g} in each share, which is "
                f"{'narrow enough' if one.payable else 'too wide'} to pay by. {_CAVEAT}"
            )
    return "This table is too small for a forecast of the noise error."


def rows(forecasts: Sequence[Forecast], agreed: float | None) -> list[list[str]]:
    """One row under `HEADINGS` for each forecast. `agreed` is the terms' epsilon."""
    return [
        [
            f"{one.epsilon:g}{' (terms)' if one.epsilon == agreed else ''}",
            f"{one.noise_error:.2g}",
            f"{one.noise_error * one.providers:.1%}",
            "if tables are alike" if one.payable else "no",
        ]
        for one in forecasts
    ]
