"""Put a valuation, the flags and the payouts together into a result."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games import Valuation
from fedvol_core.notes import Note
from fedvol_core.results.departures import Departure, departure_notes
from fedvol_core.results.noise import noise_warnings, privacy_entry
from fedvol_core.results.payout import payouts
from fedvol_core.results.result import Flag, Outcome, ProviderResult
from fedvol_core.trusted.flags import (
    flag_providers,
    judge_warnings,
    payment_warnings,
    splitting_note,
)
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import utility_of
from fedvol_core.wording import words


def conclude(
    ledger: Ledger,
    valuation: Valuation,
    roster: Sequence[str],
    twins: Sequence[int],
    departures: Mapping[str, Departure] | None = None,
    noise_errors: Floats | None = None,
) -> Outcome:
    """The result. `roster` names those whose moments made the scale; `twins` is the plan's."""
    terms, count = ledger.terms, len(ledger.accounts)
    shares = valuation.shares.tolist()
    amounts = payouts(terms.budget, shares) if terms.budget else [None] * count
    shared = ledger.overlap.shared_cells(count)
    privacy = terms.epsilon
    noise_errors = np.zeros(count) if noise_errors is None else noise_errors
    if privacy:
        # The flags' thresholds were set on exact figures. Only a share below 0 beyond doubt stands.
        below = valuation.shares < -noise_errors
        flags = [[*own] if sure else [] for own, sure in zip(valuation.flags, below, strict=True)]
    else:
        found = flag_providers(ledger, valuation.shares)
        flags = [[*own, *more] for own, more in zip(valuation.flags, found, strict=True)]
    for twin in set(twins):
        flags[twin].append(Note("near-identical-table"))
    scores, judge = _scores(ledger, valuation), utility_of(terms).judge
    providers = tuple(
        ProviderResult(
            name=account.name,
            share=shares[i],
            shares_by_utility={
                name: float(s[i]) for name, s in valuation.shares_by_utility.items()
            },
            sampling_error=float(valuation.sampling_error[i]),
            merge_error=float(valuation.merge_error[i]),
            noise_error=float(noise_errors[i]),
            log_robust_volume=_finite(valuation.log_robust_volumes[i]),
            rows=account.rows,
            cells=account.cells,
            shared_cells=int(shared[i]),
            payout=amounts[i],
            flags=tuple(map(Flag.of, flags[i])),
            **scores[i],
        )
        for i, account in enumerate(ledger.accounts)
        if account.name != judge
    )

    present = {account.name for account in ledger.accounts}
    removed = [name for name in terms.providers if name not in present]
    warnings = [*valuation.warnings, *payment_warnings(terms)]
    if judge:
        warnings += judge_warnings(flags[[one.name for one in ledger.accounts].index(judge)])
    if not privacy and splitting_note(ledger):
        # Every provider reads the warnings, so the names and counts are left to `fedvol verify`.
        warnings.append(Note("small-providers-gain"))
    warnings += departure_notes(ledger, roster, departures or {})
    if privacy:
        warnings += noise_warnings(privacy, providers)
    elif not terms.match_cells:
        warnings.append(Note("cells-not-matched"))
    return Outcome(
        study=terms.name,
        terms=terms.to_stored(),
        dimension=valuation.dimension,
        method=valuation.method,
        evaluations=valuation.evaluations,
        approximate=valuation.approximate,
        log_robust_volume=_finite(valuation.log_robust_volume),
        rows=sum(entry.rows for entry in providers),
        removed=tuple(removed),
        warnings=tuple(map(words, warnings)),
        notes=tuple(warnings),
        privacy=privacy_entry(terms),
        score=valuation.scoring.score if valuation.scoring else None,
        providers=providers,
    )


def _scores(ledger: Ledger, valuation: Valuation) -> list[dict[str, Any]]:
    """For each account, the fields that only a judged utility has."""
    names = [account.name for account in ledger.accounts]
    if not (scoring := valuation.scoring):
        return [{} for _ in names]
    return [
        {
            "data_error": float(scoring.data_error[i]),
            "score_alone": float(scoring.alone[i]),
            "score_added": float(scoring.added[i]),
            "helps": None
            if scoring.pots is None
            else {name: float(scoring.pots[j, i]) for j, name in enumerate(names) if j != i},
        }
        for i in range(len(names))
    ]


def _finite(logarithm: float) -> float | None:
    return float(logarithm) if math.isfinite(logarithm) else None
