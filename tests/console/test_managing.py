"""Watching and changing a study through the pages."""

import base64
import json

import pytest

from fedvol.console.pages import paging
from fedvol_client.session.invitation import read_invitation
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_protos import provider_pb2 as pb
from fedvol_protos.documents_pb2 import Evidence
from fedvol_server.study import jobs
from tests.console.parts import address
from tests.core.prediction.tasks import tables_of
from tests.support import gaussian_tables, terms_of


def confirm(manager, page, link, **typed):
    return manager.submit(manager.get(page.link(link)), **typed)


def test_the_list_puts_first_what_needs_attention(world, manager):
    world.study(name="in review", review=True).reach(Phase.REVIEW)
    world.study(name="done").finish()
    world.study(name="invitations expired", days=-1)
    world.study(name="new")
    page = manager.get("/")
    assert page.texts("tbody th") == ["invitations expired", "in review", "new", "done"]
    assert len(page.texts(".label.attention")) == 2 and "Waiting for your review" in page.text


def test_a_study_shows_who_is_at_which_round_and_who_declined_and_why(world, manager):
    study = world.study()
    study.step("a")
    request = {"reason": "Our ethics board has not met."}
    study.calls("c").decline(pb.DeclineRequest(**request), study.invitations["c"].token)
    page = manager.get(address(study))
    assert page.texts("#providers tbody th") == ["c", "b", "a"]
    assert page.texts("#providers .label") == ["Not yet enrolled", "Not yet enrolled", "Enrolled"]
    assert request["reason"] in page.texts("#providers tbody tr")[0]
    assert '"c" declined' in page.texts("#next")[0]


def test_only_an_invitation_that_still_works_is_offered(world, manager, tmp_path):
    study = world.study()  # as from a command, or before the console last started
    study.step("a")
    assert manager.get(address(study, "/invitations.zip")).code == 410
    page = confirm(
        manager, manager.get(address(study)), "Make new invitations", provider=["a", "b", "c"]
    )
    assert "Download 2 invitations" in page.text
    assert study.status.present["a"].stage is Stage.ENROLLED

    (file := tmp_path / "b").write_bytes(
        manager.open(address(study, "/providers/1/invitation")).data
    )
    study.invitations["b"] = read_invitation(file)
    study.step("b")
    study.invite("c")
    for place in (1, 2):
        assert manager.get(address(study, f"/providers/{place}/invitation")).code == 410
    assert len(study.finish()) == 3


def test_replacing_an_expired_invitation_spares_those_that_still_work(world, manager):
    study = world.study()
    world.operator.invite("test", "b", days=-1)
    page = confirm(manager, manager.get(address(study)), "Make new invitations")
    assert "Download the invitation" in page.text and not study.status.needs_attention
    study.step("a")
    assert study.status.present["a"].stage is Stage.ENROLLED


def test_a_result_that_changed_since_it_was_shown_is_not_published(world, manager):
    study = world.study(review=True).reach(Phase.REVIEW)
    shown = manager.get(address(study, "/result"))
    assert "DRAFT" in manager.open(shown.link("draft")).headers["Content-Disposition"]
    documents = [address(study, rest) for rest in ("/report", "/providers/0/statement")]
    assert all(manager.get(path).texts(".draft") for path in documents)
    form = manager.get(shown.link("Publish"))
    study.calls("c").leave()
    world.work()
    again = manager.submit(form)
    assert "has changed" in again.text and study.phase is Phase.REVIEW
    assert again.texts("#shares tbody bdi") == ["a", "b"] and "Leave out" not in again.text
    confirm(manager, again, "Publish")
    assert not any(manager.get(path).texts(".draft") for path in documents)
    receipt = json.loads(manager.open(address(study, "/receipt.json")).data)
    assert {one["name"]: one["share"] for one in receipt["result"]["providers"]} == study.finish()


def test_submissions_that_the_coordinator_erased_are_not_served_from_memory(world, manager):
    study = world.study().reach(Phase.DONE)

    def senders():
        manager.get(address(study, "/result"))
        receipt = json.loads(manager.open(address(study, "/receipt.json")).data)
        evidence = Evidence.FromString(base64.b64decode(receipt["evidence"]))
        return [one.provider for one in evidence.submissions]

    assert senders() == ["a", "b", "c"]
    study.calls("b").leave()
    assert senders() == ["a", "c"]


