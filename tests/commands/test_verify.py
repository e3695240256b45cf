"""Payment follows delivery: what `fedvol verify` accepts, and what it catches."""

import base64
import dataclasses
import itertools
import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from fedvol.cli import cli
from fedvol.receipts.receipt import write_receipt
from fedvol_client.session.user import User
from fedvol_client.trusted import blocks, inbox
from fedvol_core.protocol import wire
from fedvol_protos import documents_pb2 as pb
from fedvol_protos import operator_pb2
from tests.core.test_payouts import patients
from tests.support import fedvol, gaussian_tables, write_csv


def overlapping():
    tables = gaussian_tables(200, 120, 80, columns=4)
    tables["b"] = np.vstack([tables["b"], tables["a"][:60], tables["b"][:20]])
    return tables


def receipt_of(study):
    study.finish()
    write_receipt(path := study.folder / "receipt.json", study.federation.result(study.name))
    return path


def verify(receipt, *options, **files):
    arguments = ["verify", receipt, *options, *(f"{n}={path}" for n, path in files.items())]
    done = CliRunner().invoke(cli, [*map(str, arguments), "--json"], catch_exceptions=False)
    findings = json.loads(done.stdout)
    assert done.exit_code == (0 if findings["verified"] else 1)
    return findings


def mismatches(receipt, *options, **files):
    return "\n".join(verify(receipt, *options, **files)["mismatches"])


@pytest.mark.parametrize(
    "terms",
    [
        {"budget": "100.00"},
        {"merge_radius": 0.4, "utility": "per-dimension"},
        {"match_cells": False, "method": "sampled"},
        {"utility": "prediction", "target": "x4"},
    ],
)
def test_honest_deliveries_pass_in_any_format_and_order(make_study, tmp_path, terms):
    study = make_study(overlapping(), **terms)
    receipt, files = receipt_of(study), {}
    writers = {"parquet": "write_parquet", "xlsx": "write_excel", "jsonl": "write_ndjson"}
    for (name, path), (suffix, writer) in zip(study.files.items(), writers.items(), strict=True):
        frame = pl.read_csv(path).sample(fraction=1, shuffle=True, seed=0)
        files[name] = tmp_path / f"{name}.{suffix}"
        getattr(frame.select(frame.columns[::-1]), writer)(files[name])
    findings = verify(receipt, "--invite", study.invitations["a"], **files)
    assert len(findings["confirmed"]) == 7
    assert findings["mismatches"] == findings["suspicions"] == []
    (keys,) = findings["unchecked"]
    assert findings["roster_fingerprint"] in keys


def test_a_peers_rows_with_noise_are_a_suspicion_against_both_deliveries(make_study):
    tables = gaussian_tables(300, 200, 200, columns=5)
    noise = np.random.default_rng(1).normal(0, 0.05, (150, 5))
    tables["c"] = np.vstack([tables["c"], tables["a"][:150] + noise])
    study = make_study(tables)
    findings = verify(receipt_of(study), **study.files)
    first, second = (found for found in findings["suspicions"] if "pair up" in found)
    assert first.startswith('"a"') and 'a row of "c"' in first
    assert second.startswith('"c"') and 'a row of "a"' in second
    assert findings["verified"]


def test_both_ends_export_receipts_that_verify_offline(make_study, tmp_path):
    study = make_study(overlapping())
    study.finish()
    whole, own = tmp_path / "whole.json", tmp_path / "own.json"
    fedvol("study", "result", "pilot", "--state", study.federation.state, "--receipt", whole)
    fedvol("join", study.invitations["b"], study.files["b"], "--receipt", own)
    study.federation.close()
    assert "follows from the signed submissions" in fedvol("verify", whole).stdout
    assert [p["name"] for p in json.loads(own.read_text())["result"]["providers"]] == ["b"]
    assert "Gram matrix it signed" in fedvol("verify", own, f"b={study.files['b']}").stdout
    assert "operator's receipt" in fedvol("verify", own, f"a={study.files['a']}", status=2).stderr
    assert "Everyone's rows" in verify(own, **study.files)["confirmed"][-1]


def test_an_inflated_gram_matrix_is_caught(make_study, monkeypatch):
    # Stronger than the coordinator's own check allows on the diagonal: this cheat only hides a
    # correlation, which adds volume all the same.
    tables = gaussian_tables(200, 120, 80)
    tables["c"][:, 1] += 3 * tables["c"][:, 0]
    study, honest = make_study(tables), blocks.joined_grams

    def inflated(planned, placement):
        grams = honest(planned, placement)
        return grams * np.eye(3) if planned.cells.sum() <= 80 else grams

    monkeypatch.setattr(blocks, "joined_grams", inflated)
    receipt = receipt_of(study)
    monkeypatch.undo()
    assert not mismatches(receipt)
    assert not mismatches(receipt, a=study.files["a"])
    assert '"c" signed Gram matrices with' in mismatches(receipt, c=study.files["c"])


