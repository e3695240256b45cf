"""The folders and invitations of every release still open, and their studies finish."""

import json
import shutil
from pathlib import Path

import pytest

import fedvol
from fedvol.api.operator import Operator
from fedvol_server.transport.server import Server
from tests.faults.world import wait_until

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*.0.zip")), ids=lambda path: path.stem)
def test_a_study_in_any_phase_finishes(fixture, tmp_path):
    shutil.unpack_archive(fixture, tmp_path)
    right = json.loads((tmp_path / "shares.json").read_text())
    state, due = tmp_path / "coordinator", sorted(tmp_path.glob("invitations/*/*.invite"))
    assert len(due) == 21

    def is_done(invitation):
        table = tmp_path / f"{invitation.stem}.csv"
        result = fedvol.join(
            invitation, table, state=tmp_path / "providers", wait=False, trust_coordinator=True
        )
        assert not result or result.shares == pytest.approx({table.stem: right[table.stem]})
        return result

    def all_are_done():
        due[:] = [invitation for invitation in due if not is_done(invitation)]
        return not due

    with Server(state, "127.0.0.1:0", durable=False) as server, Operator(state) as operator:
        for path in due:
            values = json.loads(path.read_text())
            values["coordinator"]["address"] = server.address
            path.write_text(json.dumps(values))
        wait_until(all_are_done)
        results = [operator.result(study.name).shares for study in operator.studies()]
    assert results == [pytest.approx(right)] * 7
