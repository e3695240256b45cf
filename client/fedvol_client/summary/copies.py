"""How much of a table only repeats the rest, judged from some rows and their nearest neighbours.

Near copies lie close together, and beyond the last of them the distance jumps. Among independent
rows that fill m dimensions, m · k · log(distance k + 1 / distance k) is exponential with mean 1.
Equal copies agree in every column that both rows have, although their values make that unlikely.
"""

import numpy as np

from fedvol_client.summary.chances import chances_of
from fedvol_client.summary.gaps import gapped_part, halved_part
from fedvol_client.summary.neighbours import NEAREST, Neighbours, Probes, neighbours_in_samples
from fedvol_client.summary.table import Table
from fedvol_core.arrays import Floats, Ints
from fedvol_core.errors import InputError, quoted
from fedvol_core.notes import Note
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.scale import pooled_scale
from fedvol_core.wording import words

# The part of a table that may be copies. Volume pays about by the cell. Prediction pays little for
# one more row, and honest tables do repeat rows.
MOST_OF_CELLS, MOST_OF_ROWS = 0.06, 0.25

FEWEST_PROBES, MOST_PROBES, SEARCHED_PAIRS = 128, 1_000, 200_000_000
PROBED_VALUES = 8_000  # a narrow table gets more probes, since few of them lie outside its crowd
FEWEST_OUTSIDE = 10  # probes outside the crowd, to judge by them alone
SAMPLE_ROWS = 5_000  # tell how common each value is

NEAR = 0.2  # deviations a column, at most, between a row and its near copy
CATEGORY = 0.25  # deviations for an indicator. With more, a category's few rows look like a clump.
FAR, MANY_COLUMNS = 0.4, 5  # the same for a copy that differs in so many columns, far from others
# The parts of a plane, of the outskirts and of the loneliest rows that may clump by nature.
TOWNS, VILLAGES, LONELY_CLUMPS = 0.04, 0.27, 0.1
DISTRICTS, WIDE = 0.2, 4  # likewise, of rows that differ in fewer columns than that, and not in all
JUMP = 3.0  # the value of that exponential which ends a clump of two
UNLIKELY = 0.01  # equal rows that a row could expect, were the columns independent
FEW_MATCHES = 0.1  # the same in the columns left by gaps, which only some of the rows have
ERRORS = 2.0  # standard errors taken off each estimate


def check_not_padded(table: Table, name: str) -> None:
    """Refuse copies under a budget. Merging misses some, and has no bounded sensitivity."""
    terms = table.terms
    if terms.refuses_padding and (padding := padding_in(table)):
        visits = (
            " If they are repeated records of the same people, the terms lack `person`: "
            "ask the operator to name the column that identifies them."
        )
        gaps = (
            " If the gaps are real, leave those rows out, or ask for terms without those columns "
            'or with missing = "drop".'
        )
        raise InputError(
            f"The table of {quoted(name)} cannot join a study with a budget. {words(padding)} "
            "Remove the copies, and any imputed or augmented rows."
            f"{gaps if padding.facts['kind'] == 'gaps' else ''}"
            f"{'' if terms.person else visits} Nothing was sent."
        )


def padding_in(table: Table) -> Note | None:
    """A note, if so many rows are copies that they would raise the table's share."""
    if not table.rows:
        return None
    rows_count = utility_of(table.terms).is_judged
    parts = copied_parts(table, rows_count)
    if (fraction := sum(parts.values())) <= (MOST_OF_ROWS if rows_count else MOST_OF_CELLS):
        return None
    kind = max(parts, key=parts.__getitem__)
    return Note("clumped-rows", {"fraction": min(fraction, 1.0), "kind": kind})


