"""The kinds of study that the soak runs, and how each one's result is known to be right."""

import json

import fedvol
from fedvol.receipts.receipt import write_receipt
from fedvol_client.session.state import State
from tests.faults.world import overlapping, undisturbed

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
        right = _shares_of_the_drawn_noise(result, invitations, root)
    else:
        right = undisturbed(tables, **settings)
        right.pop(settings.get("judge"), None)
    told = {}
    for one in invitations:
        entries = json.loads(State(root, one).read("result.json"))["providers"]
        told |= {e["name"]: e["share"] for e in entries if e["name"] == one.provider}
    assert told.keys() == result.shares.keys() == right.keys()
    return max(abs(found[name] - right[name]) for found in (told, result.shares) for name in right)


def _shares_of_the_drawn_noise(result, invitations, root):
    """Noise has no seed. So each provider must have sent one version of each message, the result
    must rest on those, and valuing them again must give its shares."""
    used = {one.provider: one for one in result._evidence.submissions}
    for one in invitations:
        state = State(root, one)
        sent = [json.loads(line) for line in state.read("audit.jsonl").splitlines()]
        assert len({(entry["kind"], entry["sha256"]) for entry in sent}) == 3, "noise drawn twice"
        for kind in ("enrolment", "shape", "blocks"):
            document = getattr(used[one.provider], kind).SerializeToString()
            assert document == state.read(f"messages/{kind}.bin")
    write_receipt(root / "receipt.json", result)
    assert fedvol.verify(root / "receipt.json").verified
    return result.shares