def test_invented_cells_and_rows_held_back_are_caught(study, tmp_path):
    receipt = receipt_of(study)
    real = write_csv(tmp_path / "real.csv", study.tables["a"][:150])
    found = mismatches(receipt, a=real)
    assert "signed for 200 rows, but delivered 150" in found
    assert "cells, but delivered" in found

    one_less = write_csv(tmp_path / "less.csv", study.tables["a"][1:])
    assert "but delivered 199" in mismatches(receipt, a=one_less)
    swapped = write_csv(tmp_path / "swapped.csv", np.vstack([study.tables["a"][1:], [[0.5] * 3]]))
    assert "signed a mean of" in mismatches(receipt, a=swapped)


def test_an_overlap_hidden_under_a_wrong_key_is_caught(make_study, monkeypatch):
    study, honest = make_study(overlapping()), inbox.open_envelope

    def wrong_key(data, company, invitation, *rest):
        keys = honest(data, company, invitation, *rest)
        return dataclasses.replace(keys, token=bytes(16)) if invitation.provider == "b" else keys

    monkeypatch.setattr(inbox, "open_envelope", wrong_key)
    receipt = receipt_of(study)
    assert not mismatches(receipt, b=study.files["b"])
    found = mismatches(receipt, **study.files)
    assert '"b" shares 60 cells with others, but the result says 0' in found
    assert '"b" gets a share of' in found


def edited(receipt, change):
    """A copy of the receipt whose evidence `change` has altered, with a readable part to match."""
    values = json.loads(receipt.read_text())
    evidence = pb.Evidence.FromString(base64.b64decode(values["evidence"]))
    change(evidence)
    values["evidence"] = base64.b64encode(evidence.SerializeToString()).decode()
    values["result"] = json.loads(pb.Verdict.FromString(evidence.verdict.payload).result_json)
    (path := receipt.with_name("edited.json")).write_text(json.dumps(values))
    return path


def raise_a_share(evidence, signing_key=None):
    verdict = pb.Verdict.FromString(evidence.verdict.payload)
    result = json.loads(verdict.result_json)
    result["providers"][2]["share"] += 0.01
    verdict.result_json = json.dumps(result)
    evidence.verdict.payload = verdict.SerializeToString()
    if signing_key:
        evidence.verdict.CopyFrom(wire.signed(verdict, signing_key))


def test_an_edited_result_is_caught_even_if_the_coordinator_signs_it(study):
    receipt = receipt_of(study)
    assert "signature on the verdict is wrong" in mismatches(edited(receipt, raise_a_share))

    identity = json.loads((study.federation.state / "identity.json").read_text())
    key = bytes.fromhex(identity["signing_key"])
    assert '"c" gets a share of' in mismatches(edited(receipt, lambda e: raise_a_share(e, key)))

    values = json.loads(receipt.read_text())
    values["result"]["providers"][1]["share"] = 0.9
    receipt.write_text(json.dumps(values))
    assert "shows another result than the coordinator signed" in mismatches(receipt)


def signed_again(study, receipt, change, bare=False):
    """The receipt as a dishonest coordinator would write it; if `bare`, with no submissions."""
    identity = json.loads((study.federation.state / "identity.json").read_text())

    def resign(evidence):
        verdict = pb.Verdict.FromString(evidence.verdict.payload)
        result = json.loads(verdict.result_json)
        change(result["providers"])
        verdict.result_json = json.dumps(result)
        evidence.verdict.CopyFrom(wire.signed(verdict, bytes.fromhex(identity["signing_key"])))
        if bare:
            del evidence.submissions[:]

    return edited(receipt, resign)


def test_a_coordinator_cannot_drop_repeat_or_short_change_a_provider(make_study):
    study = make_study(budget="100.00", publish="all")
    receipt = receipt_of(study)
    for change, phrase in (
        (lambda entries: entries.pop(), 'leaves out "c"'),
        (lambda entries: entries.append(entries[0]), "lists a provider twice"),
        (lambda entries: entries[1].update(payout="1.00"), '"b" is due'),
        (lambda entries: entries[1].update(share=0.01), "add up to"),
        (lambda entries: entries[1].update(share=float("nan")), "not a number"),
    ):
        assert phrase in mismatches(signed_again(study, receipt, change, bare=True))
    fewer = signed_again(study, receipt, lambda entries: entries[1].update(rows=7), bare=True)
    assert '"b" has 120 rows' in mismatches(fewer, **study.files)


def test_a_providers_own_receipt_shows_a_wrong_payout(make_study):
    study = make_study(budget="100.00")
    write_receipt(own := study.folder / "own.json", study.finish()[1])
    assert not mismatches(own, **study.files)
    less = signed_again(study, own, lambda entries: entries[0].update(payout="1.00"))
    assert '"b" is due about' in mismatches(less)


def test_a_payout_thinned_by_a_peers_negative_share_is_no_mismatch(make_study):
    corners = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1.0]])
    tables = {"a": corners, "b": 0.9 * corners, "c": 0.05 * corners}
    study = make_study(tables, omega=2, min_group=1, budget="1000.00")
    write_receipt(own := study.folder / "own.json", result := study.finish(accept_min_group=1)[0])
    assert result.providers[0].payout < 1000 * result.providers[0].share - 1
    assert not mismatches(own)


