"""A delivery in a private study is checked against the commitment that its client signed."""

import base64
import dataclasses
import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import fedvol
from fedvol.cli import cli
from fedvol.receipts.shares import share_faults
from fedvol_client.private.commitment import commitment
from fedvol_client.summary import Table
from fedvol_core.games import value
from tests.commands.conftest import Study
from tests.support import gaussian_tables, ledger_of, terms_of


@pytest.fixture(scope="module")
def sale(tmp_path_factory):
    """A finished study, in which "a" has 148 rows with an outcome in x3, and carried its files."""
    folder, tables = tmp_path_factory.mktemp("sale"), gaussian_tables(148, 2_000)
    for rows in tables.values():
        rows[:, 1], rows[:, 2] = np.exp(rows[:, 1] / 2), rows[:, 0] + rows[:, 2] > 0
    column = {"x1": {"min": -4, "max": 4}, "x2": {"min": 0.1, "max": 9, "transform": "log"}}
    column["x3"] = {"min": 0, "max": 1}
    state = folder / "state"
    with fedvol.Federation() as federation:
        study = Study(federation, folder, tables, epsilon=3, column=column)
        study.step("a", state=state, exchange=folder / "carried")
        study.finish(state=state)
        federation.result(study.name).write_receipt(folder / "receipt.json")
        arguments = ["salt", study.invitations["a"], folder / "a.salt", "--state", state]
        assert CliRunner().invoke(cli, [*map(str, arguments)]).exit_code == 0
        study.state, study.receipt, study.salt = state, folder / "receipt.json", folder / "a.salt"
        yield study


def shuffled_outcomes(rows):
    return np.column_stack([rows[:, :2], np.random.default_rng(0).permutation(rows[:, 2])])


def test_the_valued_rows_are_confirmed_in_any_order_and_format(sale, tmp_path):
    frame = pl.read_csv(sale.files["a"]).sample(fraction=1, shuffle=True, seed=0)
    frame.select("x3", "x1", "x2").write_parquet(path := tmp_path / "a.parquet")
    arguments = ["verify", str(sale.receipt), str(path), "--salt", str(sale.salt)]
    done = CliRunner().invoke(cli, arguments)
    assert 'OK: The rows of "a" are exactly those' in done.stdout and done.exit_code == 0
    assert json.loads(CliRunner().invoke(cli, [*arguments, "--json"]).stdout)["conclusive"]


def test_other_rows_are_a_mismatch_however_little_they_differ(sale):
    rows = sale.tables["a"]
    nudged = rows.copy()
    nudged[5, 0] += 1e-9
    for other in (shuffled_outcomes(rows), np.vstack([rows, rows[:1]]), nudged):
        found = fedvol.verify(sale.receipt, {"a": other}, salts=[sale.salt])
        assert "not those that it committed to" in found.findings.mismatches[-1]


def test_rows_that_were_not_checked_are_not_conclusive(sale, tmp_path):
    assert not fedvol.verify(sale.receipt).conclusive
    own = fedvol.join(sale.invitations["a"], sale.files["a"], state=sale.state)
    own.write_receipt(receipt := tmp_path / "a.json")
    found = fedvol.verify(receipt, sale.tables | {"b": sale.tables["b"][:7]}, salts=[sale.salt])
    assert found.verified and not found.conclusive


def test_without_the_salt_no_rows_are_called_ok(sale):
    for rows in (shuffled_outcomes(sale.tables["a"]), sale.tables["a"]):
        said = str(fedvol.verify(sale.receipt, {"a": rows}))
        assert "OK: The rows" not in said and 'Not checked: The commitment of "a"' in said
    assert 'Inconclusive: The rows of "a"' in said and "MISMATCH" not in said


def test_a_site_whose_machine_rounds_logarithms_otherwise_is_not_accused(sale, tmp_path):
    salt = json.loads(sale.salt.read_text()) | {"logarithms": "0" * 64}
    del salt["checksum"]
    (path := tmp_path / "a.salt").write_text(json.dumps(salt))
    found = fedvol.verify(sale.receipt, {"a": sale.tables["a"] * [1, 1 + 1e-15, 1]}, salts=[path])
    assert found.verified and "OK: The rows" not in str(found)
    assert "rounds logarithms otherwise" in found.findings.inconclusive[0]


def test_the_salt_is_fresh_and_in_no_message_receipt_or_exchange_folder(sale, tmp_path):
    salt = json.loads(sale.salt.read_text())["salt"]
    left = [*sale.state.glob("*/messages/*"), *(sale.folder / "carried").iterdir(), sale.receipt]
    contents = [path.read_bytes() for path in [*left, *sale.federation.state.iterdir()]]
    contents.append(base64.b64decode(json.loads(sale.receipt.read_text())["evidence"]))
    assert not any(salt.encode() in data or bytes.fromhex(salt) in data for data in contents)
    fedvol.write_salt(sale.invitations["b"], tmp_path / "b.salt", state=sale.state)
    assert salt not in (tmp_path / "b.salt").read_text()


def test_a_salt_needs_the_folder_that_joined_and_the_rows_that_it_is_for(sale, tmp_path):
    with pytest.raises(fedvol.InputError, match="has sent no commitment"):
        fedvol.write_salt(sale.invitations["a"], tmp_path / "a.salt", state=tmp_path)
    with pytest.raises(fedvol.InputError, match="already exists"):
        fedvol.write_salt(sale.invitations["a"], sale.files["a"], state=sale.state)
    with pytest.raises(fedvol.InputError, match="Give its rows too"):
        fedvol.verify(sale.receipt, salts=[sale.salt])


def test_a_commitment_keeps_its_value_from_release_to_release():
    """Receipts hold it. The table has several parts, since their number enters its digest."""
    rows = np.arange(1_200_000.0).reshape(-1, 2) % 999_983
    table = Table.of([rows], terms_of({"a": rows, "b": rows}))
    assert len(table.parts) > 1
    assert commitment("01" * 32, table.digest).hex()[:32] == "426fc198cec4523cb64bd49022adf646"


def test_two_samplings_of_one_study_agree_but_a_moved_share_does_not():
    tables = gaussian_tables(*[40] * 25)
    pool = ledger_of(tables, method="sampled", trust_coordinator=True)

    def sampled(seed):
        terms = dataclasses.replace(pool.terms, seed=seed)
        return value(dataclasses.replace(pool, terms=terms))

    def faults(published, moved=0.0):
        names, shared = [profile.name for profile in pool.profiles], pool.shared_cells()
        figures = zip(names, published.shares, shared, strict=True)
        entries = [
            SimpleNamespace(name=name, share=share + moved, shared_cells=n)
            for name, share, n in figures
        ]
        outcome = SimpleNamespace(providers=entries, method="sampled")
        known = SimpleNamespace(outcome=outcome, members=names, terms=pool.terms)
        return [*share_faults(known, pool, own)]

    own = sampled(0)
    assert [fault for seed in range(1, 11) for fault in faults(sampled(seed))] == []
    assert len(faults(own, moved=0.001)) == 25
