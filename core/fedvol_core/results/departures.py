"""Who a study went on without, why, and what remains of their rows in the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fedvol_core.errors import FedvolError, InputError, listed
from fedvol_core.notes import Note
from fedvol_core.protocol import wire
from fedvol_core.terms import Terms, terms_from_json
from fedvol_core.trusted import codec
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.scale import pooled_scale
from fedvol_protos import documents_pb2 as pb

Cause = Literal["removed", "left", "late"]  # by the operator; of its own will; under `enrol_by`

# A scale is far off if a deviation is wrong by this factor, or a mean by this many deviations.
# docs/evaluation/removal.md gives how far shares move on either side of these.
FAR_FACTOR, FAR_DEVIATIONS = 1.25, 0.1


@dataclass(frozen=True)
class Departure:
    """Why a provider is no longer in a study."""

    cause: Cause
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
    ledger: Ledger, roster: Sequence[str], departures: Mapping[str, Departure]
) -> list[Note]:
    """Warnings for everyone's result. `roster` names those whose moments made the scale."""
    present = {account.name for account in ledger.accounts}
    notes = []
    if gone := [name for name in ledger.terms.providers if name not in present]:
        groups: dict[Departure, list[str]] = {}
        for name in filter(departures.__contains__, gone):
            groups.setdefault(departures[name], []).append(name)
        why = [{"providers": names, **vars(departure)} for departure, names in groups.items()]
        notes.append(Note("providers-removed", {"providers": gone, "why": why}))
    if in_scale := [name for name in roster if name not in present]:
        notes.append(Note("scale-includes-removed", {"providers": in_scale}))
        # Every provider reads this, and figures would give away the moments of those who went.
        if columns := distorted_columns(ledger):
            notes.append(Note("scale-distorted", {"columns": columns}))
    return notes


def distorted_columns(ledger: Ledger) -> list[str]:
    """The columns whose scale is far from the one that the remaining providers would have."""
    used, own = ledger.scale, pooled_scale([account.moments for account in ledger.accounts])
    far = (
        (used.deviation > FAR_FACTOR * own.deviation)
        | (own.deviation > FAR_FACTOR * used.deviation)
        | (np.abs(used.mean - own.mean) > FAR_DEVIATIONS * own.deviation) & (used.deviation > 0)
    )
    owners = [column.name for column in ledger.terms.read_columns for _ in column.features]
    return list(dict.fromkeys(owners[index] for index in np.flatnonzero(far)))


def leavers(evidence: pb.Evidence) -> list[str]:
    """Those whose submissions were struck from the operator's evidence when they left."""
    if not evidence.layout and len(evidence.submissions) < 2:  # a provider's own copy
        return []
    held = {one.provider for one in evidence.submissions}
    return [name for name in _valued(evidence) if name not in held]


def without_leavers(evidence: pb.Evidence) -> pb.Evidence:
    """Evidence from which `ledger_from` makes the ledger of those who remain.

    Its layout is no longer the one that the verdict signs.
    """
    gone, staying = leavers(evidence), [one.provider for one in evidence.submissions]
    if obstacle := obstacle_to_going_on(terms_from_json(evidence.terms_json), staying):
        raise FedvolError(
            f"{listed(gone)} left after the result, and the others cannot be valued alone. "
            f"{obstacle} Use a receipt that you saved before then."
        )
    rest = pb.Evidence()
    rest.CopyFrom(evidence)
    if evidence.layout:
        layout, valued = codec.read_layout(evidence.layout), _valued(evidence)
        for name in reversed(gone):
            layout = layout.without(valued.index(name))
        rest.layout = codec.write_layout(layout)
    return rest


def _valued(evidence: pb.Evidence) -> list[str]:
    return [basis.provider for basis in wire.parse(pb.Verdict, evidence.verdict.payload).basis]
