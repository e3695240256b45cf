"""What becomes of the studies and receipts of release 0.2.0, whose rounds may be gone."""

import json
import sqlite3
import tomllib
from contextlib import closing

import pytest

import fedvol
from fedvol.api.operator import Operator
from fedvol_core.errors import FedvolError
from fedvol_core.protocol.phases import Phase
from fedvol_core.terms import parse_terms
from fedvol_server.transport.server import Server
from tests import support
from tests.faults.world import World, wait_until

RECOMPUTED = ("trusted-volume", "trusted-payment")
GOING_ON = ("trusted-payment-shape",)
RETIRED = (
    *("private-enrol", "private-shape", "private-blocks", "private-valuing"),
    *("private-peers-blocks", "trusted-regression-blocks"),
    *("trusted-peers-cells", "trusted-judge-blocks"),
)


@pytest.fixture
def served(modes):
    """The operator of the stored coordinator, and a function that runs a provider's client once."""
    state = modes / "coordinator"
    with Server(state, "127.0.0.1:0", durable=False) as server, Operator(state) as operator:

        def join(study, name):
            path = modes / "invitations" / study / f"{name}.invite"
            values = json.loads(path.read_text())
            values["coordinator"]["address"] = server.address
            path.write_text(json.dumps(values))
            folder = modes / "providers" / name
            return fedvol.join(
                path,
                modes / f"{name}.csv",
                state=folder,
                wait=False,
                again=True,
                trust_coordinator=True,
            )

        yield operator, join


def test_every_receipt_is_checked_as_far_as_its_arithmetic_remains(modes):
    receipts = sorted(modes.glob("receipts/*.operator.json"))
    assert len(receipts) == 11
    for path in receipts:
        study = path.name.split(".")[0]
        found = fedvol.verify(path)
        assert found.verified and "The signatures hold" in found.findings.confirmed[0], study
        recomputed = study in (*RECOMPUTED, "trusted-review")
        assert ("The result follows" in str(found)) == recomputed, study
        assert ("needs that release" in str(found)) != recomputed, study
        if recomputed:
            assert fedvol.verify(path, {"a": modes / "a.csv"}).verified, study
            assert not fedvol.verify(path, {"a": modes / "b.csv"}).verified, study
        else:
            with pytest.raises(fedvol.InputError, match="So does checking rows"):
                fedvol.verify(path, {"a": modes / "b.csv"})


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("study", GOING_ON)
def test_a_study_whose_rounds_remain_finishes(served, study):
    operator, join = served
    wait_until(lambda: None not in [join(study, name) for name in "abc"])
    assert sum(operator.result(study).shares.values()) == pytest.approx(1)


def test_a_study_whose_rounds_are_gone_keeps_all_that_it_holds(modes):
    def documents():
        with closing(sqlite3.connect(modes / "coordinator" / "store.sqlite")) as db:
            return db.execute("SELECT document, start, data FROM chunks").fetchall()

    before = documents()
    with closing(World(modes)) as world:
        for study in RETIRED:
            status = world.operator.status(study)
            assert status.phase is Phase.FAILED and "must be run again" in status.reason
    assert documents() == before


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_its_providers_hear_that_it_must_be_run_again_and_its_terms_start_a_new_one(served, modes):
    operator, join = served
    for study, name in (("private-shape", "a"), ("private-enrol", "b")):
        with pytest.raises(FedvolError, match="must be run again"):
            join(study, name)
    said = support.fedvol("study", "terms", "private-shape", "--state", modes / "coordinator")
    terms = parse_terms(tomllib.loads(said.stdout) | {"name": "again"})
    assert len(operator.create(terms)) == 3
    assert terms.columns == operator.status("private-shape").terms.columns


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("study", ["private-review", "trusted-review"])
def test_a_result_under_review_is_published_and_fetched(served, study, tmp_path):
    operator, join = served
    operator.publish(study)
    result = join(study, "b")
    assert result.shares == {"b": operator.result(study).shares["b"]}
    result.write_receipt(tmp_path / "b.json")
    assert 'those of "b"' in fedvol.verify(tmp_path / "b.json").findings.confirmed[0]
