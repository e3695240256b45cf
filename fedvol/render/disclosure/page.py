"""The page that `fedvol join --dry-run` writes for a privacy officer to file."""

import json
import time
from collections.abc import Iterable, Sequence
from html import escape
from importlib.metadata import version
from pathlib import Path

import numpy as np

from fedvol.analysis.preflight import Preflight
from fedvol.render import export, forecast
from fedvol.render.disclosure import consent
from fedvol.render.disclosure.leaving import (
    amounts,
    declares,
    promise_of,
    what_leaves,
    what_leaves_each_site,
)
from fedvol.render.disclosure.promises import Promise
from fedvol_client.session.invitation import Invitation
from fedvol_client.site.policy import Policy
from fedvol_core.errors import InputError
from fedvol_core.protocol.keys import digest, fingerprint

_START = "<!doctype html>\n<!-- fedvol disclosure -->\n"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 52rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin-bottom: 0 }
h2 { font-size: 1.15rem; margin-top: 2rem; break-after: avoid }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .35rem .8rem .35rem 0;
         border-bottom: 1px solid #d5dae1 }
th { white-space: nowrap } tr { break-inside: avoid }
pre { white-space: pre-wrap; font-size: .8rem } .quiet { color: #566070 }
.warning { border-left: 4px solid #b45309; padding-left: .8rem }
.approval td { height: 2.2rem; width: 75% }
@media print { body { font-size: 10.5pt; margin: 0 } }
"""


def write_disclosure(
    path: Path,
    invitation: Invitation,
    checked: Preflight,
    has_provider_key: bool,
    policy: Policy,
    approval: str,
) -> None:
    """Write the page. `approval` is the digest of the terms and rows that it describes."""
    if path.exists():
        with path.open(encoding="utf-8", errors="replace") as file:
            if file.read(len(_START)) != _START:
                raise InputError(f"{path} exists and is something else. Pass another --report.")
    title = escape(
        f"What {invitation.provider} would disclose to the study {invitation.terms.name}"
    )
    parts = [
        f"<h1>{title}</h1>",
        *_disclosure(invitation, checked, promise_of(invitation.terms, has_provider_key)),
        *_decision(checked, policy, approval),
        *_appendices(invitation, checked),
    ]
    head = f'<meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
    body = "\n".join(parts)
    page = f'{_START}<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'
    export.write_text(path, page)


def _disclosure(invitation: Invitation, checked: Preflight, promise: Promise) -> list[str]:
    terms = invitation.terms
    leaves = zip(what_leaves(terms), amounts(terms, checked.cells), strict=True)
    return [
        _paragraph(
            f"A dry run by fedvol {version('fedvol')} on {time.strftime('%Y-%m-%d')}. Nothing was "
            "sent. This page holds exact figures about the table, so keep it at your site.",
            "quiet",
        ),
        *([_paragraph(checked.obstacle, "warning")] if checked.obstacle else []),
        _paragraph(what_leaves_each_site(terms)[0]),
        "<h2>What this study guarantees</h2>",
        *map(_paragraph, promise.guarantee),
        "<h2>Terms</h2>",
        _table(consent.terms_entries(invitation, len(terms.providers) + len(terms.columns))),
        "<h2>The table</h2>",
        _list(checked.loaded.report.routine),
        _table(checked.account()),
        *_warnings(checked),
        *_forecast(checked),
        "<h2>Words used here</h2>",
        _table(_glossary(checked)),
        "<h2>What leaves, round by round</h2>",
        _table([(*entry, amount) for entry, amount in leaves], ("Round", "What", "How much")),
        _paragraph(
            "All of it travels over TLS, on connections that this machine opens, or with "
            f"--exchange in files that you carry. {promise.sizes}"
        ),
        "<h2>Who learns what</h2>",
        _table(consent.who_learns(terms, promise)),
        "<h2>Limits</h2>",
        _list(promise.limits),
    ]


def _forecast(checked: Preflight) -> list[str]:
    if not checked.forecasts:
        return []
    headings = [heading.capitalize() for heading in forecast.HEADINGS]
    return [
        "<h2>What the noise would do to the shares</h2>",
        _paragraph(forecast.introduction(checked.forecasts)),
        _table(forecast.rows(checked.forecasts, checked.loaded.table.terms.epsilon), headings),
    ]


def _decision(checked: Preflight, policy: Policy, approval: str) -> list[str]:
    settings = ", ".join(f"{key} = {_shown(value)}" for key, value in policy.settings.items())
    controls = [
        f"The site's policy: {settings}."
        if settings
        else "fedvol join --policy FILE refuses terms that your site does not accept. None is set.",
        "A study that is not private needs fedvol join --trust-coordinator; --yes is not enough.",
        "fedvol join --review shows each message and asks before it is sent.",
        "fedvol audit prints each consent and message, and the privacy that was spent.",
        "fedvol leave has the coordinator erase this provider's submissions. It cannot recall a "
        "result, receipt or backup already made.",
    ]
    approving = [
        _paragraph(
            "This digest stands for the study, its terms and the table's rows. Given it, fedvol "
            "join refuses any others."
        ),
        f"<pre>--approved {approval}</pre>",
        _table([("Name", ""), ("Date", ""), ("Signature", "")], kind="approval"),
    ]
    nothing = [_paragraph("There is nothing to approve: see the reason at the top.", "warning")]
    return [
        "<h2>Your controls</h2>",
        _list(controls),
        "<h2>Approval</h2>",
        *(nothing if checked.obstacle else approving),
    ]


def _appendices(invitation: Invitation, checked: Preflight) -> list[str]:
    terms, moments, parts = invitation.terms, checked.loaded.table.moments, []
    if declares(terms, "moments"):
        deviations = np.sqrt(moments.squares / np.maximum(moments.count, 1))
        sent = zip(terms.features, moments.count, moments.mean, deviations, strict=True)
        parts += [
            "<h2>Appendix: the figures sent on enrolling</h2>",
            _table(
                [(name, f"{n:,}", f"{mean:.6g}", f"{sd:.6g}") for name, n, mean, sd in sent],
                ("Feature", "Distinct rows", "Mean", "Deviation"),
            ),
        ]
    settings = json.loads(invitation.terms_json).items()
    lines = (f"{key} = {_shown(value)}" for key, value in settings if value not in (None, [], {}))
    return [
        *parts,
        "<h2>Appendix: the terms in full</h2>",
        _paragraph(f"Fingerprint: {fingerprint(digest(invitation.terms_json.encode()))}", "quiet"),
        "<pre>{}</pre>".format(escape("\n".join(lines))),
    ]


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _glossary(checked: Preflight) -> list[tuple[str, str]]:
    terms = checked.loaded.table.terms
    words = [("Coordinator", "The server that receives the summaries. The operator runs it.")]
    if declares(terms, "cell-tokens"):
        tokens = (
            "Pseudonyms of a cell and of its rows' place in it, made with a secret that the "
            "providers have and the coordinator should not. With that secret they can be guessed. "
            "The coordinator erases them once it has matched them."
        )
        words += [("Cell", _cell(checked)), ("Token, tag", tokens)]
    if not declares(terms, "grams"):
        return words
    gram = "For each pair of columns, one sum over many rows. Correlations follow from it."
    return [*words, ("Gram matrix", gram)]


def _cell(checked: Preflight) -> str:
    omega = checked.loaded.table.terms.omega
    cell = f"A box of a grid, {omega:g} standard deviations wide in every column."
    for grid in checked.occupancy:
        if grid.omega == omega:
            cell += (
                f" About {grid.rows_alone / grid.cells:.0%} of this table's cells hold a single "
                "distinct row, so a cell often stands for one record."
                if 2 * grid.rows_alone > grid.cells
                else f" About {grid.rows_alone:,} of this table's cells hold a single distinct row."
            )
    return cell


def _warnings(checked: Preflight) -> list[str]:
    # Outliers and assumptions quote values, which belong in `fedvol check` and not on file.
    texts = list(checked.risks)
    if count := len(checked.warnings) - len(texts) + len(checked.loaded.report.assumptions):
        texts.append(f"fedvol check has {count} remark{'s' * (count > 1)} on this table's values.")
    return [_paragraph(text, "warning") for text in texts]


def _paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def _list(items: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(item)}</li>" for item in items) + "</ul>"


def _table(rows: Iterable[Sequence[str]], headings: Sequence[str] = (), kind: str = "") -> str:
    lines = ["".join(f"<th>{escape(heading)}</th>" for heading in headings)] if headings else []
    for label, *cells in rows:
        lines.append(f"<th>{escape(label)}</th>" + "".join(f"<td>{escape(c)}</td>" for c in cells))
    return f'<table class="{kind}">' + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
