"""The flag for a target that does not go with the columns as it does at the other providers.

For each provider, a model is fitted to everyone else's tables. The *slope* of its target on that
model's predictions is near 1 if the target follows the columns there as it does elsewhere.

A number's slope is taken about the table's own means. That of classes is taken about an even
chance, towards which wrong labels pull both their rates and their relation to the columns. With a
part p of a yes or no flipped, it is 1 - 2p. A high rate alone raises it, so a strong slope must
also show about the table's own means.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games.flagging import MEDIAN_TO_DEVIATION
from fedvol_core.notes import Note
from fedvol_core.utilities.prediction import Scores, centred
from fedvol_core.utilities.scale import Scale

FEWEST_PROVIDERS = 3
FAR = 3.5  # standard errors
SMALLEST_CHANGE = 1 / 3  # of the typical slope
# With a typical slope below this, the others' tables predict one another too badly to judge by.
LEAST_SLOPE = 0.3


def outcome_flags(
    scores: Scores, scale: Scale, possible: Iterable[Floats] = ()
) -> Iterator[tuple[int, Note]]:
    """A provider's index and its flag, for each whose slope is far from the others'.

    If the tables are estimates, `possible` gives others that they might have been.
    """
    if len(scores.tables) < FEWEST_PROVIDERS:
        return
    even, possible = _even_chance(scores, scale), [*possible]
    strong = {provider for provider, ratio in _far_ratios(scores, None, possible) if ratio > 1}
    for provider, ratio in _far_ratios(scores, even, possible):
        if ratio > 1 and provider not in strong:
            continue
        # One digit, or two from 1 up: more would tell the provider the others' slope.
        rounded = float(f"{ratio:.{1 + (abs(ratio) >= 1)}g}")
        facts = {"target": scores.utility.terms.target_name, "ratio": rounded}
        yield provider, Note("unusual-target-relation", facts)


def _far_ratios(
    scores: Scores, even: Floats | None, possible: list[Floats]
) -> Iterator[tuple[int, float]]:
    """Each provider whose slope is far from the typical one, and the ratio of the two."""
    slopes, errors = _slopes(scores, scores.tables, even)
    if drawn := [_slopes(scores, tables, even)[0] for tables in possible]:
        errors = np.hypot(errors, np.std(drawn, axis=0))
    for provider, (slope, error) in enumerate(zip(slopes, errors, strict=True)):
        others = np.delete(slopes, provider)
        typical = np.median(others)
        if even is None:  # this slope differs between honest populations
            error = max(error, MEDIAN_TO_DEVIATION * np.median(np.abs(others - typical)))
        far = abs(slope - typical) > max(FAR * error, SMALLEST_CHANGE * typical)
        if far and typical > LEAST_SLOPE:
            yield provider, float(slope / typical)


def _even_chance(scores: Scores, scale: Scale) -> Floats | None:
    """(t,) the target, in the tables' units, if every class were as likely. None for a number."""
    terms, inputs = scores.utility.terms, scores.inputs
    mean, deviation = scale.mean[terms.grid_width :], scale.deviation[terms.grid_width :]
    # A column of 0 and 1 may be read as numbers. Its variance gives it away.
    is_binary = np.allclose(deviation**2, mean * (1 - mean), atol=0)
    if not (is_binary or terms.read_columns[-1].has_levels):
        return None
    z = (1 / (len(mean) + 1) - mean) / np.where(deviation > 0, deviation, np.inf)
    even: Floats = z @ scores.basis[inputs:, inputs:]
    return even


def _slopes(scores: Scores, tables: Floats, even: Floats | None) -> tuple[Floats, Floats]:
    """(M,) each provider's slope, and its standard error."""
    inputs, within, count = scores.inputs, centred(tables), tables[:, 0, 0]
    fits = scores.fit(within.sum(axis=0) - within)
    together = np.einsum("mit,mit->m", fits, within[:, :inputs, inputs:])
    predicted = np.einsum("mit,mit->m", fits, within[:, :inputs, :inputs] @ fits)
    squares = np.einsum("mtt->m", within[:, inputs:, inputs:])
    if even is not None:
        others = tables[:, 0].sum(axis=0) - tables[:, 0]
        own, others = tables[:, 0] / count[:, None], others / others[:, :1]
        expected = others[:, inputs:] + np.einsum("mi,mit->mt", (own - others)[:, :inputs], fits)
        found, expected = own[:, inputs:] - even, expected - even
        together += count * (found * expected).sum(axis=1)
        predicted += count * (expected**2).sum(axis=1)
        squares = squares + count * (found**2).sum(axis=1)
    predicted = np.maximum(predicted, 1e-12 * count)
    slopes = together / predicted
    left = np.maximum(squares - slopes * together, 0) / (tables.shape[1] - inputs)
    return slopes, np.sqrt(left / count / predicted)


def judge_warnings(flags: list[Note]) -> list[Note]:
    """A named judge has no entry to hold its flags, yet a slip in its table moves every share.

    Every provider reads the warning, so it names columns and gives none of the judge's figures.
    """
    moved = [flag for flag in flags if flag.code in ("unit-slip", "unusual-mean")]
    columns = [column for flag in moved for column in flag.facts["columns"]]
    # A slip in another column upsets the target's relation too, which then says nothing more.
    columns = columns or [f.facts["target"] for f in flags if f.code == "unusual-target-relation"]
    return [Note("unusual-judge", {"columns": columns})] if columns else []
