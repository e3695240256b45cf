"""One self-contained page that explains a result. It needs the report extra.

The page is made from the result alone, so a provider's can show only what its copy holds.
"""

from collections.abc import Iterable, Iterator, Mapping

import jinja2
from markupsafe import Markup

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.sensitivity import Comparison, lists_everyone
from fedvol.render.explaining import RowSummary, copy_for, own_entry, row_summaries
from fedvol.render.figures import percent
from fedvol.render.paying import basis_sentence, pays
from fedvol.render.report import charts, facts, wording
from fedvol.render.scores import fitted_terms, judge_sentence, model_sentence, score_sentence
from fedvol_client.row_counts import RowCounts
from fedvol_core.errors import printable
from fedvol_core.results.result import ProviderResult
from fedvol_core.wording.money import money, with_currency


def render(
    result: AnalysedResult, counts: Mapping[str, RowCounts] | None = None, is_draft: bool = False
) -> str:
    """The page. `counts` are of the tables that were read on this machine, by provider."""
    return _page(result, own_entry(result), counts or {}, row_summaries(result), is_draft)


def render_statement(
    result: AnalysedResult,
    name: str,
    counts: Mapping[str, RowCounts] | None = None,
    is_draft: bool = False,
) -> str:
    """The page for one provider, with no other's figures, whatever `publish` says."""
    return next(statements(result, [name], counts, is_draft))


def statements(
    result: AnalysedResult,
    names: Iterable[str],
    counts: Mapping[str, RowCounts] | None = None,
    is_draft: bool = False,
) -> Iterator[str]:
    """`render_statement` for each name."""
    known = row_summaries(result)
    for name in names:
        copy, own = copy_for(result, name), {name: known[name]} if name in known else {}
        yield _page(copy, copy.providers[0], counts or {}, own, is_draft)


def _page(
    result: AnalysedResult,
    own: ProviderResult | None,
    counts: Mapping[str, RowCounts],
    known: Mapping[str, RowSummary],
    is_draft: bool,
) -> str:
    terms, entries = fitted_terms(result), facts.entries_of(result, counts, known)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "number": "{:,}".format,
        "money": money,
        "with_currency": with_currency,
        "points": wording.points,
    }
    return environment.get_template("page.html").render(
        result=result,
        terms=terms,
        is_draft=is_draft,
        entries=entries,
        own=next((entry for entry in entries if entry.result is own), None),
        everyone=lists_everyone(result),
        count=len(result._paid),
        few=len(entries) <= facts.FEW,
        explained=facts.worth_explaining(entries),
        coalitions=facts.coalitions_of(result, entries),
        overlap=facts.overlap_of(result),
        spread=None if result._utility.is_judged else facts.spread_of(entries),
        helping=facts.helping_of(entries),
        score_sentence=score_sentence(result),
        model_sentence=model_sentence(result),
        basis_sentence=basis_sentence(result) if pays(terms) else "",
        judge_sentence=judge_sentence(result),
        flags=facts.flags_of(entries),
        variations=result.sensitivity,
        compared=Comparison.of(result, result.sensitivity),
        charts=charts,
        wording=wording,
    )


def as_text(value: object) -> object:
    """Control characters, such as those that reverse text, are spelled out."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
