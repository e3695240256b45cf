"""Reads every provider's rows into one process, which no study ever does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedvol.research.baselines import paper_scale
from fedvol_client.reading import ReadOptions, ReadReport, Source, complete_terms, read_table
from fedvol_client.reading.completion import Decision
from fedvol_client.summary.people import one_row_each
from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms import Terms, simulated_terms
from fedvol_core.utilities.scale import Scale

LEAKED = 0.5  # of the validation rows; coarse columns make a few coincide by chance


@dataclass(frozen=True)
class PooledRows:
    """Parsed rows, not yet standardised, with the target last and NaN for a gap to fill."""

    terms: Terms
    tables: list[Floats]
    validation: Floats | None
    scale: Scale
    notes: list[Decision]
    warnings: list[str]


def read_pool(
    tables: Mapping[str, Sequence[Source]],
    validation: Sequence[Source],
    settings: Mapping[str, object],
    options: ReadOptions,
) -> PooledRows:
    """`settings` are a study's, with a target."""
    for key, allowed in (("utility", ("volume", "prediction")), ("value", ("shapley",))):
        if settings.get(key) not in (None, *allowed):
            raise InputError(
                f"RVSV is the Shapley value of robust volume, so {key} cannot be "
                f"{quoted(settings[key])} in a comparison. Remove that setting."
            )
    if not settings.get("target"):
        raise InputError("The baselines need a column to predict. Name it as the target.")
    # Terms carry a target only under this utility, which here serves for reading alone.
    given = {"name": "comparison", **settings, "providers": list(tables), "utility": "prediction"}
    given |= {"judge": None, "model": None}  # the validation table judges, or else the peers
    given |= dict.fromkeys(("components", "ridge", "max_influence", "floor"))  # these are for RVSV
    completed, notes = complete_terms(tables, given, options)
    terms = simulated_terms(completed)
    if terms.target and terms.target.is_category:
        raise InputError(
            f"The baselines predict a number or a yes or no, and {quoted(settings['target'])} has "
            "classes. For the shares under prediction alone, use simulate with that target."
        )
    warnings: list[str] = []

    def read(label: str, sources: Sequence[Source]) -> Floats:
        report = ReadReport()
        rows = read_table(sources, terms, options, report, label)
        warnings.extend(report.assumptions)
        if report.rows_dropped:
            warnings.append(
                f"{label} loses {report.rows_dropped:,} of its {report.rows_read:,} rows to "
                "missing values."
            )
        return one_row_each(rows)[:, : len(terms.features)] if terms.person else rows

    held_out = read("The validation table", validation) if validation else None
    rows = [read(name, sources) for name, sources in tables.items()]
    if held_out is not None:
        warnings += _leaks(dict(zip(tables, rows, strict=True)), held_out)
    return PooledRows(terms, rows, held_out, paper_scale(rows), notes, warnings)


def _leaks(tables: Mapping[str, Floats], validation: Floats) -> list[str]:
    """A warning if providers hold the rows that they are judged on."""

    def whole(rows: Floats) -> NDArray[np.void]:
        return np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()

    held = {name: np.isin(whole(validation), whole(rows)) for name, rows in tables.items()}
    leaked = np.any([*held.values()], axis=0)
    if leaked.mean() < LEAKED:
        return []
    holders = [name for name, own in held.items() if own.sum() >= leaked.sum() / len(held) / 2]
    return [
        f"{leaked.mean():.0%} of the validation rows are also among those of {listed(holders)}. "
        "VLSV and LOO favour a provider that is judged on its own rows."
    ]
