"""Flags on the target: its rate or mean, and how it goes with the columns.

For the second, a model is fitted to everyone else's tables. The *slope* of a provider's target on
that model's predictions is near 1 if the target follows the columns there as it does elsewhere.
With a part p of a yes-or-no target flipped, the slope is 1 - 2p.
"""

from collections.abc import Sequence

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.notes import Note
from fedvol_core.trusted.flags.overview import Findings, Overview, roughly
from fedvol_core.utilities.prediction import Prediction, Scores

FEWEST_PROVIDERS = 3
FAR = 3.5  # standard errors, or deviations among the others if those are larger
SMALLEST_SHIFT = 0.25  # of the target's typical deviation within a table
SMALLEST_CHANGE = 0.4  # of the typical slope
# With a typical slope below this, the others' tables predict one another too badly to judge by.
LEAST_SLOPE = 0.3
MAD_TO_DEVIATION = 1.4826  # for Gaussian values


def outcome_flags(overview: Overview) -> Findings:
    ledger = overview.ledger
    if overview.size >= FEWEST_PROVIDERS:
        yield from _rate_flags(overview)
        scores = Prediction(ledger.terms).measure(ledger, ledger.blocks.gram.sum(axis=0))
        yield from _relation_flags(scores)


def judge_warnings(flags: Sequence[Note]) -> list[Note]:
    """A named judge has no entry to hold its flags, yet a slip in its table moves every share.

    Every provider reads the warning, so it names columns and gives none of the judge's figures.
    """
    moved = [flag for flag in flags if flag.code in ("unit-slip", "unusual-mean")]
    columns = [column for flag in moved for column in flag.facts["columns"]]
    # A slip in another column upsets the target's relation too, which then says nothing more.
    columns = columns or [f.facts["target"] for f in flags if f.code == "unusual-target-relation"]
    return [Note("unusual-judge", {"columns": columns})] if columns else []


def _apart(figures: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """For (M,) figures: the median of the others, and how far from it counts as FAR."""
    typical, limit = np.empty(len(figures)), np.empty(len(figures))
    for provider in range(len(figures)):
        others = np.delete(figures, provider)
        typical[provider] = np.median(others)
        spread = MAD_TO_DEVIATION * np.median(np.abs(others - typical[provider]))
        limit[provider] = FAR * max(errors[provider], spread)
    return typical, limit


def _rate_flags(overview: Overview) -> Findings:
    terms = overview.ledger.terms
    column, first = terms.read_columns[-1], terms.grid_width
    means, deviations = overview.mean[:, first:], overview.deviation[:, first:]
    if column.is_category:
        means = np.column_stack([1 - means.sum(axis=1), means])
        deviations = np.sqrt(np.maximum(means * (1 - means), 0))
    # A column of 0 and 1 may be read as numbers. Its variance gives it away.
    is_binary = np.allclose(deviations**2, means * (1 - means), atol=0)
    is_rate = column.is_category or column.kind == "boolean" or is_binary
    worst: dict[int, tuple[float, dict[str, object]]] = {}
    for index, (mean, deviation) in enumerate(zip(means.T, deviations.T, strict=True)):
        if not (unit := float(np.median(deviation))):
            continue
        errors = np.maximum(deviation, unit) / np.sqrt(overview.distinct)
        typical, limit = _apart(mean, errors)
        excess = np.abs(mean - typical) / np.maximum(limit, SMALLEST_SHIFT * unit)
        for provider in np.flatnonzero(excess > 1).tolist():
            facts: dict[str, object] = {
                "target": column.name,
                "category": column.categories[index] if column.is_category else None,
                "rate": float(mean[provider]) if is_rate else None,
                "higher": bool(mean[provider] > typical[provider]),
                "deviations": roughly(abs(mean[provider] - typical[provider]) / unit),
            }
            if excess[provider] > worst.get(provider, (0.0,))[0]:
                worst[provider] = float(excess[provider]), facts
    for provider, (_, found) in worst.items():
        yield provider, Note("unusual-target-rate", found)


def _relation_flags(scores: Scores) -> Findings:
    tables, inputs = scores.tables, scores.inputs
    fits = scores.fit(tables.sum(axis=0) - tables)
    count = tables[:, 0, 0]
    centred = tables - tables[:, :, :1] * tables[:, :1, :] / count[:, None, None]
    together = np.einsum("mit,mit->m", fits, centred[:, :inputs, inputs:])
    predicted = np.einsum("mit,mit->m", fits, centred[:, :inputs, :inputs] @ fits)
    predicted = np.maximum(predicted, 1e-12 * count)
    slopes = together / predicted
    left = np.einsum("mtt->m", centred[:, inputs:, inputs:]) - slopes * together
    typical, limit = _apart(slopes, np.sqrt(np.maximum(left, 0) / count / predicted))
    far = np.abs(slopes - typical) > np.maximum(limit, SMALLEST_CHANGE * typical)
    for provider in np.flatnonzero(far & (typical > LEAST_SLOPE)).tolist():
        ratio = float(slopes[provider] / typical[provider])
        facts = {
            "target": scores.utility.terms.target_name,
            "ratio": float(np.copysign(roughly(abs(ratio)), ratio)),
        }
        yield provider, Note("unusual-target-relation", facts)
