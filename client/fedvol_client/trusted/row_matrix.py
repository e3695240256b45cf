"""The one Gram matrix that a provider sends under prediction. It sums rows, copies included."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from fedvol_client.summary import Table
from fedvol_client.summary.outofcore.workspace import Columns, Task, counted
from fedvol_client.trusted.withholding import counts_copies
from fedvol_core.arrays import Floats
from fedvol_core.trusted.disclosure import is_dominated
from fedvol_core.trusted.leverage import Group, Spread
from fedvol_core.utilities import Features, utility_of
from fedvol_core.utilities.scale import Scale

T = TypeVar("T")


def row_matrix(table: Table, scale: Scale, features: Features) -> Floats:
    """(w, w), with those features held flat through which a few rows would stand alone."""
    if table.terms.min_group > 1 and features.can_flatten:
        features = _flattened(table, scale, features)
    return _sums(table, scale, features)[0]


def has_dominant_row(table: Table, scale: Scale) -> bool:
    """Whether the table breaks rule 3."""
    gram, peak = _sums(table, scale, utility_of(table.terms).choices[-1])
    return is_dominated(peak, np.trace(gram))


def rows_alone(table: Table, scale: Scale) -> list[Group]:
    """The groups of rows that break rule 4 in the columns themselves."""
    return Spread.total(_of_parts(_spread, table, scale, Features(table.terms.features))).alone()


def _flattened(table: Table, scale: Scale, features: Features) -> Features:
    """It is too late to withhold rows: the moments have left, and the difference would be them."""
    while True:
        spread = Spread.total(_of_parts(_spread, table, scale, features))
        if not (groups := spread.alone()):
            return features
        root = spread.root[:, 1:]
        flatter = features.flattened(np.array([one.direction for one in groups]), root.T @ root)
        if flatter == features:
            return features
        features = flatter


def _sums(table: Table, scale: Scale, features: Features) -> tuple[Floats, float]:
    """The Gram matrix, and the largest |v|² of a row."""
    grams, peaks = zip(*_of_parts(_gram, table, scale, features), strict=True)
    return np.sum(grams, axis=0), max(peaks)


def _of_parts(task: Task[T], table: Table, scale: Scale, features: Features) -> Iterator[T]:
    with_copies = counts_copies(table.outlines, table.terms)
    parts = [part for part in table.parts if len(part)]
    done = table.workspace.run(task, ((part, scale, features, with_copies) for part in parts))
    return (found for _, found in counted(done, len(parts), "forming-grams", table.status))


def _gram(
    part: Columns, scale: Scale, features: Features, with_copies: bool
) -> tuple[list[Columns], tuple[Floats, float]]:
    rows, counts = part
    vectors = features.vectors(scale.standardise(rows))
    peak = float(np.einsum("ij,ij->i", vectors, vectors).max())
    if with_copies:
        vectors *= np.sqrt(counts)[:, None]
    return [], (vectors.T @ vectors, peak)


def _spread(
    part: Columns, scale: Scale, features: Features, with_copies: bool
) -> tuple[list[Columns], Spread]:
    rows, counts = part
    vectors = features.vectors(scale.standardise(rows))
    return [], Spread.of(vectors, counts, counts if with_copies else None)
