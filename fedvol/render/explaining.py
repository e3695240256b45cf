"""Why a provider's share differs from its share of the rows, from what a result's holder knows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.sensitivity import column_features, lists_everyone
from fedvol.render.figures import percent
from fedvol.render.paying import basis_sentence, conclusion
from fedvol.render.scores import score_reasons, score_sentence
from fedvol_core.errors import InputError, listed, printable, quoted
from fedvol_core.results.evidence import owner_of
from fedvol_core.results.result import Outcome, ProviderResult

# Smaller differences than these explain too little to be worth a sentence.
NOTABLE_FRACTION = 0.03
NOTABLE_SPREAD = 1.12
NOTABLE_GAPS = 0.1
NOTABLE_IN_OTHERS = 0.1
MOST_COLUMNS_NAMED = 3

# A sentence, and which way its cause moves a share: 1 up, -1 down, 0 either.
Push = tuple[int, str]


@dataclass(frozen=True)
class RowSummary:
    """A provider's distinct rows, by column."""

    spread: Mapping[str, float]  # root mean square distance from the pooled mean, in deviations
    gaps: Mapping[str, float]  # the fraction with no value, at least


def error_sentence(result: Outcome) -> str:
    """What the errors beside shares and payouts allow for, if anything."""
    causes = {
        "other samples of the same sizes": result.score is not None,
        "the noise added for privacy": result._mode.adds_noise,
        "valuing only some groups of providers": result.method == "sampled",
        "similar rows in different tables, which summaries match only roughly": result.approximate,
    }
    if not (named := [cause for cause, holds in causes.items() if holds]):
        return ""
    return (
        f"An error allows for {' and for '.join(named)}. The figure beside it would move by less, "
        "about nine times in ten."
    )


def own_entry(result: AnalysedResult) -> ProviderResult | None:
    """The entry of the provider whose copy this is, if it is known to be a provider's."""
    if result._evidence and (name := owner_of(result._evidence)):
        return next((entry for entry in result.providers if entry.name == name), None)
    return None if lists_everyone(result) else next(iter(result.providers), None)


def copy_for(result: AnalysedResult, name: str) -> AnalysedResult:
    """The signed fields with only this provider's entry: nothing that shows another's figures."""
    if not (own := tuple(entry for entry in result.providers if entry.name == name)):
        raise InputError(
            f"This result has no entry for {quoted(name)}. It lists {listed([*result.shares])}."
        )
    signed = {field.name: getattr(result, field.name) for field in fields(Outcome)}
    return replace(AnalysedResult(**signed), providers=own)


def statement_text(result: AnalysedResult, name: str) -> str:
    """A provider's statement in plain text."""
    copy = copy_for(result, name)
    (entry,), known = copy.providers, row_summaries(result)
    paragraphs = [
        " ".join(conclusion(copy, entry)),
        basis_sentence(copy),
        score_sentence(copy),
        *(f"- {text}" for text in reasons(copy, entry, known)),
        *(f"Flag: {flag.message}" for flag in entry.flags),
        *(f"Warning: {warning}" for warning in copy.warnings),
    ]
    return "\n\n".join(map(printable, filter(None, paragraphs)))


def row_summaries(result: AnalysedResult) -> dict[str, RowSummary]:
    """From each one's own moments: a provider's copy gives only its own, and JSON gives none.

    Nor do noisy moments give any: a small table's would show spread and gaps that are not there.
    """
    evidence = result._evidence
    terms, mode = result._terms, result._mode
    if evidence is None or mode.obstacle or any(entry.noise_error for entry in result.providers):
        return {}
    scale = mode.scale(evidence)
    columns = {
        column: varying
        for column, features in column_features(terms).items()
        if (varying := [feature for feature in features if scale.deviation[feature] > 0])
    }
    deviation = np.where(scale.deviation > 0, scale.deviation, np.inf)
    found = {}
    for one in evidence.submissions:
        profile = mode.profile(evidence, one)
        moments = profile.moments
        within = np.sqrt(moments.squares / np.maximum(moments.count, 1))
        distance = np.hypot(within, moments.mean - scale.mean) * (moments.count > 0) / deviation
        gaps = 1 - moments.count / max(moments.count.max(), profile.cells)
        found[one.provider] = RowSummary(
            {column: math.sqrt(np.mean(distance[at] ** 2)) for column, at in columns.items()},
            {column: float(gaps[at].max()) for column, at in columns.items()},
        )
    return found


