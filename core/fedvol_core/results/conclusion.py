"""Put a valuation, the flags and the payouts together into a result."""

import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from fedvol_core.games import Pool, Valuation
from fedvol_core.results.departures import Departure, departure_notes
from fedvol_core.results.payout import in_money, part_of, payouts
from fedvol_core.results.result import Flag, Outcome, Parts, ProviderResult, privacy_entry
from fedvol_core.results.split import Split, split_of
from fedvol_core.wording import words


def conclude(
    pool: Pool,
    valuation: Valuation,
    roster: Sequence[str],
    departures: Mapping[str, Departure] | None = None,
) -> Outcome:
    """The result. `roster` names those whose moments made the scale."""
    terms, names, shares = pool.terms, pool.names, valuation.shares.tolist()
    split, errors = split_of(pool, valuation), valuation.error
    shared, (of_mode, flags) = pool.shared_cells(), pool.notes(valuation)
    providers = tuple(
        ProviderResult(
            name=names[i],
            share=shares[i],
            shares_by_utility={
                name: float(s[i]) for name, s in valuation.shares_by_utility.items()
            },
            sampling_error=float(valuation.sampling_error[i]),
            merge_error=float(valuation.approximation_error[i]),
            noise_error=float(valuation.noise_error[i]),
            log_robust_volume=_finite(valuation.log_robust_volumes[i]),
            rows=pool.profiles[i].rows,
            cells=pool.profiles[i].cells,
            shared_cells=int(shared[i]),
            error=float(errors[i]),
            flags=tuple(map(Flag.of, flags[i])),
            **pay,
            **_scores(valuation, names, i),
        )
        for i, pay in zip(pool.paid.tolist(), _pay(split, terms.budget), strict=True)
    )
    warnings = [
        *valuation.warnings,
        *departure_notes(pool, roster, departures or {}),
        *of_mode,
    ]
    present = set(names)
    return Outcome(
        study=terms.name,
        terms=terms.to_stored(),
        dimension=valuation.dimension,
        method=valuation.method,
        evaluations=valuation.evaluations,
        approximate=valuation.approximate,
        log_robust_volume=_finite(valuation.log_robust_volume),
        rows=sum(entry.rows for entry in providers),
        removed=tuple(name for name in terms.providers if name not in present),
        warnings=tuple(map(words, warnings)),
        notes=tuple(warnings),
        privacy=privacy_entry(terms),
        score=valuation.scoring.score if valuation.scoring else None,
        score_error=valuation.scoring.score_error if valuation.scoring else 0.0,
        size=sum(entry.size for entry in providers),
        measured_part=split.measured_part,
        providers=providers,
    )


def _pay(split: Split, budget: Decimal | None) -> Iterator[dict[str, Any]]:
    """Each paid provider's fields on what it is paid."""
    paid = split.paid.tolist()
    amounts = payouts(budget, paid) if budget else [None] * len(paid)
    for i, amount in enumerate(amounts):
        parts = Parts(float(split.base[i]), float(split.by_size[i]), float(split.by_value[i]))
        yield {
            "size": int(split.sizes[i]),
            "paid_share": paid[i],
            "paid_error": float(split.error[i]),
            "paid_parts": parts,
            "payout": amount,
            "payout_error": part_of(budget, split.error[i]) if budget else None,
            "payout_parts": in_money(parts, amount, budget)
            if budget and amount is not None
            else None,
        }


def _scores(valuation: Valuation, names: Sequence[str], i: int) -> dict[str, Any]:
    """The fields of provider i that only a judged utility has."""
    if not (scoring := valuation.scoring):
        return {}
    return {
        "data_error": float(scoring.data_error[i]),
        "score_alone": float(scoring.alone[i]),
        "score_added": float(scoring.added[i]),
        "helps": None
        if scoring.pots is None
        else {name: float(scoring.pots[j, i]) for j, name in enumerate(names) if j != i},
    }


def _finite(logarithm: float) -> float | None:
    return float(logarithm) if math.isfinite(logarithm) else None
