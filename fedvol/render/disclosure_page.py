"""The page that `fedvol join --dry-run` writes for a privacy officer to file."""

import json
import time
from collections.abc import Iterable, Sequence
from html import escape
from importlib.metadata import version
from pathlib import Path

import numpy as np

from fedvol.analysis.preflight import Preflight
from fedvol.render import consent
from fedvol.render.leaving import amounts, what_leaves
from fedvol_client.session.invitation import Invitation
from fedvol_core.crypto.keys import digest, fingerprint
from fedvol_core.errors import InputError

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
    path: Path, invitation: Invitation, checked: Preflight, has_provider_key: bool
) -> None:
    if path.exists():
        with path.open(encoding="utf-8", errors="replace") as file:
            if file.read(len(_START)) != _START:
                raise InputError(f"{path} exists and is something else. Pass another --report.")
    path.write_text(_page(invitation, checked, has_provider_key), encoding="utf-8")


def _page(invitation: Invitation, checked: Preflight, has_provider_key: bool) -> str:
    terms, table = invitation.terms, checked.loaded.table
    title = f"What {invitation.provider} would disclose to the study {terms.name}"
    leaves = zip(what_leaves(terms), amounts(terms, checked.cells), strict=True)
    moments = table.moments
    deviations = np.sqrt(moments.squares / np.maximum(moments.count, 1))
    sent_first = zip(terms.features, moments.count, moments.mean, deviations, strict=True)
    settings = {
        k: v for k, v in json.loads(invitation.terms_json).items() if v not in (None, [], {})
    }
    parts = [
        f"<h1>{escape(title)}</h1>",
        _paragraph(
            f"A dry run by fedvol {version('fedvol')} on {time.strftime('%Y-%m-%d')}. Nothing was "
            "sent. This page holds column summaries but no row and no secret.",
            "quiet",
        ),
        _paragraph(
            "The study measures what share of the pooled data's value each provider brings, from "
            f"summaries of each one's table. No row is sent. {consent.NOT_PRIVATE}"
        ),
        *([_paragraph(checked.obstacle, "warning")] if checked.obstacle else []),
        "<h2>Words used here</h2>",
        _table(_glossary(checked)),
        "<h2>Terms</h2>",
        _table(consent.terms_entries(invitation, len(terms.providers) + len(terms.columns))),
        "<h2>The table</h2>",
        _list(checked.loaded.report.routine),
        _table([*checked.account(), ("Digest", table.digest)]),
        *_warnings(checked),
        "<h2>What leaves, round by round</h2>",
        _table([(*entry, amount) for entry, amount in leaves], ("Round", "What", "How much")),
        _paragraph(
            "All of it travels over TLS, on connections that this machine opens. The number of "
            "cells is an estimate: it depends on the pooled scale. If the client has to decline, "
            "it sends its reason, which may give a count of rows or cells."
        ),
        "<h2>Who learns what</h2>",
        _table(consent.who_learns(terms)),
        "<h2>Limits</h2>",
        _list(consent.limits(terms, has_provider_key)),
        "<h2>Your controls</h2>",
        _list(
            [
                "fedvol join --review shows each message and asks before it is sent.",
                "fedvol audit prints every message that was sent.",
                "fedvol leave has the coordinator erase this provider's submissions. It cannot "
                "recall a result, receipt or backup already made.",
                "The coordinator erases tokens once it has matched them, and keeps the rest until "
                "the operator deletes the study.",
            ]
        ),
        "<h2>Approval</h2>",
        _table([("Name", ""), ("Date", ""), ("Signature", "")], kind="approval"),
        "<h2>Appendix: the figures sent on enrolling</h2>",
        _table(
            [(name, f"{n:,}", f"{mean:.6g}", f"{sd:.6g}") for name, n, mean, sd in sent_first],
            ("Feature", "Distinct rows", "Mean", "Deviation"),
        ),
        "<h2>Appendix: the terms in full</h2>",
        _paragraph(f"Fingerprint: {fingerprint(digest(invitation.terms_json.encode()))}", "quiet"),
        "<pre>{}</pre>".format(
            escape(
                "\n".join(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in settings.items())
            )
        ),
    ]
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    body = "\n".join(parts)
    return f'{_START}<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'


def _glossary(checked: Preflight) -> list[tuple[str, str]]:
    table = checked.loaded.table
    cell = f"A box of a grid, {table.terms.omega:g} standard deviations wide in every column."
    for grid in checked.occupancy:
        if grid.omega == table.terms.omega:
            cell += (
                f" About {grid.rows_alone / grid.cells:.0%} of this table's cells hold a single "
                "distinct row, so a cell often stands for one record."
                if 2 * grid.rows_alone > grid.cells
                else f" About {grid.rows_alone:,} of this table's cells hold a single distinct row."
            )
    return [
        ("Coordinator", "The server that receives the summaries. The study's operator runs it."),
        ("Cell", cell),
        (
            "Token, tag",
            "Pseudonyms of a cell and of its rows' place in it, made with a secret that the "
            "providers have and the coordinator should not. With that secret they can be guessed.",
        ),
        (
            "Gram matrix",
            "For each pair of columns, one sum over many cells. Correlations follow from it.",
        ),
    ]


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
