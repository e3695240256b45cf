"""One self-contained page that explains a result. It needs the report extra.

The page is made from the result alone, so a provider's can show only what its copy holds.
"""

from collections.abc import Mapping

import jinja2
from markupsafe import Markup

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.sensitivity import largest_move, lists_everyone
from fedvol.render.explaining import own_entry
from fedvol.render.figures import percent
from fedvol.render.report import charts, facts, wording
from fedvol.render.scores import judge_sentence, score_sentence
from fedvol_client.row_counts import RowCounts
from fedvol_core.errors import printable
from fedvol_core.wording.money import money, with_currency


def render(result: AnalysedResult, counts: Mapping[str, RowCounts] | None = None) -> str:
    """The page. `counts` are of the tables that were read on this machine, by provider."""
    terms = result._terms
    entries = facts.entries_of(result, counts or {})
    own = own_entry(result)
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
        judge_sentence=judge_sentence(result),
        flags=facts.flags_of(entries),
        variations=result.sensitivity,
        largest_move=largest_move,
        charts=charts,
        wording=wording,
    )


def as_text(value: object) -> object:
    """Control characters, such as those that reverse text, are spelled out."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
