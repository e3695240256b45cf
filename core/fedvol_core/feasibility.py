"""Whether a study with these terms can be run at all."""

from fedvol_core import limits
from fedvol_core.errors import InputError
from fedvol_core.games import check_feasible
from fedvol_core.modes import mode_of
from fedvol_core.terms import Terms
from fedvol_core.terms.columns import Column, owners_of
from fedvol_core.utilities import utility_of


def check_study(terms: Terms) -> None:
    """Raise InputError for terms that parse, but under which no study could finish."""
    if terms.is_from_earlier_release:
        raise InputError("An earlier release wrote these terms. Upgrade the operator's fedvol.")
    providers, width = len(terms.providers), utility_of(terms).width
    if providers < 2:
        raise InputError(
            f"A study needs at least two providers, not {providers}. Give a table for each, or "
            'name them in the terms: providers = ["a", "b"].'
        )
    utility_of(terms).check_members(terms.providers)
    if 2 * 8 * width**2 * providers > limits.MAX_GRAM_BYTES:
        raise InputError(
            f"The Gram matrices of {providers:,} providers with {width:,} features "
            f"would pass the limit of {limits.MAX_GRAM_BYTES >> 30} GiB. Use fewer of either."
        )
    # Not in parse_terms, which must still open a stored study whose aliases clash.
    owners_of([*terms.read_columns, *([Column(terms.person)] if terms.person else [])])
    check_feasible(terms)
    mode_of(terms).check_terms()
