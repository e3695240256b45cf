"""The kinds of study that the soak runs, and how each one's result is known to be right."""

import json

import numpy as np

from fedvol.receipts.findings import Findings
from fedvol.receipts.noisy_sums import hold_noisy_sums
from fedvol_core.games import value
from fedvol_core.modes import mode_of
from fedvol_core.protocol.keys import digest
from fedvol_core.results.authenticity import check_evidence
from tests.faults.world import overlapping, undisturbed
from tests.privacy.parts import bounded
from tests.support import table_of

TOLERANCE = 1e-9  # the study secret orders the cells, and so the sums

_PRIVATE, _PREDICTION = {"epsilon": 3}, {"target": "x3"}
# Studies take these in turn. A private study finds its ranges, unless its kind says otherwise.
KINDS = [
    ("private", _PRIVATE),
    ("trusted", {}),
    ("private prediction", _PRIVATE | _PREDICTION),
    ("private", _PRIVATE),
    ("private, with a budget", _PRIVATE | {"budget": "1000"}),
    ("private, with bounds", _PRIVATE | bounded(3, -8, 8)),
    ("private", _PRIVATE),
    ("trusted prediction", _PREDICTION),
    ("private prediction by a judge", _PRIVATE | _PREDICTION | {"judge": "c"}),
    ("private", _PRIVATE),
    ("trusted, with a budget", {"budget": "1000"}),
]


def drawn_study(number, dice):
    """A study's kind, its tables and its settings."""
    kind, settings = KINDS[number % len(KINDS)]
    providers = 3 if "target" in settings else dice.choice([2, 2, 2, 3])
    sizes = [dice.randint(300, 500) for _ in range(providers)]
    columns = 3
    if kind == "trusted" and number % 4 == 0:
        sizes[0], columns = 30_000, 5  # two chunks, so that kills and cuts fall within an upload
    tables = overlapping(*sizes, seed=dice.getrandbits(32), columns=columns)
    finds_ranges = "epsilon" in settings and "column" not in settings
    shift = dice.choice([0, 2_000, 1e6]) if finds_ranges else 0  # a far one takes more rounds
    for rows in tables.values():
        rows[:, 2] += rows[:, 0] + rows[:, 1]  # something to predict
        rows[:, 0] += shift
    named = {"name": f"study-{number}", "publish": dice.choice(["own", "all"])}
    return kind, tables, settings | named | {"review": number % 3 == 1}


def largest_error(result, sites, settings):
    """How far the operator's and the providers' shares are from the right ones."""
    if "epsilon" in settings:
        right = _shares_of_the_drawn_noise(result._evidence, sites)
    else:
        right = undisturbed({site.name: site.rows for site in sites}, **settings)
    right.pop(settings.get("judge"), None)
    assert result.shares.keys() == right.keys()
    told = [*result.shares.items()]
    for site in sites:
        entries = json.loads(site.state.read("result.json"))["providers"]
        due = right.keys() if settings["publish"] == "all" else right.keys() & {site.name}
        assert {entry["name"] for entry in entries} == due, f"{site.name} saw the wrong shares"
        told += [(entry["name"], entry["share"]) for entry in entries]
    return np.max([abs(share - right[name]) for name, share in told])  # which keeps a NaN


def _shares_of_the_drawn_noise(evidence, sites):
    """Noise has no seed. So each provider must have sent one version of each message, the result
    must rest on those, and they must fit the rows. Returns the shares that they give."""
    used = {one.provider: [one.enrolment, *one.answers] for one in evidence.submissions}
    for site in sites:
        site.counts["draws lost to a kill before they were saved"] += check_draws(
            site.witness.read_text(), [one.SerializeToString() for one in used[site.name]]
        )
        site.counts["noisy messages"] += len(used[site.name])
    known, findings = check_evidence(evidence), Findings()
    mode = mode_of(known.terms)
    delivered = {site.name: table_of([site.rows], known.terms) for site in sites}
    hold_noisy_sums(findings, evidence, known, mode, delivered, {})
    assert len(findings.inconclusive) == len(sites) and not findings.mismatches, findings
    return dict(zip(known.members, value(mode.pool(evidence)).shares.tolist(), strict=True))


def check_draws(witnessed, messages):
    """No noise was drawn for a round that had some saved, and nothing but `messages` was sent.

    Returns how many draws died with their process, which nobody can have seen.
    """
    events = [tuple(line.split()) for line in witnessed.splitlines()]
    for place, (event, round) in enumerate(events):
        assert event != "drew" or ("saved", round) not in events[:place], "noise was drawn again"
    sent = {what for event, what in events if event == "sent"}
    assert sent == {digest(message).hex() for message in messages}, "another message was sent"
    draws = [what for event, what in events if event == "drew"]
    assert len(set(draws)) == len(messages)
    return len(draws) - len(messages)
