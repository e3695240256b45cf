"""Put a valuation, the flags and the payouts together into a result."""

import math
from collections.abc import Sequence

from fedvol_core.cells.ledger import Ledger
from fedvol_core.errors import listed
from fedvol_core.flags import flag_providers, payment_warnings, splitting_note
from fedvol_core.results.payout import payouts
from fedvol_core.results.result import Flag, Outcome, ProviderResult
from fedvol_core.valuation import Valuation

TWIN = Flag(
    "near-identical-table",
    "Its table differs from a block of another provider's in only a few cells, so the coordinator "
    "could work out the rows that make the difference.",
)


def conclude(
    ledger: Ledger, valuation: Valuation, roster: Sequence[str], twins: Sequence[int]
) -> Outcome:
    """The result. `roster` names those whose moments made the scale; `twins` is the plan's."""
    terms, count = ledger.terms, len(ledger.accounts)
    shares = valuation.shares.tolist()
    amounts = payouts(terms.budget, shares) if terms.budget else [None] * count
    shared = ledger.overlap.shared_cells(count)
    flags = flag_providers(ledger, valuation.shares)
    providers = tuple(
        ProviderResult(
            name=account.name,
            share=shares[i],
            shares_by_utility={
                name: float(s[i]) for name, s in valuation.shares_by_utility.items()
            },
            sampling_error=float(valuation.sampling_error[i]),
            merge_error=float(valuation.merge_error[i]),
            log_robust_volume=_finite(valuation.log_robust_volumes[i]),
            rows=account.rows,
            cells=account.cells,
            shared_cells=int(shared[i]),
            payout=amounts[i],
            flags=(*valuation.flags[i], *flags[i], *([TWIN] if i in twins else [])),
        )
        for i, account in enumerate(ledger.accounts)
    )

    present = {account.name for account in ledger.accounts}
    removed = [name for name in terms.providers if name not in present]
    warnings = [*valuation.warnings, *payment_warnings(terms)]
    if splitting_note(ledger):
        # Every provider reads the warnings, so the names and counts are left to `fedvol verify`.
        warnings.append(
            "Some small providers keep clearly more cells than one provider does of as many rows, "
            "because rows merge only within a provider. One table under several names would gain "
            "so, as honest small tables do. `fedvol verify` on the operator's receipt names them."
        )
    if removed:
        warnings.append(f"The study went on without {listed(removed)}.")
    if late := [name for name in roster if name not in present]:
        warnings.append(
            f"The plan was already made when {listed(late)} went, so the pooled scale still "
            "includes those rows. A new study of the others may give different shares."
        )
    if not terms.match_cells:
        warnings.append("Cells were not matched, so rows that two providers hold count twice.")
    return Outcome(
        study=terms.name,
        terms=terms.to_mapping(),
        dimension=valuation.dimension,
        method=valuation.method,
        evaluations=valuation.evaluations,
        approximate=valuation.approximate,
        log_robust_volume=_finite(valuation.log_robust_volume),
        rows=sum(account.rows for account in ledger.accounts),
        removed=tuple(removed),
        warnings=tuple(warnings),
        providers=providers,
    )


def _finite(logarithm: float) -> float | None:
    return float(logarithm) if math.isfinite(logarithm) else None
