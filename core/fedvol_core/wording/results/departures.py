"""Providers that a study went on without."""

from collections.abc import Mapping, Sequence
from typing import Any

from fedvol_core.errors import listed
from fedvol_core.wording.table import says

_MOST_NAMED = 50


@says("providers-removed")
def _providers_removed(providers: list[str], why: Sequence[Mapping[str, Any]] = ()) -> str:
    opening = f"The study went on without {listed(providers)}."
    return " ".join([opening, *(_why(**group) for group in why)])


def _why(providers: list[str], cause: str, reason: str) -> str:
    names = listed(providers, _MOST_NAMED)
    if cause == "late":
        return f"{names} had not enrolled in time."
    if cause == "left":
        return f"{names} chose to leave."
    if not reason:
        return f"The operator removed {names}, and gave no reason."
    return f"The operator removed {names}, and gave this reason: “{reason}”"


@says("scale-includes-removed")
def _scale_includes_removed(providers: list[str], columns: list[str]) -> str:
    effect = (
        f"Those move the scale of {listed(columns)} by enough to change the shares. If money rides "
        "on them, consider a new study."
        if columns
        else "A new study of the others may give different shares."
    )
    return (
        "The averages and spreads by which the columns are scaled were already made when "
        f"{listed(providers)} went, so they still include those rows. {effect}"
    )
