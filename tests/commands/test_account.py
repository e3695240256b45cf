"""The account of the privacy that a state folder has spent."""

import json
import os
import shutil
from pathlib import Path

import pytest

import fedvol
from fedvol.render.disclosure.audit import spending_lines
from fedvol_client.site.spending import ACCOUNT, Charge, Spending, source_marks
from tests.analysis.studies import run
from tests.commands.test_site_decides import audit, was_contacted
from tests.support import gaussian_tables, write_csv

pytestmark = pytest.mark.usefixtures("real")


@pytest.fixture
def real(fedvol_federation):
    """Clients take the federation for someone else's coordinator."""
    fedvol_federation._mark.rmdir()


def join(study, file=None, **options):
    fedvol.join(study.invitations["a"], file or study.files["a"], wait=False, **options)


def account():
    return Path(os.environ["FEDVOL_STATE"], ACCOUNT)


def test_with_no_policy_a_file_stops_at_a_total_of_ten(make_study, policy):
    studies = [make_study(name=f"s{number}", epsilon=3) for number in range(9)]
    file = studies[0].files["a"]
    for study in studies[:8]:  # adding their epsilons up would allow three
        join(study, file)
    join(studies[0], file)  # running one again costs nothing
    write_csv(file, studies[0].tables["a"][1:])  # nor does a changed table start afresh
    with pytest.raises(fedvol.InputError, match=r"s0-a.csv. Of that, 9\.\d+ is .*epsilon = 11 in"):
        join(studies[8], file)
    with pytest.raises(fedvol.InputError, match="is spent"):
        join(studies[8], [studies[8].files["b"], file], policy=policy('population = "p"'))
    assert not was_contacted(studies[8])
    join(studies[8], file, policy=policy("total_epsilon = 11"))
    join(other := make_study(gaussian_tables(150, 90), name="other", epsilon=3))
    totals = [(one["source"], len(one["charges"])) for one in audit("--spent")]
    assert totals == [(str(file), 9), (str(other.files["a"]), 1)]


@pytest.mark.parametrize("in_folder", [False, True])
def test_a_renamed_file_keeps_its_account(make_study, tmp_path, in_folder):
    first, second, third = (make_study(name=name, epsilon=6) for name in ("s1", "s2", "s3"))
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    if in_folder:
        old.mkdir()
    write_csv(old / "part.csv" if in_folder else old, first.tables["a"])
    join(first, old)
    join(second, old.rename(new))
    write_csv(new / "part.csv" if in_folder else new, first.tables["a"][1:])
    with pytest.raises(fedvol.InputError, match=r"old.csv. Of that, 8\.\d+ is spent"):
        join(third, new)
    join(third, third.files["b"])


def test_a_file_keeps_its_account_in_a_folder_and_a_note_joins_no_accounts(make_study, tmp_path):
    studies = [make_study(name=f"s{number}", epsilon=6) for number in range(3)]
    rows, folders = studies[0].tables["a"], [tmp_path / "first", tmp_path / "second"]
    for folder, own in zip(folders, (rows[50:], rows[:49:-1] + 1), strict=True):
        folder.mkdir()
        write_csv(folder / "large.csv", own)
        (folder / "README.md").write_text("Exports")
    file = write_csv(folders[0] / "small.csv", rows[:50])
    join(studies[0], file)
    join(studies[1], folders[0])
    with pytest.raises(fedvol.InputError, match="is spent"):
        join(studies[2], folders[0])
    join(studies[2], folders[1])


def test_each_table_of_a_database_has_its_own_account():
    def names(**options):
        return source_marks(["postgresql://db/ward"], fedvol.ReadOptions(**options))

    assert names(table="Stays") == names(table="stays") != names(table="labs")
    assert names(query="select 1") == names(query="SELECT  1")


def test_a_federations_studies_charge_nothing(fedvol_federation, make_study):
    fedvol_federation._mark.mkdir()
    join(make_study(epsilon=100))
    assert not account().exists()
    fedvol_federation.close()
    assert not fedvol_federation._mark.exists()


def test_only_a_closed_federations_invitations_are_replaced(fedvol_federation, tmp_path):
    def create(federation, name):
        terms = {"name": name, "providers": ["a", "b"], "columns": ["x", "y"]}
        federation._operator.create(**terms, invitations=tmp_path)

    with fedvol.Federation() as earlier:
        create(earlier, "first")
        with pytest.raises(fedvol.InputError, match="already exists"):
            create(fedvol_federation, "second")
    create(fedvol_federation, "second")
    with pytest.raises(fedvol.InputError, match="already exists"):
        create(fedvol_federation, "third")


def test_a_populations_total_holds_whatever_the_file(make_study, policy):
    path = policy('population = "Stroke patients"\ntotal_epsilon = 3')
    join(make_study(name="first", epsilon=2), policy=path)
    shutil.rmtree(audit()[0]["folder"])  # the account does not go with a study's folder
    second = make_study(name="second", epsilon=2.5)
    with pytest.raises(fedvol.InputError, match=r"2 is spent, .* would bring it to 3\.\d"):
        join(second, policy=policy('population = "stroke patients "\ntotal_epsilon = 3'))
    join(make_study(name="third", epsilon=2), policy=path)
    join(second, policy=policy('population = "donors"\ntotal_epsilon = 3'))
    assert [len(one["charges"]) for one in audit("--spent")] == [2, 1]
    assert 'on "donors": epsilon 2.5, delta 1e-06, for one row' in run("audit").stdout


def test_a_provider_that_lost_its_folder_pays_again(make_study):
    join(study := make_study(epsilon=10))
    shutil.rmtree(audit()[0]["folder"])
    with pytest.raises(fedvol.InputError, match="10 is spent"):
        join(study)


def test_the_account_claims_no_bound_that_it_lacks(make_study, policy):
    noisy, path = make_study(name="noisy", epsilon=1), policy('population = "p"')
    noisy.step("a")
    assert "on tables given in Python: epsilon 1," in run("audit").stdout
    noisy.step("a", policy=path)
    make_study(name="exact").step("a", policy=path)
    shown = run("audit", "--spent").stdout
    assert 'on "p": NO BOUND (the studies with noise come to epsilon 1,' in shown
    assert "given in Python" not in shown


@pytest.mark.parametrize("damage", [float("nan"), float("inf"), -3, None])
@pytest.mark.parametrize("key", ["epsilon", "delta"])
def test_a_charge_that_cannot_be_is_damage(make_study, key, damage):
    charge = vars(Charge("", "", "s", "a", None, 3.0, 1e-6, "row")) | {key: damage}
    account().parent.mkdir(exist_ok=True)
    account().write_text(json.dumps({"format": 1, "charges": [charge]}))
    with pytest.raises(fedvol.InputError, match=r"damaged.*Restore it"):
        join(make_study(epsilon=1))


def test_a_total_of_studies_by_row_and_by_person_is_not_claimed_for_any_row():
    def total(*units):
        charges = [Charge("", "", "s", "a", "p", 1.0, 1e-6, unit) for unit in units]
        return next(spending_lines(Spending("p", charges)))

    assert total("person", "person").endswith("for one person")
    assert total("person", "row").endswith("for a person who has only one row")
