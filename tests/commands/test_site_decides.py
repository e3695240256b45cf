"""A site's policy, its account of privacy spent, approvals, and the record of what left."""

import dataclasses
import json

import pytest

import fedvol as api
from fedvol.render.disclosure.consent import consent_text
from fedvol.render.disclosure.private import epsilon_in_words
from fedvol_client.session.invitation import read_invitation
from fedvol_client.site.policy import Policy, read_policy
from fedvol_client.transport.interface import Unreachable
from fedvol_client.transport.link import GrpcLink
from fedvol_core.protocol.endpoint import Endpoint
from tests.analysis.studies import run
from tests.support import trusted_terms, write_csv

BOUNDS = {"column": {f"x{number}": {"min": -4, "max": 4} for number in (1, 2, 3)}}


def private(epsilon, **more):
    return BOUNDS | {"epsilon": epsilon} | more


def join(study, *options):
    options += ("--no-wait", "--trust-coordinator")
    return run("join", study.invitations["a"], study.files["a"], *options)


def audit(*options):
    return json.loads(run("audit", "--json", *options).stdout)


def was_contacted(study):
    return study.federation._operator.status(study.name).providers[0].last_seen > 0


def terms_with(**settings):
    return trusted_terms({"name": "s", "columns": ["x1", "x2", "x3"]} | settings)


@pytest.mark.parametrize(
    ("rule", "refused", "accepted", "objection"),
    [
        ({"max_epsilon": 2}, {}, private(2), "requires differential privacy"),
        ({"max_epsilon": 2}, private(2.5), private(1), "at most 2, and the terms set 2.5"),
        ({"max_delta": 1e-7}, private(1), private(1, delta=1e-7), "delta of at most 1e-07"),
        ({"person": True}, {}, {"person": "visit"}, "requires a person column"),
        ({"person": "patient"}, {"person": "visit"}, {"person": "Patient"}, 'name "visit"'),
        ({"min_group": 50}, {}, {"min_group": 50}, "at least 50, and the terms set 20"),
        ({"match_cells": False}, {}, {"match_cells": False}, "forbids matching"),
        ({"min_group": 50, "match_cells": False}, {}, private(1), "at least 50.*forbids"),
    ],
)
def test_a_policy_refuses_only_what_it_names(rule, refused, accepted, objection):
    Policy(**rule).check(terms_with(**accepted))
    with pytest.raises(api.InputError, match=objection):
        Policy(**rule).check(terms_with(**refused))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("max_epsilom = 1", 'Did you mean "max_epsilon"'),
        ('max_epsilon = "1"', "must be a number"),
        ("person = 1", "true, false or the name"),
        ("max_epsilon =", "not TOML"),
    ],
)
def test_a_faulty_policy_is_an_error_and_not_a_laxer_one(policy, text, complaint):
    with pytest.raises(api.InputError, match=complaint):
        read_policy(policy(text))


def test_nothing_overrides_the_policy(make_study, policy, tmp_path, monkeypatch):
    study, path = make_study(min_group=5), policy("min_group = 30")
    with pytest.raises(api.InputError, match="policy does not accept"):
        join(study, "--policy", path, "--yes", "--accept-min-group", 5)
    monkeypatch.setenv("FEDVOL_POLICY", str(path))
    with pytest.raises(api.InputError, match="policy does not accept"):
        study.step("a", accept_min_group=5)
    with pytest.raises(api.InputError, match="policy does not accept"):
        join(study, "--dry-run", "--report", page := tmp_path / "page.html")
    assert "nothing to approve" in page.read_text()
    assert not was_contacted(study)


def test_an_approval_holds_for_its_own_terms_and_rows_alone(make_study, tmp_path):
    study, page = make_study(), tmp_path / "page.html"
    digests = [join(study, "--dry-run", "--report", page).stdout.strip() for _ in range(2)]
    assert digests[0] != digests[1]
    assert f"--approved {digests[1]}" in page.read_text()

    with pytest.raises(api.InputError, match="not those that were approved"):
        join(make_study(name="other"), "--yes", "--approved", digests[0])
    write_csv(study.files["a"], study.tables["a"][1:])
    with pytest.raises(api.InputError, match="not those that were approved"):
        join(study, "--yes", "--approved", digests[0])
    for wrong in ("", digests[0][:-1]):
        with pytest.raises(api.InputError, match="not an approval digest"):
            join(study, "--yes", "--approved", wrong)
    assert not was_contacted(study)

    write_csv(study.files["a"], study.tables["a"][::-1])
    join(study, "--yes", "--approved", digests[0])
    ((consent,),) = [log["consents"] for log in audit()]
    assert (consent["how"], consent["approved"]) == ("--yes", digests[0])


