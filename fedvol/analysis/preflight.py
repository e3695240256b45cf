"""What a table would do in a study, worked out offline from its own scale."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedvol_client.loaded import Loaded
from fedvol_client.modes import wing_of
from fedvol_client.summary import Table
from fedvol_client.summary.outliers import own_outliers
from fedvol_client.trusted.placing import own_grid
from fedvol_core.errors import InputError, listed, printable
from fedvol_core.utilities.scale import pooled_scale
from fedvol_core.wording import words

# A larger table is not read into memory to look for strays.
EXAMINED_ROWS, EXAMINED_VALUES = 2_000_000, 50_000_000


@dataclass(frozen=True)
class Preflight:
    """What `fedvol check` and a dry run find out about a table."""

    loaded: Loaded
    cells: int  # on the table's own scale
    warnings: list[str]
    risks: list[str]  # the warnings that bear on privacy; they quote no value
    obstacle: str | None  # why the terms cannot be met

    def to_dict(self) -> dict[str, Any]:
        report, table = self.loaded.report, self.loaded.table
        return {
            "reading": report.routine,
            "assumptions": report.assumptions,
            "rows_read": report.rows_read,
            "rows_dropped": report.rows_dropped,
            "missing": {column: n for column, n in report.missing.items() if n},
            "clipped": {column: n for column, n in report.clipped.items() if n},
            "columns": self.columns(),
            "further_rows_of_a_person": table.further_rows,
            "rows_withheld": table.withheld,
            "withheld_for": list(table.withheld_for),
            "rows": table.rows,
            "distinct_rows": table.distinct_rows,
            "cells": self.cells,
            "warnings": self.warnings,
            "meets_terms": self.obstacle is None,
            "obstacle": self.obstacle,
        }

    def columns(self) -> list[dict[str, Any]]:
        """Each column's values before bounds and transform, and its gaps. Dates are in days."""
        report, described = self.loaded.report, []
        for column in self.loaded.table.terms.read_columns:
            extent = report.extent(column.name)
            known = extent.count > 0 and math.isfinite(extent.total)
            described.append(
                {
                    "name": column.name,
                    "kind": column.kind,
                    "least": extent.least if extent.count else None,
                    "mean": extent.total / extent.count if known else None,
                    "greatest": extent.greatest if extent.count else None,
                    "missing": report.missing.get(column.name, 0),
                }
            )
        return described

    def account(self) -> list[tuple[str, str]]:
        """What became of the rows, and why."""
        values, terms = self.to_dict(), self.loaded.table.terms

        def by_column(counts: dict[str, int]) -> str:
            return ", ".join(f"{n:,} in {listed([column])}" for column, n in counts.items())

        dropped, withheld = f"{values['rows_dropped']:,}", f"{values['rows_withheld']:,}"
        if values["missing"]:
            kept = "; the rest take the pooled mean" if terms.missing == "mean" else ""
            dropped += self.loaded.report.lone_aside
            dropped += f" (values missing: {by_column(values['missing'])}{kept})"
        if values["rows_withheld"]:
            withheld += f" (singled out by {listed(values['withheld_for'])})"
        further = f"{values['further_rows_of_a_person']:,} (one row stands for each person)"
        return [
            ("Rows read", f"{values['rows_read']:,}"),
            ("Dropped", dropped),
            ("Clipped", by_column(values["clipped"]) or "0"),
            *([("Left out", further)] if terms.person else []),
            *([("Withheld", withheld)] if terms.trust_coordinator else []),
            ("Used", f"{values['rows']:,}, of which {values['distinct_rows']:,} distinct"),
        ]

    def __bool__(self) -> bool:
        return self.obstacle is None

    def __str__(self) -> str:
        lines = [
            *(f"{label:<10} {text}" for label, text in self.account()),
            *(f"Assumed: {assumption}" for assumption in self.loaded.report.assumptions),
            *(f"Warning: {warning}" for warning in self.warnings),
            self.obstacle or "The terms can be met.",
        ]
        return "\n".join(map(printable, lines))


def preflight(loaded: Loaded, name: str) -> Preflight:
    """Examine the table of the provider `name` as if it were alone. Nothing is sent."""
    table, terms = loaded.table, loaded.table.terms
    cells, warnings, risks = 0, [], list[str]()
    if table.rows:
        cells = len(own_grid(table))
        constant = np.flatnonzero(pooled_scale([table.moments]).deviation == 0)
        if constant.size:
            names = listed([terms.features[index] for index in constant])
            warnings.append(f"The rows used have one value in {names}, which lowers their worth.")
    warnings += map(words, loaded.heavy_clipping())
    warnings += strays(table)
    if table.rows and not _fits(table):
        warnings.append("The table is too large to be examined for outliers.")
    obstacle = None
    try:
        risks = wing_of(terms).rehearse(table, name)
    except InputError as error:
        obstacle = str(error)
    try:
        wing_of(terms).check_terms(terms, None)
    except InputError as error:
        risks.append(str(error))
    return Preflight(loaded, cells, [*risks, *warnings], risks, obstacle)


def strays(table: Table) -> list[str]:
    """Sentences on values that look like slips, if the table is small enough to look."""
    if not _fits(table):
        return []
    rows = np.concatenate([table.in_memory()[0], *table.alone])
    notes = own_outliers(rows, table.terms.features, table.terms.read_columns)
    return [*map(words, notes)]


def _fits(table: Table) -> bool:
    most = min(EXAMINED_ROWS, EXAMINED_VALUES // len(table.terms.features))
    return 0 < table.distinct_rows <= most