def test_a_flag_that_the_coordinator_left_out_is_brought_back(make_study):
    study = make_study(overlapping())
    receipt = receipt_of(study)
    hushed = signed_again(study, receipt, lambda entries: entries[1].update(flags=[]))
    (suspicion,) = verify(hushed, **study.files)["suspicions"]
    assert suspicion.startswith('"b" earns a flag that the result does not show: It shares 60')


def test_a_receipt_of_an_earlier_study_on_the_same_terms_is_caught(make_study):
    first = make_study()
    receipt = receipt_of(first)
    first.federation._operator.delete(first.name)
    assert "another study" in mismatches(receipt, "--invite", make_study().invitations["a"])


def test_missing_values_must_be_those_that_were_signed_for(make_study):
    tables = gaussian_tables(200, 120, 80)
    tables["a"][:40, 1] = np.nan
    study = make_study(tables, missing="mean")
    receipt = receipt_of(study)
    assert not mismatches(receipt, **study.files)
    tables["a"][:10, 1] = 0
    other = write_csv(study.folder / "other.csv", tables["a"])
    assert 'signed for 160 values of "x2", but delivered 170' in mismatches(receipt, a=other)


@pytest.mark.parametrize("moment", ["before the plan", "after the plan", "after the result"])
def test_honest_deliveries_pass_when_a_provider_goes(make_study, moment):
    # The few rows that b and c share are mixed with those of a in the plan, but not in a replay.
    rows = gaussian_tables(500)["a"]
    tables = {
        "a": np.vstack([rows[:100], rows[400:406]]),
        "b": np.vstack([rows[100:200], rows[400:430]]),
        "c": np.vstack([rows[200:300], rows[400:430]]),
    }
    study = make_study(tables)
    operator = study.federation._operator
    if moment == "after the result":
        study.finish()
        fedvol("leave", study.invitations["a"], "--yes")
    else:
        study.step("a")
        if moment == "after the plan":
            for name in itertools.cycle("bca"):
                if min(study.stages().values()) >= operator_pb2.STAGE_SENT_CELLS:
                    break
                study.step(name)
            study.federation._await_work(study.name, User())
        operator.remove(study.name, "a")
        del study.tables["a"]
        study.finish()
    write_receipt(receipt := study.folder / "receipt.json", study.federation.result(study.name))
    findings = verify(receipt, **{name: study.files[name] for name in study.tables})
    assert findings["mismatches"] == []
    assert ("only to within" in findings["confirmed"][-1]) == (moment == "after the plan")
    assert "but delivered" in mismatches(receipt, b=study.files["a"])


def test_edited_submissions_terms_and_signers_are_caught(study):
    receipt = receipt_of(study)

    def swap_blocks(evidence):
        evidence.submissions[0].blocks.CopyFrom(evidence.submissions[1].blocks)

    def change_terms(evidence):
        evidence.terms_json = evidence.terms_json.replace('"omega":0.1', '"omega":0.2')

    def sign_as_another(evidence):
        evidence.verdict.CopyFrom(
            wire.signed(pb.Verdict.FromString(evidence.verdict.payload), bytes(32))
        )
        evidence.coordinator_key = wire.keys.verifying_key(bytes(32))

    assert 'submissions of "a"' in mismatches(edited(receipt, swap_blocks))
    assert "terms or the roster" in mismatches(edited(receipt, change_terms))
    forged = edited(receipt, sign_as_another)
    assert "not from the coordinator" in mismatches(forged, "--invite", study.invitations["a"])


def test_a_deliverys_own_noisy_copies_are_a_suspicion(make_study):
    tables = gaussian_tables(300, 200, columns=5)
    noise = np.random.default_rng(1).normal(0, 0.05, (200, 5))
    tables["b"] = np.vstack([tables["b"], tables["b"] + noise])
    study = make_study(tables, trust_coordinator=True)
    (found,) = (
        one
        for one in verify(receipt_of(study), **study.files)["suspicions"]
        if "repeat its other rows" in one
    )
    assert found.startswith('"b"')


def test_verify_finds_the_payouts_of_a_prediction_again(make_study):
    tables = patients(np.random.default_rng(0), a=150, b=300, c=200)
    study = make_study(tables, target="x4", budget="100.00", equal_part=0.3, publish="all")
    receipt = receipt_of(study)
    assert not mismatches(receipt)

    def swap(entries):
        """Every figure still follows from the others, and the shares are as they were."""
        paid = ("paid_share", "paid_parts", "payout", "payout_parts")
        first, second = ({key: entry[key] for key in paid} for entry in entries[:2])
        entries[0].update(second)
        entries[1].update(first)

    assert '"b" is due 0.' in mismatches(signed_again(study, receipt, swap))
    for change, phrase in (
        (lambda entries: entries[1].update(size=900), '"b" has the size 300'),
        (lambda entries: entries[1]["paid_parts"].update(base=0.2), "with a base of 0.1"),
        (lambda entries: entries[1]["payout_parts"].update(base="20.00"), "parts of the payout"),
    ):
        assert phrase in mismatches(signed_again(study, receipt, change))