def test_the_audit_tells_a_message_that_arrived_from_one_that_never_left(study, monkeypatch):
    def unreachable(*arguments):
        raise Unreachable("There is no network.")

    with monkeypatch.context() as patch, pytest.raises(Unreachable):
        patch.setattr(GrpcLink, "call", unreachable)
        patch.setattr("fedvol_client.participant.SHORT_PATIENCE", 0)
        study.step("a")
    assert [message["delivery"] for message in audit()[0]["messages"]] == ["saved"]
    assert "enrolment saved for" in run("audit").stdout

    study.finish()
    api.leave(study.invitations["a"])
    assert {message["delivery"] for log in audit() for message in log["messages"]} == {"delivered"}
    shown = run("audit", study.invitations["a"]).stdout
    assert "consent by calling fedvol.join" in shown
    assert "NOT CONFIRMED" not in shown


def test_a_carried_message_counts_as_delivered_only_once_its_answer_is_back(study, tmp_path):
    def deliveries():
        return [m["delivery"] for m in audit(study.invitations["a"])[0]["messages"]]

    study.step("b", "c")
    study.step("a", exchange=(folder := tmp_path / "stick"))
    assert deliveries() == ["saved"]
    api.relay(folder, wait=False)
    study.step("b", "c")
    api.relay(folder)
    study.step("a", exchange=folder)
    assert deliveries()[-2:] == ["delivered", "saved"]  # the enrolment, and the cells
    api.relay(folder)
    study.step("a", exchange=folder)
    assert deliveries()[-2:] == ["delivered", "saved"]  # the cells, and the blocks


def screen(study):
    return " ".join(consent_text(read_invitation(study.invitations["a"]), False, 100).split())


def test_the_screen_and_the_page_say_who_gets_what_under_which_guarantee(make_study, tmp_path):
    named = {"operator": "Stroke <Consortium>", "purpose": "The\nfund", "retention_days": 90}
    exact, noisy = make_study(name="exact"), make_study(name="noisy", **private(1, **named))
    for phrase in ("no mathematical guarantee", "do not say who runs", "rows, not people"):
        assert phrase in screen(exact)
    for phrase in ("Stroke <Consortium>", "The fund", "90 days", "at most 74 times in 100"):
        assert phrase in screen(noisy)
    assert "token" not in screen(noisy)

    for study in (exact, noisy):
        join(study, "--dry-run", "--report", tmp_path / f"{study.name}.html")
    assert "No row is sent" not in (tmp_path / "exact.html").read_text()
    page = (tmp_path / "noisy.html").read_text()
    assert "Stroke &lt;Consortium&gt;" in page
    assert "for any one row" in page


def test_a_site_with_only_an_invitation_can_try_the_noise(make_study):
    study = make_study(epsilon=1, budget="1000.00")
    asked = ("--invite", study.invitations["a"], "--sizes", "900,900,900")
    shown = run("simulate", study.files["a"], *asked).stdout
    assert "epsilon = 1," in shown and "payout" in shown


def test_a_large_epsilon_is_called_weak():
    assert "at most 96 times" in epsilon_in_words(3, 1e-6, "row")
    assert "promises little" in epsilon_in_words(1_000, 1e-6, "row")


@pytest.mark.parametrize("text", ["", " ", "a\x1b[2J", "x" * 501, 7])
def test_an_operators_name_is_plain_text(text):
    with pytest.raises(api.InputError, match="operator must be"):
        terms_with(operator=text)


def altered(study, tmp_path, **changes):
    """The invitation of "a", with its token, and with other terms or another coordinator."""
    invitation = dataclasses.replace(read_invitation(study.invitations["a"]), **changes)
    (path := tmp_path / "altered.invite").write_bytes(invitation.to_bytes())
    return path


@pytest.mark.parametrize("laxer", [private(100), BOUNDS])
def test_a_second_invitation_cannot_change_the_terms_that_were_agreed(make_study, tmp_path, laxer):
    study = make_study(**private(1))
    study.step("a", "b", "c")
    terms = terms_with(name=study.name, providers=[*study.files], **laxer)
    path, before = altered(study, tmp_path, terms_json=json.dumps(terms.to_mapping())), audit()
    with pytest.raises(api.InputError, match="other terms than those"):
        api.join(path, study.files["a"], wait=False)
    assert audit() == before
    study.finish()


def test_an_approval_lets_the_coordinator_move_but_not_be_another(study, tmp_path):
    digest = join(study, "--dry-run", "--report", tmp_path / "page.html").stdout.strip()
    ours = read_invitation(study.invitations["a"]).coordinator

    def dry_run(coordinator):
        path, page = altered(study, tmp_path, coordinator=coordinator), tmp_path / "page.html"
        run("join", path, study.files["a"], "--dry-run", "--report", page, "--approved", digest)

    dry_run(Endpoint("127.0.0.1:1", ours.authority))
    with pytest.raises(api.InputError, match="not those that were approved"):
        dry_run(Endpoint(ours.address, check_host=True))
