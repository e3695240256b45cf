"""What a sample suggests for a study's terms: kinds, categories, bounds and gaps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fedvol_client.reading.batches import table_features
from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.sources import Source, open_tables
from fedvol_client.reading.values.kinds import Seen, look_at
from fedvol_client.reading.values.numbers import without_missing
from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError
from fedvol_core.terms.columns import Column, Kind, level_key

MAX_LEVELS = 20
_PROFILED_VALUES = 20_000_000
_REASONS = {
    "not-everywhere": "not in every file",
    "beside-matrix": "not part of the archive's matrix",
    "row-id": "a row id",
    "empty": "empty, or of a type that cannot be valued",
}


@dataclass
class Profile:
    """One column of a sample or dictionary. It has either a kind or a reason to be left out."""

    name: str
    kind: Kind | None = None
    left_out: str = ""
    dimensions: int | None = None
    levels: Sequence[tuple[str, int]] = ()  # with their counts, commonest first
    values: Floats | None = None  # of a number or date, without gaps
    missing: float = 0.0  # as a share of the rows
    declared: dict[str, object] | None = None  # its settings, if it comes from a data dictionary
    description: str = ""  # likewise


def profile(sources: Sequence[Source], options: ReadOptions) -> list[Profile]:
    """Every column of the sample, in order."""
    wanted = Wanted(options)
    seen: dict[str, Seen] = {}
    files = 0
    for table in open_tables(sources, wanted, "The sample", []):
        files += 1
        look_at(table, wanted, seen)
    profiles = [classify(column, files) for column in seen.values()]
    _measure(sources, options, [each for each in profiles if each.kind not in (None, "category")])
    return profiles


def classify(column: Seen, files: int) -> Profile:
    """A column's kind, and a category's levels, from what was seen of it in `files` files."""
    name, finding = column.name, column.finding
    if reason := column.reason_to_leave(files):
        return Profile(name, left_out=_REASONS[reason])
    if finding.kind != "text":
        return Profile(name, finding.kind, dimensions=finding.dimensions)
    raw = pl.concat(column.texts).str.strip_chars()
    texts = without_missing(raw)
    # Beside Light and Heavy, None is an answer.
    texts = raw.zip_with(raw.str.to_lowercase().is_in(["none", "nil"]).fill_null(False), texts)
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for text, count in Counter(texts.drop_nulls().to_list()).most_common():
        counts[spellings.setdefault(level_key(text), text)] += count
    if len(counts) == 1:
        return Profile(name, left_out="one value throughout")
    if len(counts) > min(MAX_LEVELS, counts.total() / 2):
        return Profile(name, left_out=f"text with {len(counts):,} different values")
    missing = texts.null_count() / len(texts)
    return Profile(name, "category", levels=counts.most_common(), missing=missing)


def _measure(sources: Sequence[Source], options: ReadOptions, profiles: list[Profile]) -> None:
    """Read the columns as a study would, so that a bad value shows now."""
    if not profiles:
        return
    columns = [Column(p.name, kind=p.kind or "number", dimensions=p.dimensions) for p in profiles]
    wanted = Wanted(options, columns)
    most = _PROFILED_VALUES // sum(column.width for column in columns)
    parts: list[list[Floats]] = [[] for _ in profiles]
    for table in open_tables(sources, wanted, "The sample", []):
        rows = 0
        for chunk in table_features(table, wanted):
            for part, (values, _, _) in zip(parts, chunk, strict=True):
                part.append(values[:, 0].copy())
            if (rows := rows + len(chunk[0][0])) >= most:
                break
    if not parts[0]:
        raise InputError("The sample has no rows.")
    for each, part in zip(profiles, parts, strict=True):
        values = np.concatenate(part)
        gaps = np.isnan(values)
        each.missing = float(gaps.mean())
        if each.kind == "boolean":
            counts = [("true", int((values == 1).sum())), ("false", int((values == 0).sum()))]
            each.levels = sorted(counts, key=lambda level: -level[1])
        elif each.kind in ("number", "date") and not gaps.all():
            each.values = values[~gaps]
