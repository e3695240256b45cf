"""A provider that enrolled under release 0.1.0, or a study begun then, keeps that one's rules."""

import json
import subprocess
import sys

import pytest

import fedvol as api
from fedvol.api.operator import Operator
from fedvol.receipts.receipt import write_receipt
from fedvol_server.transport.server import Server
from tests.commands.test_verify import verify
from tests.compatibility.test_across_releases import released  # noqa: F401
from tests.faults.world import undisturbed, wait_until
from tests.support import fedvol, gaussian_tables, write_csv

# Run by that release. It finishes one study, and stops three others after one provider's turn.
BEGIN = """
import json, sys
from pathlib import Path
import numpy as np
from fedvol.operator import save_invitation
from fedvol.receipt import write_receipt
from fedvol_server.phases import Phase
from tests.faults.world import World

folder, terms = Path(sys.argv[1]), json.loads(sys.argv[2])
tables = {p.stem: np.loadtxt(p, delimiter=",", skiprows=1) for p in sorted(folder.glob("*.csv"))}
world = World(folder)
world.study(tables, name="done", **terms).finish()
write_receipt(folder / "done.json", world.operator.result("done"))
for phase in (Phase.BLOCKS, Phase.CELLS, Phase.ENROL):
    study = world.study(tables, name=phase.name.lower(), **terms)
    study.reach(phase)
    study.step("a")
    (folder / study.name).mkdir()
    for invitation in study.invitations.values():
        save_invitation(invitation, folder / study.name)
world.close()
"""


def test_its_study_finishes_and_verifies_with_a_row_that_is_now_withheld(
    released,  # noqa: F811
    fedvol_federation,
    tmp_path,
):
    tables = gaussian_tables(200, 120, columns=4)
    for rows in tables.values():
        rows[:, 3] = rows[:, 0] + rows[:, 1]
        rows[0, 3] += 0.5
    files = {name: write_csv(tmp_path / f"{name}.csv", rows) for name, rows in tables.items()}
    invites = fedvol_federation.create_study(
        name="test", providers=[*tables], columns=["x1", "x2", "x3", "x4"]
    )
    state = tmp_path / "state"
    fedvol("join", invites["a"], files["a"], "--state", state, "--yes", "--no-wait", **released)

    own = {}
    while not (own and all(own.values())):
        own = {n: api.join(invites[n], files[n], state=state, wait=False) for n in tables}
    whole = fedvol_federation.result("test")
    assert [provider.rows for provider in whole.providers] == [200, 119]

    for result in (whole, own["b"]):  # the second holds no enrolment of "a"
        write_receipt(receipt := tmp_path / "receipt.json", result)
        assert json.loads(fedvol("verify", receipt, *files.values(), "--json").stdout)["verified"]


@pytest.mark.filterwarnings("ignore:You have answered")
@pytest.mark.parametrize("terms", [{"omega": 0.3}, {"omega": 0.3, "merge_radius": 0.2}], ids=str)
def test_a_crowded_study_begun_then_gets_the_same_shares_and_verifies(
    released,  # noqa: F811
    tmp_path,
    terms,
):
    tables = gaussian_tables(400, 300, 200, 150, columns=2)
    files = {name: write_csv(tmp_path / f"{name}.csv", rows) for name, rows in tables.items()}
    subprocess.run(
        [sys.executable, "-c", BEGIN, tmp_path, json.dumps(terms)], check=True, **released
    )
    state, due = tmp_path / "coordinator", sorted(tmp_path.glob("*/*.invite"))

    def all_are_done():
        own = tmp_path / "providers"
        due[:] = [one for one in due if not api.join(one, files[one.stem], state=own, wait=False)]
        return not due

    with Server(state, "127.0.0.1:0", durable=False) as server, Operator(state) as operator:
        for path in due:
            values = json.loads(path.read_text())
            values["coordinator"]["address"] = server.address
            path.write_text(json.dumps(values))
        wait_until(all_are_done)
        results = {name: operator.result(name) for name in ("done", "blocks", "cells", "enrol")}
        for name in ("blocks", "cells", "enrol"):
            write_receipt(tmp_path / f"{name}.json", results[name])

    then = results["done"].shares
    assert then != pytest.approx(undisturbed(tables, **terms), abs=1e-4)  # today's rules differ
    assert results["blocks"].shares == pytest.approx(then, abs=1e-9)
    assert results["cells"].shares == pytest.approx(then, abs=1e-9)
    # Without a roster yet, it goes on under today's edition.
    flags = [flag.code for flag in results["enrol"].providers[0].flags]
    assert ("merged-by-earlier-rules" in flags) == ("merge_radius" in terms)
    for name in results:
        assert verify(tmp_path / f"{name}.json", **files)["mismatches"] == []
