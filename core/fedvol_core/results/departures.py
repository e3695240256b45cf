"""Who a study went on without, why, and what remains of their rows in the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fedvol_core.errors import InputError
from fedvol_core.games import Pool
from fedvol_core.notes import Note
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.scale import study_scale

# By the operator; of its own will; under `enrol_by`.
DepartureCause = Literal["removed", "left", "late"]

# A scale is far off if a deviation is wrong by this factor, or a mean by this many deviations.
# docs/evaluation/integrity.md gives how far shares move on either side of these.
FAR_FACTOR, FAR_DEVIATIONS = 1.25, 0.1


@dataclass(frozen=True)
class Departure:
    """Why a provider is no longer in a study."""

    cause: DepartureCause
    reason: str = ""  # the operator's words


def obstacle_to_going_on(terms: Terms, staying: Sequence[str]) -> str:
    """Why a study cannot go on with only these providers; empty if it can."""
    if len(staying) < 2:
        return "A study needs two providers."
    try:
        utility_of(terms).check_members(staying)
    except InputError as error:
        return str(error)
    return ""


def departure_notes(
    pool: Pool, roster: Sequence[str], departures: Mapping[str, Departure]
) -> list[Note]:
    """Warnings for everyone's result. `roster` names those whose moments made the scale."""
    present = set(pool.names)
    notes = []
    if gone := [name for name in pool.terms.providers if name not in present]:
        groups: dict[Departure, list[str]] = {}
        for name in filter(departures.__contains__, gone):
            groups.setdefault(departures[name], []).append(name)
        why = [{"providers": names, **vars(departure)} for departure, names in groups.items()]
        notes.append(Note("providers-removed", {"providers": gone, "why": why}))
    if in_scale := [name for name in roster if name not in present]:
        # Every provider reads this, and figures would give away the moments of those who went.
        facts = {"providers": in_scale, "columns": distorted_columns(pool)}
        notes.append(Note("scale-includes-removed", facts))
    return notes


def distorted_columns(pool: Pool) -> list[str]:
    """The columns whose scale is far from the one that the remaining providers would have."""
    used, own = pool.scale, study_scale([profile.moments for profile in pool.profiles], pool.terms)
    far = (
        (used.deviation > FAR_FACTOR * own.deviation)
        | (own.deviation > FAR_FACTOR * used.deviation)
        | (np.abs(used.mean - own.mean) > FAR_DEVIATIONS * own.deviation) & (used.deviation > 0)
    )
    return list(dict.fromkeys(pool.terms.feature_columns[at].name for at in np.flatnonzero(far)))
