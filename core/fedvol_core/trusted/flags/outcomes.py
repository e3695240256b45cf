"""The flag for a target that does not go with the columns as it does at the other providers.

For each provider, a model is fitted to everyone else's tables. The *slope* of its target on
that model's predictions is near 1 if the target follows the columns there as it does elsewhere.
With a part p of a yes-or-no target flipped, the slope is 1 - 2p.
"""

from collections.abc import Sequence

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.notes import Note
from fedvol_core.trusted.flags.overview import Findings, Overview, roughly
from fedvol_core.utilities.prediction import Prediction, Scores, centred

FEWEST_PROVIDERS = 3
FAR = 3.5  # standard errors, or deviations among the others if those are larger
SMALLEST_CHANGE = 0.4  # of the typical slope
# With a typical slope below this, the others' tables predict one another too badly to judge by.
LEAST_SLOPE = 0.3
MAD_TO_DEVIATION = 1.4826  # for Gaussian values


def outcome_flags(overview: Overview) -> Findings:
    ledger = overview.ledger
    if overview.size >= FEWEST_PROVIDERS:
        names = [profile.name for profile in ledger.profiles]
        scores = Scores(Prediction(ledger.terms), ledger.scale, names, ledger.grams())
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


def _relation_flags(scores: Scores) -> Findings:
    tables, inputs = centred(scores.tables), scores.inputs
    fits, count = scores.fit(tables.sum(axis=0) - tables), tables[:, 0, 0]
    together = np.einsum("mit,mit->m", fits, tables[:, :inputs, inputs:])
    predicted = np.einsum("mit,mit->m", fits, tables[:, :inputs, :inputs] @ fits)
    predicted = np.maximum(predicted, 1e-12 * count)
    slopes = together / predicted
    left = np.einsum("mtt->m", tables[:, inputs:, inputs:]) - slopes * together
    typical, limit = _apart(slopes, np.sqrt(np.maximum(left, 0) / count / predicted))
    far = np.abs(slopes - typical) > np.maximum(limit, SMALLEST_CHANGE * typical)
    for provider in np.flatnonzero(far & (typical > LEAST_SLOPE)).tolist():
        ratio = float(slopes[provider] / typical[provider])
        facts = {
            "target": scores.utility.terms.target_name,
            "ratio": float(np.copysign(roughly(abs(ratio)), ratio)),
        }
        yield provider, Note("unusual-target-relation", facts)
