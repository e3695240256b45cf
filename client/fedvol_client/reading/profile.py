"""What a sample suggests for a study's terms: kinds, gaps, and the values that may be named.

Every party reads the terms, so a profile holds no value that only a few rows or people have.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fedvol_client.reading.batches import table_features
from fedvol_client.reading.doubts import may_be_classes
from fedvol_client.reading.formats.redcap import main_rows
from fedvol_client.reading.matching import Wanted, name_key
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.report import MOST_CLASSES
from fedvol_client.reading.sources import Source, open_tables
from fedvol_client.reading.values.categories import COMMON_ROWS
from fedvol_client.reading.values.features import as_text
from fedvol_client.reading.values.kinds import IDENTIFIER, Seen, look_at
from fedvol_client.reading.values.numbers import widened, without_missing
from fedvol_client.reading.values.person import spelt_alike
from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError
from fedvol_core.terms.columns import Column, Kind, level_key

COMMON_PEOPLE, COMMON_PART = 30, 0.02  # a value is named only if it has both
_PROFILED_VALUES = 20_000_000


@dataclass
class Candidate:
    """One column of a sample or dictionary. With a kind it can be valued, even if `left_out`."""

    name: str
    kind: Kind | None = None
    left_out: str = ""  # why it is not valued unless it is asked for
    dimensions: int | None = None
    levels: Sequence[str] = ()  # the common values, commonest first
    has_others: bool = False  # whether the remaining values are more than strays
    may_be_classes: bool = False  # whether it is ambiguous as a target
    is_quantity: bool = False  # whether it plainly is one
    missing: float = 0.0  # as a share of the rows
    declared: dict[str, object] | None = None  # its settings, if it comes from a data dictionary
    description: str = ""  # likewise

    @property
    def is_identifier(self) -> bool:
        return self.left_out == IDENTIFIER


def profile(sources: Sequence[Source], options: ReadOptions) -> list[Candidate]:
    """Every column of the sample, in order. `measure` fills in those that are chosen."""
    wanted = Wanted(options)
    seen: dict[str, Seen] = {}
    files = 0
    for table in open_tables(sources, wanted, "The sample", []):
        files += 1
        look_at(table, wanted, seen)
    return [_classify(column, files) for column in seen.values()]


def _classify(column: Seen, files: int) -> Candidate:
    name, finding, left_out = column.name, column.finding, column.reason_to_leave(files)
    if left_out not in ("", IDENTIFIER):
        return Candidate(name, left_out=left_out)
    if finding.kind != "text":
        return Candidate(name, finding.kind, left_out, finding.dimensions)
    if not classes_of(column.texts):
        return Candidate(name, left_out=left_out or "text with one value, or with many")
    return Candidate(name, "category", left_out)


def classes_of(parts: Sequence[pl.Series]) -> list[str]:
    """All the values of a column, however rare, if they are a few classes."""
    texts = _answers(pl.concat(parts)).drop_nulls()
    classes = sorted(_spellings(texts).values())
    return classes if 1 < len(classes) <= min(MOST_CLASSES, len(texts) / 2) else []


def _answers(values: pl.Series) -> pl.Series:
    """Trimmed texts, with null for a gap. Beside Light and Heavy, None is an answer."""
    is_duration = isinstance(values.dtype, pl.Duration)
    raw = as_text(pl.Series(widened(values)) if is_duration else values).str.strip_chars()
    is_none = raw.str.to_lowercase().is_in(["none", "nil"]).fill_null(False)
    return raw.zip_with(is_none, without_missing(raw))


def _spellings(texts: pl.Series) -> dict[str, str]:
    """The commonest spelling for each `level_key`."""
    counts = texts.alias("text").value_counts().sort("count", "text")
    return {level_key(text): text for text in counts["text"]}


def measure(
    sources: Sequence[Source], options: ReadOptions, profiles: list[Candidate], person: str | None
) -> None:
    """Find the columns' gaps and common values. With `person`, it is people that are counted."""
    plain = [each for each in profiles if each.kind not in ("category", "text")]
    few = _read(sources, options, plain) if plain else []
    counted = [*few, *(each for each in profiles if each.kind == "category")]
    names = [each.name for each in counted] + ([person] if person else [])
    plainly = Wanted(options)
    words = [each.name for each in counted[len(few) :]]  # in a statistics file, these are labels
    labels = [
        *options.labels,
        *(name for name in words if not plainly.is_among(name, options.codes)),
    ]
    wanted, frames = Wanted(replace(options, labels=labels), [Column(name) for name in names]), []
    most = _PROFILED_VALUES // (10 * max(1, len(names)))
    for table in map(main_rows, open_tables(sources, wanted, "The sample", [])) if counted else ():
        positions = [found[0] for found in wanted.locate(table)]
        left = most
        for whole in table.chunks(positions, most):
            chunk = whole.part(0, left)
            own, ids = chunk.columns[: len(counted)], chunk.columns[len(counted) :]
            texts = [*map(_answers, own), *map(spelt_alike, ids)]
            frames.append(pl.DataFrame(dict(zip(map(name_key, names), texts, strict=True))))
            if not (left := left - len(chunk.places)):
                break
    if frames:
        rows = pl.concat(frames)
        people = rows[name_key(person)] if person else pl.Series(range(len(rows)))
        for each in counted:
            _count(each, rows[name_key(each.name)], people)


def _count(column: Candidate, texts: pl.Series, people: pl.Series) -> None:
    spellings = _spellings(texts.drop_nulls())
    keys = texts.replace({text: level_key(text) for text in texts.drop_nulls().unique()})
    pairs = pl.DataFrame({"key": keys, "person": people}).drop_nulls()
    counts = Counter(pairs.unique(maintain_order=True)["key"].to_list())
    fewest = max(COMMON_PEOPLE, COMMON_PART * people.drop_nulls().n_unique())
    common = [key for key, count in counts.most_common() if count >= fewest]
    column.levels = [spellings[key] for key in common] if column.kind == "category" else common
    # Beside a single common value, the rest must be common too, or the column tells nothing.
    enough = min(COMMON_PART * len(pairs), COMMON_ROWS if len(common) > 1 else len(pairs))
    column.has_others = (~pairs["key"].is_in(common)).sum() >= max(1, enough)
    column.missing = texts.null_count() / max(1, len(texts))


def _read(
    sources: Sequence[Source], options: ReadOptions, found: list[Candidate]
) -> list[Candidate]:
    """Read columns as a study would, so that a bad value shows now. Returns those of few values."""
    columns = [Column(p.name, kind=p.kind or "number", dimensions=p.dimensions) for p in found]
    wanted = Wanted(options, columns)
    most = _PROFILED_VALUES // sum(column.width for column in columns)
    parts: list[list[Floats]] = [[] for _ in found]
    for table in map(main_rows, open_tables(sources, wanted, "The sample", [])):
        rows = 0
        for chunk in table_features(table, wanted):
            for part, (values, _, _) in zip(parts, chunk, strict=True):
                part.append(values[:, 0].copy())
            if (rows := rows + len(chunk[0][0])) >= most:
                break
    if not parts[0]:
        raise InputError("The sample has no rows.")
    few = []
    for each, part in zip(found, parts, strict=True):
        values = np.concatenate(part)
        each.missing = float(np.isnan(values).mean())
        if each.kind == "number":
            distinct = np.unique(values[~np.isnan(values)]).tolist()
            each.may_be_classes = may_be_classes(distinct)
            each.is_quantity = len(distinct) > 2 and not each.may_be_classes
            few += [] if each.is_quantity else [each]
    return few
