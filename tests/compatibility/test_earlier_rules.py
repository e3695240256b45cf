"""A provider that enrolled under release 0.1.0 keeps that release's disclosure rules."""

import json

import fedvol as api
from fedvol.receipts.receipt import write_receipt
from tests.compatibility.test_across_releases import released  # noqa: F401
from tests.support import fedvol, gaussian_tables, write_csv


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
