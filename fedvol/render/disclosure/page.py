"""The page that `fedvol join --dry-run` writes for a privacy officer to file."""

import json
import time
from collections.abc import Iterable, Mapping
from html import escape
from importlib.metadata import version
from pathlib import Path

from fedvol.analysis.preflight import Preflight
from fedvol.render import export
from fedvol.render.disclosure.consent import Section, sections
from fedvol.render.disclosure.leaving import amounts, promise_of
from fedvol.render.noise_trial import HOW_TO_TRY
from fedvol_client.session.invitation import Invitation
from fedvol_client.site.policy import Policy
from fedvol_core.modes import mode_of
from fedvol_core.protocol.keys import digest, fingerprint

_PAGE = """<!doctype html>
<!-- fedvol disclosure -->
<html lang="en"><head><meta charset="utf-8"><title>{title}</title><style>
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem;
        overflow-wrap: anywhere }}
h2 {{ font-size: 1.15rem; margin-top: 2rem; break-after: avoid }}
table {{ border-collapse: collapse; width: 100% }} tr {{ break-inside: avoid }}
th, td {{ text-align: left; vertical-align: top; padding: .4rem 0; border-bottom: 1px solid #ccc }}
th {{ width: 11rem }} td:empty {{ height: 2.2rem }}
</style></head><body><h1>{title}</h1>
<p>A dry run by fedvol {version} on {day}. Nothing was sent. This page holds exact figures about the
table, so keep it at your site.</p>
{body}
</body></html>
"""
_CONTROLS = (
    "A study that is not private needs fedvol join --trust-coordinator; --yes is not enough.",
    "fedvol join --review shows each message and asks before it is sent.",
    "fedvol audit prints each consent and message, and the privacy that was spent.",
    "fedvol leave has the coordinator erase this provider's submissions. It cannot recall a "
    "result, receipt or backup already made.",
)


def write_disclosure(
    path: Path,
    invitation: Invitation,
    checked: Preflight,
    has_provider_key: bool,
    policy: Policy,
    approval: str,
) -> None:
    """Write the page. `approval` is the digest of the terms and rows that it describes."""
    export.check_replaceable(path, "--report", export.is_report)
    terms = invitation.terms
    parts: dict[str, Section] = {
        "There is nothing to approve": [checked.obstacle] if checked.obstacle else [],
        **sections(invitation, has_provider_key, len(terms.providers) + len(terms.columns)),
        "The table": dict(checked.account()),
        "Notes on the table": _notes(checked),
        "How much leaves": {
            **amounts(terms, checked.cells),
            "Size": promise_of(terms).sizes,
            "Route": "Over TLS, on connections that this machine opens, or with --exchange in "
            "files that you carry.",
        },
        "Your controls": [_policy(policy), *_CONTROLS],
        "Approval": {} if checked.obstacle else _approval(approval),
        "Appendix: the terms in full": {
            "Fingerprint": fingerprint(digest(invitation.terms_json.encode())),
            **_settings(json.loads(invitation.terms_json)),
        },
    }
    page = _PAGE.format(
        title=escape(f"What {invitation.provider} would disclose to the study {terms.name}"),
        version=version("fedvol"),
        day=time.strftime("%Y-%m-%d"),
        body="\n".join(line for title in parts for line in _html(title, parts[title])),
    )
    export.write_text(path, page)


def _notes(checked: Preflight) -> list[str]:
    # Outliers and assumptions quote values, which belong in `fedvol check` and not on file.
    report = checked.loaded.report
    notes = [*report.routine, *(f"Warning: {risk}" for risk in checked.risks)]
    if count := len(checked.warnings) - len(checked.risks) + len(report.assumptions):
        notes.append(f"fedvol check has {count} remark{'s' * (count > 1)} on this table's values.")
    return [*notes, HOW_TO_TRY] if mode_of(checked.loaded.table.terms).adds_noise else notes


def _policy(policy: Policy) -> str:
    if settings := [f"{key} = {value}" for key, value in _settings(policy.settings).items()]:
        return f"The site's policy: {', '.join(settings)}."
    return "fedvol join --policy FILE refuses terms that your site does not accept. None is set."


def _approval(approval: str) -> dict[str, str]:
    meaning = "The study, its terms and the table's rows. Given it, fedvol join refuses any others."
    to_fill_in = dict.fromkeys(("Name", "Date", "Signature"), "")
    return {"Digest": f"--approved {approval}", "It stands for": meaning, **to_fill_in}


def _settings(values: Mapping[str, object]) -> dict[str, str]:
    given = (key for key in values if values[key] not in (None, [], {}))
    return {key: json.dumps(values[key], ensure_ascii=False) for key in given}


def _html(title: str, section: Section) -> Iterable[str]:
    if not section:
        return []
    if isinstance(section, list):
        return [f"<h2>{title}</h2>", *(f"<p>{escape(text)}</p>" for text in section)]
    rows = (f"<tr><th>{escape(key)}</th><td>{escape(section[key])}</td></tr>" for key in section)
    return [f"<h2>{title}</h2><table>", *rows, "</table>"]