def reasons(
    result: AnalysedResult, entry: ProviderResult, known: Mapping[str, RowSummary]
) -> list[str]:
    """Sentences about `entry`, led by those that point the way its share differs from its rows.

    Those about the others appear only if the result lists them.
    """
    everyone, summary = lists_everyone(result), known.get(entry.name)
    if everyone and len(result.providers) == 1:
        return ["It is the only provider."]
    if result._utility.is_judged:
        return score_reasons(result, entry)
    causes = [*_evening(result, entry)]
    if entry.noise_error:
        noisy = (
            "Its counts and columns are known only with noise, so they cannot explain its share."
        )
        return [*(text for _, text in causes), noisy]
    causes += [*_repeats(result, entry, everyone), *_overlap(result, entry, everyone)]
    if result._utility.fits:  # a stored result of regression
        return [text for _, text in causes]
    if summary:
        causes += _columns(summary)
    of_rows = entry.rows / result.rows
    way = 1 if entry.share > of_rows else -1
    found = [text for _, text in sorted(causes, key=lambda cause: cause[0] == -way)]
    notable = abs(entry.share - of_rows) > NOTABLE_FRACTION * of_rows + entry.sampling_error
    if notable and all(direction == -way for direction, _ in causes):
        found.insert(
            0,
            f"No single cause stands out for a share {'above' if way > 0 else 'below'} its share "
            "of the rows. How its columns vary together counts too, and so do the others' tables.",
        )
    elif not found:
        found.append("Its share is about its share of the rows.")
    if not everyone:
        found.append(
            "A share is relative. The others' repeated rows, overlaps and spread move it too, and "
            "this copy of the result does not list those."
        )
    return found


def _evening(result: AnalysedResult, entry: ProviderResult) -> Iterator[Push]:
    if not result._utility.rewards_splitting:
        return
    equal = 1 / len(result._paid)
    other = entry.shares_by_utility["per-dimension"]
    drawn = abs(other - equal) - abs(entry.share - equal)
    size = max(abs(entry.share), entry.rows / result.rows)
    if drawn > NOTABLE_FRACTION * size:
        text = (
            f"The volume utility draws shares towards an equal split ({percent(equal)}). "
            f"Per dimension, its share would be {percent(other)}."
        )
        yield 1 if entry.share > other else -1, text


def _repeats(result: AnalysedResult, entry: ProviderResult, everyone: bool) -> Iterator[Push]:
    own = 1 - entry.cells / entry.rows
    others = 0.0
    if everyone:
        cells = sum(other.cells for other in result.providers) - entry.cells
        others = 1 - cells / (result.rows - entry.rows)
    if -NOTABLE_IN_OTHERS <= own - others <= NOTABLE_FRACTION:
        return
    counted = "count for less" if result.terms["alpha"] else "add next to nothing"
    against = f", against {percent(others, 0)} of the others' rows" if everyone else ""
    text = (
        f"Of its {entry.rows:,} rows, {percent(own, 0)} repeat or closely resemble another of its "
        f"rows{against}. Such rows {counted}."
    )
    yield -1 if own > others else 1, text


def _overlap(result: AnalysedResult, entry: ProviderResult, everyone: bool) -> Iterator[Push]:
    own, others, against = entry.shared_cells / entry.cells, 0.0, ""
    if everyone:
        rest = [other for other in result.providers if other is not entry]
        others = sum(other.shared_cells for other in rest) / sum(other.cells for other in rest)
        against = f", who share {percent(others, 0)} of theirs"
    if -NOTABLE_IN_OTHERS <= own - others <= NOTABLE_FRACTION:
        return
    credit = (
        "Nobody is missed for a row that another has."
        if result.terms["value"] == "leave-one-out"
        else "Those who hold a row split the credit for it."
    )
    text = (
        f"It shares {entry.shared_cells:,} of its {entry.cells:,} different rows "
        f"({percent(own, 0)}) with other providers{against}. {credit}"
    )
    yield -1 if own > others else 1, text


def _columns(summary: RowSummary) -> Iterator[Push]:
    spread, gaps = summary.spread, summary.gaps
    if absent := [quoted(c) for c in gaps if gaps[c] == 1]:
        yield -1, f"It has no values in {_phrase(absent)}, so it adds no spread there."
    lacking = sorted((c for c in gaps if NOTABLE_GAPS < gaps[c] < 1), key=lambda c: -gaps[c])
    if lacking:
        named = _phrase([f"{quoted(c)} ({percent(gaps[c], 0)})" for c in lacking])
        yield -1, f"Many of its rows lack {named}. A gap adds no spread."
    ordered = sorted((c for c in spread if gaps[c] < 1), key=lambda c: spread[c])
    wide = [column for column in reversed(ordered) if spread[column] > NOTABLE_SPREAD]
    narrow = [column for column in ordered if spread[column] < 1 / NOTABLE_SPREAD]
    for way, columns, how, effect in ((1, wide, "more", "raise"), (-1, narrow, "less", "lower")):
        if columns:
            named = _phrase([f"{quoted(c)} ({spread[c]:.2f}×)" for c in columns])
            text = f"It has {how} spread than the pool in {named}, which tends to {effect} a share."
            yield way, text


def _phrase(items: Sequence[str]) -> str:
    shown = [*items[:MOST_COLUMNS_NAMED]]
    if len(items) > len(shown):
        shown.append(f"{len(items) - len(shown)} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
