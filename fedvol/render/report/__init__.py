"""One self-contained page that explains a result. It needs the report extra.

The page is made from the result alone, so a provider's can show only what its copy holds.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jinja2
from markupsafe import Markup

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.sensitivity import WhatIfs, lists_everyone
from fedvol.render import explaining, paying, scores, terms
from fedvol.render.disclosure.leaving import what_leaves_each_site
from fedvol.render.figures import percent
from fedvol.render.report import facts
from fedvol_client.row_counts import RowCounts
from fedvol_core.errors import printable
from fedvol_core.results.result import ProviderResult
from fedvol_core.wording.money import money, with_currency


def _as_text(value: object) -> object:
    """Control characters, such as those that reverse text, are spelled out."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


# The console's templates have these too.
OPTIONS: dict[str, Any] = {
    "undefined": jinja2.StrictUndefined,
    "finalize": _as_text,
    "trim_blocks": True,
    "lstrip_blocks": True,
}
FILTERS = {"percent": percent, "number": "{:,}".format, "with_currency": with_currency}
GLOBALS = {
    "explaining": explaining,
    "money": money,
    "paying": paying,
    "scores": scores,
    "terms_said": terms,
    "what_leaves_each_site": what_leaves_each_site,
}

_templates = jinja2.Environment(loader=jinja2.PackageLoader(__name__), autoescape=True, **OPTIONS)
_templates.filters |= FILTERS
_templates.globals |= GLOBALS | {"facts": facts}


def render(
    result: AnalysedResult, counts: Mapping[str, RowCounts] | None = None, is_draft: bool = False
) -> str:
    """The page. `counts` are of the tables that were read on this machine, by provider."""
    own, known = explaining.own_entry(result), explaining.row_summaries(result)
    return _page(result, own, counts or {}, known, is_draft)


def render_statement(result: AnalysedResult, name: str, is_draft: bool = False) -> str:
    """The page for one provider, with no other's figures, whatever `publish` says."""
    return next(statements(result, [name], {}, is_draft))


def statements(
    result: AnalysedResult, names: Iterable[str], counts: Mapping[str, RowCounts], is_draft: bool
) -> Iterator[str]:
    """`render_statement` for each name."""
    known = explaining.row_summaries(result)
    for name in names:
        copy = explaining.copy_for(result, name)
        yield _page(copy, copy.providers[0], counts, known, is_draft)


def _page(
    result: AnalysedResult,
    own: ProviderResult | None,
    counts: Mapping[str, RowCounts],
    known: Mapping[str, explaining.RowSummary],
    is_draft: bool,
) -> str:
    entries = sorted(result.providers, key=lambda entry: -entry.share)
    return _templates.get_template("page.html").render(
        result=result,
        terms=scores.fitted_terms(result),
        is_draft=is_draft,
        entries=entries,
        own=own,
        counts=counts,
        known=known,
        everyone=lists_everyone(result),
        few=len(entries) <= facts.FEW,
        notable=facts.notable(result, entries),
        alone=facts.alone_and_missed(result),
        spread=None if result._utility.is_judged else facts.spread_of(entries, known),
        flags=facts.flags_of(entries),
        variations=result.sensitivity,
        compared=WhatIfs.of(result, result.sensitivity),
    )
