"""What a study that sets nothing keeps from its operator, and what a simulation does not."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import fedvol
from fedvol.receipts.receipt import read_evidence
from fedvol.render.disclosure.leaving import promise_of
from fedvol_client.private import noise
from fedvol_client.readable import describe
from fedvol_core.private.accounting import Noise
from fedvol_core.results.evidence import pool_from
from fedvol_protos import documents_pb2 as pb
from tests.privacy.parts import private_mode

COLUMNS = ["age", "weight", "height", "outcome"]
PATIENT = np.array([71, 93.4, 181.2, 1])
TERMS = pytest.mark.parametrize(
    "terms", [{}, {"trust_coordinator": True}], ids=["default", "trusted"]
)


def ward(seed):
    random = np.random.default_rng(seed)
    measured = random.normal([60, 78, 170], [12, 14, 9], size=(400, 3))
    return np.c_[measured, random.random(400) < 0.3]


def totals(federation, folder, name, tables, terms):
    """Each table's column totals, as the operator's receipt of a real study gives them."""
    invitations = federation.create_study(name=name, providers=[*tables], columns=COLUMNS, **terms)
    # Each site has a state folder of its own, so that no client knows of the other table.
    options = {n: {"state": folder / name / n, "wait": False} | terms for n in tables}
    while federation._operator.wait(name).phase.is_collecting:
        for site, rows in tables.items():
            fedvol.join(invitations[site], rows, **options[site])
    federation.result(name).write_receipt(receipt := folder / f"{name}.receipt")
    return [
        one.moments.count * one.moments.mean for one in pool_from(read_evidence(receipt)).profiles
    ]


def is_the_patient(reading):
    # Noise moves each total by hundreds of these margins, so all four never fit by chance.
    return bool((np.abs(reading - PATIENT) < [0.5, 0.5, 0.5, 0.05]).all())


@TERMS
def test_two_studies_a_patient_apart_give_the_patient_only_if_trusted(
    fedvol_federation, tmp_path, terms
):
    before, after = (
        totals(fedvol_federation, tmp_path, name, {"a": rows, "b": ward(1)}, terms)[0]
        for name, rows in [("before", ward(0)), ("after", np.vstack([ward(0), PATIENT]))]
    )
    assert is_the_patient(after - before) == bool(terms)


@TERMS
def test_two_providers_a_row_apart_give_the_row_only_if_trusted(fedvol_federation, tmp_path, terms):
    tables = {"a": ward(0), "b": np.vstack([ward(0), PATIENT]), "c": ward(1)}
    a, b, _ = totals(fedvol_federation, tmp_path, "one", tables, terms)
    assert is_the_patient(b - a) == bool(terms)


def test_the_coordinator_of_a_private_study_does_not_import_opendp(tmp_path):
    """Here it cannot be imported, and the coordinator takes the study to its end."""
    program = "import sys; sys.modules['opendp'] = None; from fedvol.cli import main; main()"
    serve = ["serve", "--state", tmp_path / "coordinator", "--listen", "127.0.0.1:0"]
    command = [sys.executable, "-c", program, *serve]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("listening" in line for line in server.stderr)
            with fedvol.Operator(tmp_path / "coordinator") as operator:
                operator.create(
                    name="s", providers=["a", "b"], columns=COLUMNS, invitations=tmp_path
                )
                while (status := operator.wait("s")).phase.is_collecting:
                    for seed, name in enumerate("ab"):
                        fedvol.join(
                            tmp_path / f"{name}.invite",
                            ward(seed),
                            state=tmp_path / name,
                            wait=False,
                        )
                assert status.has_result and operator.result("s").privacy["epsilon"] == 3
        finally:
            server.terminate()


def test_noise_is_drawn_in_slices_so_that_ctrl_c_is_prompt(monkeypatch):
    sizes, draw = [], noise._gaussian(asked := Noise(scale=1000.0, sensitivity=1.0, rho=1.0))
    monkeypatch.setattr(
        noise, "_gaussian", lambda _: lambda sums: sizes.append(len(sums)) or draw(sums)
    )
    sums = 10**6 * np.arange(10_000)
    added = noise.with_noise(sums, asked) - sums
    assert sizes == [8192, 1808]
    assert 900 < added[:8192].std() < 1100 and 900 < added[8192:].std() < 1100


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_simulation_withholds_rows_only_when_it_rehearses_a_trusted_study(data):
    cards = pl.read_csv(data / "credit_card/creditcard_sample.csv", infer_schema_length=None)
    cards = cards.select(pl.col(r"^V\d$"))
    tables = {name: cards[100 * at : 100 * (at + 1)] for at, name in enumerate("abc")}
    plain = fedvol.simulate(tables, check=True)
    assert [one.rows for one in plain.providers] == [100] * 3
    assert plain.shares == pytest.approx(plain.pooled_shares, abs=1e-9)
    rehearsed = fedvol.simulate(tables, trust_coordinator=True)
    assert sum(one.rows for one in rehearsed.providers) < 300


def test_the_promise_of_a_private_study_names_what_gets_no_noise():
    promise = promise_of(private_mode(2).terms)
    assert "within the limits" in promise.guarantee[0]
    for unnoised in ("take part", "how long", "checks before joining", "may quote a row"):
        assert any(unnoised in limit for limit in promise.limits)


def test_a_spelled_out_answer_names_its_topic():
    answer = pb.NoisyAnswer(topic="shape", noisy_sums=bytes(32)).SerializeToString()
    signed = pb.Signed(payload=answer).SerializeToString()
    lines = describe("answer", signed, private_mode(2).terms, None)
    assert next(lines) == "Topic: shape"
    assert next(lines).startswith("Sums with noise added")
    assert next(lines).split() == ["0"] * 4