BOUNDED = {"column": {f"x{n}": {"min": -5, "max": 5} for n in (1, 2, 3)}}


@pytest.mark.parametrize(
    ("settings", "paid", "words"),
    [
        (
            {"utility": "prediction", "target": "x3", "judge": "d"},
            3,
            "less squared error",
        ),
        ({"epsilon": 3, **BOUNDED}, 4, "Providers added noise"),
    ],
    ids=["prediction", "private"],
)
def test_other_kinds_of_study_are_reviewed_in_their_own_words(
    world, manager, settings, paid, words
):
    tables = gaussian_tables(300, 300, 300, 300)
    for rows in tables.values():
        rows[:, 2] += rows[:, 0]
    study = world.study(tables, review=True, budget="10", **settings).reach(Phase.REVIEW)
    page = manager.get(manager.get(address(study)).link("Review the result"))
    assert words in page.text and len(page.texts("#shares tbody tr")) == paid
    assert "is published" in confirm(manager, page, "Publish").text
    assert manager.submit(manager.get(address(study, "/choose")), pick="1").texts("#sets")


def test_a_pool_that_predicts_nothing_is_not_said_to_be_worth_everything(world, manager):
    tables = gaussian_tables(100, 300, 200)
    for name, rows in tables.items():
        rows[:, 2] += rows[:, 0] * (-2 if name == "b" else 2)
    study = world.study(tables, utility="prediction", target="x3", judge="c").reach(Phase.DONE)
    page = manager.submit(manager.get(address(study, "/choose")), pick="1")
    assert "Buy from a" in page.text and "worth 100%" not in page.text


def test_a_refusal_keeps_the_reason_that_was_typed(world, manager):
    reason = "Too late. " * 500
    page = manager.submit(manager.get(address(world.study(), "/providers/0/remove")), reason=reason)
    assert "at most" in page.texts(".refusal")[0] and page.form()["reason"] == reason


def test_a_warning_that_bears_on_paying_stands_above_publish(world, manager):
    study = world.study(tables_of(300, 300, 300), target="x4", review=True, budget="10")
    text = manager.get(address(study.reach(Phase.REVIEW), "/result")).text
    assert text.index("they must be vetted") < text.index("Publish Read the report")


def test_a_form_that_comes_twice_acts_once(world, manager):
    study = world.study()
    form = manager.get(address(study, "/providers/0/invite"))
    manager.submit(form)
    first = manager.open(address(study, "/providers/0/invitation")).data
    assert "Download the invitation" in manager.submit(form).text
    assert manager.open(address(study, "/providers/0/invitation")).data == first
    world.operator.cancel("test")
    form = manager.get(address(study, "/delete"))
    assert all("is deleted" in manager.submit(form).text for _ in range(2))


def test_inviting_many_again_fetches_the_study_no_more_often_than_for_one(world, manager):
    form, calls = manager.get(address(world.study(), "/invite")), []
    world.around = lambda rpc, request, send: calls.append(rpc) or send(request)
    manager.submit(form, provider=["a", "b", "c"])
    assert calls == ["GetStudy", *["InviteProvider"] * 3, "GetStudy"]


def test_inviting_a_site_of_a_private_study_again_says_what_that_costs(world, manager):
    study = world.study(epsilon=3)
    study.step("a")
    enrolled, absent = (manager.get(address(study, f"/providers/{n}/invite")) for n in (0, 1))
    assert "privacy a second time" in enrolled.text and "privacy" not in absent.text


def test_a_failed_study_is_tried_again(world, manager, monkeypatch):
    study = world.study().reach(Phase.VALUING)
    with monkeypatch.context() as broken:
        broken.setattr(jobs, "value", lambda *arguments: 1 / 0)
        world.work()
    assert manager.get("/").texts(".label.attention") == ["Failed"]
    confirm(manager, manager.get(address(study)), "Try again")
    assert len(study.finish()) == 3


def test_an_old_page_cannot_cancel_a_new_study_of_the_same_name(world, manager):
    page = manager.get(address(world.study()))
    old_form = manager.get(page.link("Cancel the study"))
    assert "is deleted" in confirm(manager, manager.submit(old_form), "Delete the study").text
    successor = world.study()
    assert (manager.submit(old_form, once="anew").code, successor.phase) == (404, Phase.ENROL)


