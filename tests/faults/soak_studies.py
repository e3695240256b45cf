"""The kinds of study that the soak runs, and how each one's result is known to be right."""

import json

import numpy as np

from fedvol.receipts.verification import verify
from fedvol_client.session.state import State
from fedvol_core.games import value
from fedvol_core.results.authenticity import check_evidence
from fedvol_core.results.evidence import pool_from
from tests.faults.world import overlapping, undisturbed
from tests.support import table_of

TOLERANCE = 1e-9  # the study secret orders the cells, and so the sums

_PRIVATE = {"epsilon": 3, "column": {f"x{i}": {"min": -8, "max": 8} for i in range(1, 6)}}
_PREDICTION = {"utility": "prediction", "target": "x5"}
# Studies take these in turn. Three in a row cover both releases, and both kinds of utility.
KINDS = {
    "volume": {},
    "private": _PRIVATE,
    "prediction by peers": _PREDICTION,
    "bounded": {"max_influence": 1},
    "private prediction": _PRIVATE | _PREDICTION | {"judge": "c"},
    "per-dimension": {"utility": "per-dimension"},
    "prediction by a judge": _PREDICTION | {"judge": "c"},
}


def drawn_study(number, dice):
    """A study's kind, its tables and its settings."""
    kind = list(KINDS)[number % len(KINDS)]
    providers = dice.choice([3, 4] if "target" in KINDS[kind] else [2, 2, 3, 4])
    sizes = [dice.randint(120, 300) for _ in range(providers)]
    if number % 8 == 0:
        sizes[0] = 30_000  # two chunks, so that kills and cuts fall within an upload
    tables = overlapping(*sizes, seed=dice.getrandbits(32))
    for rows in tables.values():
        rows[:, 4] += rows[:, 0] + rows[:, 1]  # something to predict
    settings = {"name": f"study-{number}", "publish": dice.choice(["own", "all"])}
    return kind, tables, settings | {"review": number % 3 == 1} | KINDS[kind]


def largest_error(result, invitations, root, tables, settings):
    """How far the operator's and the providers' shares are from the right ones."""
    if "epsilon" in settings:
        right = _shares_of_the_drawn_noise(result._evidence, invitations, root, tables)
    else:
        right = undisturbed(tables, **settings)
    right.pop(settings.get("judge"), None)
    assert result.shares.keys() == right.keys()
    told = [*result.shares.items()]
    for one in invitations:
        entries = json.loads(State(root, one).read("result.json"))["providers"]
        due = right.keys() if settings["publish"] == "all" else right.keys() & {one.provider}
        assert {entry["name"] for entry in entries} == due, f"{one.provider} saw the wrong shares"
        told += [(entry["name"], entry["share"]) for entry in entries]
    return np.max([abs(share - right[name]) for name, share in told])  # which keeps a NaN


def _shares_of_the_drawn_noise(evidence, invitations, root, tables):
    """Noise has no seed. So each provider must have sent one version of each message, the result
    must rest on those, and they must fit the rows. Returns the shares that they give."""
    used = {one.provider: one for one in evidence.submissions}
    for one in invitations:
        state = State(root, one)
        sent = [json.loads(line) for line in state.read("audit.jsonl").splitlines()]
        assert len({(entry["kind"], entry["sha256"]) for entry in sent}) == 3, "noise drawn twice"
        for kind in ("enrolment", "shape", "blocks"):
            document = getattr(used[one.provider], kind).SerializeToString()
            assert document == state.read(f"messages/{kind}.bin")
    known = check_evidence(evidence)
    delivered = {name: table_of([rows], known.terms) for name, rows in tables.items()}
    findings = verify(evidence, known, delivered)
    assert not (findings.mismatches or findings.unchecked), findings
    return dict(zip(known.members, value(pool_from(evidence)).shares.tolist(), strict=True))