def copied_parts(table: Table, rows_count: bool) -> dict[str, float]:
    """At least what part is copies of each kind. Unless `rows_count`, only new cells count."""
    first = max(table.parts, key=len)
    rows, counts = table.workspace.fetch(first.cut(0, min(len(first), SAMPLE_ROWS)))
    most = max(MOST_PROBES, PROBED_VALUES // rows.shape[1])
    wanted = int(np.clip(SEARCHED_PAIRS // table.distinct_rows, FEWEST_PROBES, most))
    scale = pooled_scale([table.moments])
    is_category = np.array([column.is_category for column in table.terms.feature_columns])
    unit = np.select([is_category, scale.deviation > 0], [1 / CATEGORY, scale.deviation], np.inf)
    chances = chances_of(rows, counts, table.terms)
    probes = Probes(rows[:wanted], scale.mean, unit, chances[:wanted], is_category)
    # A clump too large to see past shows in a thinner sample.
    samples = [*neighbours_in_samples(table, probes)]
    cell = None if rows_count else table.terms.omega
    # Honest rows that differ in one column alone, as cars of a model do, clump by nature. That
    # excuses no row which is unlikely twice even without its rarest value.
    is_rare = np.sort(probes.chances)[:, 1:].prod(axis=1) * table.rows < UNLIKELY
    is_telling = samples[-1].chance * table.rows < FEW_MATCHES
    equal = ((samples[-1].distance == 0) & is_telling).sum(axis=1)
    narrow = [_near_parts(one, cell, NEAR, np.where(is_rare, 1, 2)[:, None]) for one in samples]
    # Rows that differ in a few columns and agree in the rest, as a district's houses do, clump too.
    columns = len(table.terms.read_columns)
    wide = [_near_parts(one, cell, NEAR, min(max(columns, 2), WIDE)) for one in samples]
    near = [parts[:MOST_PROBES] - DISTRICTS for parts in narrow]  # more do not steady a thin sample
    near += [parts[:MOST_PROBES] - TOWNS * (columns == 2) for parts in wide]
    # In few columns rows crowd, and a crowd hides clumps. Its outskirts still show them.
    room = samples[-1].distance[:, -1]
    outskirts = narrow[-1][room > 2 * NEAR]
    near += [outskirts] if len(outskirts) >= FEWEST_OUTSIDE and outskirts.mean() > VILLAGES else []
    # Likewise, only the loneliest tenth shows copies with heavier noise.
    loneliest = room.argsort()[-max(len(room) // 10, FEWEST_OUTSIDE) :]
    near += [_near_parts(samples[-1], cell, FAR, MANY_COLUMNS)[loneliest] - LONELY_CLUMPS]
    parts = {
        "noise": max(map(_at_least, near)),
        "gaps": _at_least(equal / (equal + 1)),
    }
    if rows_count or not table.terms.merge_radius:  # which merges such copies into their originals
        sample = table, rows[:wanted], counts[:wanted], rows_count
        halves = halved_part(*sample, probes.chances)
        parts["gaps"] = max(parts["gaps"], gapped_part(*sample), halves)
    if rows_count:
        # A few rows, such as "no" to every question, can be far more common than any others.
        usual = np.minimum(counts, np.quantile(counts, 0.99))
        originals = table.rows / counts.min()  # copies of the whole table make no row more likely
        unlikely = chances.prod(axis=1) * originals < UNLIKELY
        parts["exact"] = _at_least((usual - 1) * unlikely / usual.mean())
    return parts


def _at_least(parts: Floats) -> float:
    return max(0.0, float(parts.mean() - ERRORS * parts.std() / np.sqrt(len(parts))))


def _near_parts(found: Neighbours, cell: float | None, reach: float, fewest: Ints | int) -> Floats:
    """(P,) k / (k + 1) for a probe with k near copies, less what chance gives.

    A copy differs in at least `fewest` columns, by up to `reach` deviations a column.
    """
    distance, differing, k = found.distance[:, :-1], found.differing[:, :-1], np.arange(1, NEAREST)
    real = np.isfinite(distance)
    distance, differing = np.where(real, distance, 0), np.where(real, differing, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        jumps = np.nan_to_num(k * np.log(found.distance[:, 1:] / distance), posinf=0)
    dimensions = np.log(2) / np.maximum(np.median(jumps, axis=1, keepdims=True), 1e-9)
    close = (distance <= reach * np.sqrt(differing)) & (differing >= fewest)
    close = np.logical_and.accumulate(close, axis=1)
    rarity = JUMP + 2 * np.log(k)
    ends_clump = close & (np.minimum(dimensions, differing) * jumps > rarity)
    # The chance that a copy lands in another cell is at most its moves' sum over the cell's width.
    counted = np.minimum(distance * np.sqrt(differing) / cell, 1) if cell else real
    copies = np.cumsum(counted, axis=1)
    parts = copies / (copies + 1)
    beyond_chance: Floats = (ends_clump * parts).max(axis=1) - (close * parts) @ np.exp(-rarity)
    return beyond_chance