def test_an_unfetched_result_is_deleted_only_on_a_second_say(world, manager):
    page = manager.get(address(world.study().reach(Phase.DONE)))
    assert confirm(manager, page, "Delete the study").texts(".refusal")
    assert confirm(manager, page, "Delete the study", force="on").path == "/"
    assert world.operator.studies() == []


def test_sellers_are_chosen_as_in_python(world, manager):
    study = world.study(gaussian_tables(60, 70, 80, 90), currency="EUR", budget="1")
    study.finish()
    form = manager.get(address(study, "/choose"))
    typed = {"own": "0", "price-1": "5", "price-2": "6,5", "price-3": "20", "spend": "12"}
    wrong = manager.submit(form, **typed)
    assert [*wrong.errors()] == ["price-2"] and typed.items() <= wrong.form().to_dict().items()
    page = manager.submit(wrong, **{"price-2": "6.5"})
    prices = {"b": 5, "c": 6.5, "d": 20}
    best = world.operator.result("test").choose(own="a", prices=prices, spend=12).best
    assert page.texts("#sets tbody tr")[0] == f"b , c {best.value:.1%} 11.50 EUR"


def test_a_buyer_sees_the_best_two_their_cost_and_the_most_to_pay(world, manager):
    study = world.study(tables_of(300, 300, 300, 200), target="x4", judge="p3", currency="EUR")
    study.finish()
    typed = {"price-0": "5", "price-1": "6", "price-2": "20", "pick": "2", "point_worth": "a lot"}
    wrong = manager.submit(manager.get(address(study, "/choose")), **typed)
    assert [*wrong.errors()] == ["point_worth"]
    page = manager.submit(wrong, point_worth="3")
    prices = {"p0": 5, "p1": 6, "p2": 20}
    choice = world.operator.result("test").choose(pick=2, prices=prices, point_worth=3)
    assert page.texts("#choice .lead") == ["Buy from p0 , p1 for 11.00 EUR."]
    assert f"± {choice.recommended.error:.1%}" in page.texts("#sets tbody tr")[0]
    for seller in choice.sellers:
        assert f"{seller.most_to_pay} EUR" in page.texts("#sellers tbody tr")[int(seller.name[1])]


@pytest.mark.parametrize("rest", ["/providers/3", "/providers/3/remove", "x", "/nothing"])
def test_an_address_that_names_nothing_is_not_found(world, manager, rest):
    assert manager.get(address(world.study(), rest)).code == 404


def test_a_flagged_provider_on_a_later_page_is_named_on_the_first(world, manager, monkeypatch):
    monkeypatch.setattr(paging, "PAGE_ROWS", 2)
    tables = gaussian_tables(200, 200, 200, 40)
    tables["d"] = tables["d"].repeat(10, axis=0)
    page = manager.get(address(world.study(tables, review=True).reach(Phase.REVIEW), "/result"))
    assert "d" not in page.texts("#shares bdi") and "Flagged: d" in page.text
    flagged = manager.get(page.link("Show only these"))
    assert flagged.texts("#cautions h3") == flagged.texts("#shares bdi") == ["d"]
    assert "Leave out" in flagged.text


def test_pages_stay_small_with_200_studies_and_1000_providers(world, manager):
    waiting = world.study(name="the oldest", review=True).reach(Phase.REVIEW)
    for number in range(198):
        world.operator.create(waiting.terms, name=f"study {number}")
    tables = dict.fromkeys((f"site {number}" for number in range(1000)), gaussian_tables(1)["a"])
    made = world.operator.create(terms_of(tables, name="large"))
    calls = []
    world.around = lambda rpc, request, send: calls.append(rpc) or send(request)
    for path, total, last in (
        ("/", 200, "study 0"),
        (f"/studies/{made[0].study_id}", 1000, "site 999"),
    ):
        page = manager.get(path)
        assert len(page.response.data) < 60_000
        assert len(page.texts("tbody tr")) == 50 and f"1 to 50 of {total:,}" in page.text
        assert "51 to 100" in manager.get(page.link("Next")).text
        assert manager.get(f"{path}?page=999").texts("tbody th")[-1] == last
        assert manager.get(f"{path}?find={last.upper()}").texts("tbody th") == [last]
    assert len(calls) == 9  # one for each page, and one to learn the study's name
    assert manager.get("/").texts("tbody th")[0] == "the oldest"
