"""Under review, the operator sees the result first, and can leave a provider out of it."""

import pytest

from fedvol.receipts.verification import verify
from fedvol_core.errors import FedvolError
from fedvol_core.protocol.phases import Phase
from fedvol_core.protocol.refusal import Refusal
from fedvol_core.results.authenticity import check_evidence
from fedvol_protos import provider_pb2
from tests.faults.world import Listener, overlapping, undisturbed

PRIVATE = {"epsilon": 8, "column": {f"x{n}": {"min": -4, "max": 4} for n in range(1, 6)}}
JUDGED = {"utility": "prediction", "target": "x5", "judge": "c", "model": "linear"}
STUDIES = {
    "aggregate": {},
    "bounded": {"max_influence": 1},
    "private": PRIVATE,
    "judged": JUDGED,
    "private and judged": PRIVATE | JUDGED,
}


@pytest.fixture(params=STUDIES)
def settings(request):
    return STUDIES[request.param] | {"review": True, "budget": 100}


def predictable(*sizes):
    """Tables whose last column follows the first closely enough to show through any noise."""
    tables = overlapping(*sizes or (900, 700, 600, 500))
    for rows in tables.values():
        rows[:, 4] = rows[:, 0] + 0.3 * rows[:, 4]
    return tables


def reviewed(world, tables=None, **settings):
    settings.setdefault("review", True)
    return world.study(tables or predictable(), **settings).reach(Phase.REVIEW)


def codes(result):
    return [note.code for note in result.notes]


def messages(study):
    return {path: path.read_bytes() for path in study.roots["a"].rglob("messages/*")}


@pytest.mark.parametrize("settings", [{}, {"publish": "all"}, PRIVATE | JUDGED])
def test_no_provider_gets_its_result_before_it_is_published(world, settings):
    study, user = reviewed(world, **settings), Listener()
    shares = world.operator.result("test").shares
    world.restart()
    study.invite("b")  # nor by way of a new invitation
    for name in "abc":
        assert study.run(name, user) is None
        assert "Waiting for the operator to review" in user.heard[-1]
        with pytest.raises(Refusal, match="no verdict to fetch"):
            study.calls(name).fetch(provider_pb2.DOWNLOAD_VERDICT, 1)
    assert study.status.needs_attention
    world.operator.publish("test")
    world.operator.publish("test")  # as after a lost answer
    assert study.finish() == shares
    assert not study.status.needs_attention


def test_a_removal_values_the_others_again_from_what_they_had_sent(world, settings):
    study = reviewed(world, **settings)
    sent = messages(study)
    world.operator.remove("test", "d", "Its weights are\nin pounds.")
    with pytest.raises(Refusal, match="no result"):
        world.operator.result("test")
    with pytest.raises(Refusal, match="no result to publish"):
        world.operator.publish("test")
    study.reach(Phase.REVIEW).world.operator.publish("test")
    assert [*study.finish()] == [*("ab" if "judge" in settings else "abc")] and messages(
        study
    ) == sent
    result = world.operator.result("test")
    assert sum(one.payout for one in result.providers) == 100
    assert not verify(result._evidence, check_evidence(result._evidence), {}).mismatches
    own = study.run("a")
    assert 'removed "d", and gave this reason: “Its weights are in pounds.”' in str(own.warnings)
    assert "scale-includes-removed" in codes(own)
    with pytest.raises(FedvolError, match=r"was removed.*Its weights are in pounds"):
        study.run("d")


def test_removing_a_provider_under_review_gives_what_removing_it_just_before_would(world):
    tables = overlapping(90, 70, 60, 50)
    late, early = reviewed(world, tables), world.study(tables, name="early").reach(Phase.BLOCKS)
    world.operator.remove("test", "a")
    world.operator.remove("early", "a")
    late.reach(Phase.REVIEW)
    assert world.operator.result("test").shares == pytest.approx(early.finish(), abs=1e-12)


@pytest.mark.parametrize(("factor", "warned"), [(1, False), (10, True)])
def test_everyone_is_warned_if_the_removed_rows_distort_the_scale(world, factor, warned):
    tables = overlapping(90, 70, 60, 50)
    tables["d"][:, 1] *= factor
    study = reviewed(world, tables)
    world.operator.remove("test", "d")
    study.reach(Phase.REVIEW).world.operator.publish("test")
    found = [note.facts for note in study.run("a").notes if note.code == "scale-includes-removed"]
    assert found == [{"providers": ["d"], "columns": ["x2"] if warned else []}]


def test_a_result_that_changed_since_the_operator_looked_is_not_published(world):
    study = reviewed(world)
    seen = study.status.result_id
    study.calls("c").leave()
    study.reach(Phase.REVIEW)
    with pytest.raises(Refusal, match="not the one that you named"):
        world.operator.publish("test", seen)
    assert study.run("a") is None
    world.operator.publish("test", study.status.result_id)
    assert '"c" chose to leave' in str(study.run("a").warnings)


def test_a_refused_removal_leaves_the_result_as_it_was(world):
    tables = overlapping(90, 70)
    study = reviewed(world, tables)
    assert not study.status.can_remove("a")
    with pytest.raises(Refusal, match="needs two providers"):
        world.operator.remove("test", "a")
    world.operator.publish("test")
    assert study.finish() == pytest.approx(undisturbed(tables))


@pytest.mark.parametrize(("judge", "reason"), [("c", "judge"), ("peers", "3 to")])
def test_a_study_cannot_go_on_without_its_judges(world, judge, reason):
    study = reviewed(world, predictable(90, 70, 60), **JUDGED | {"judge": judge})
    assert not study.status.can_remove("c")
    with pytest.raises(Refusal, match=reason):
        world.operator.remove("test", "c")
    assert study.status.can_publish
    study.calls("c").leave()  # which is its right
    assert study.phase is Phase.CANCELLED and reason in study.status.reason


@pytest.mark.parametrize("settings", [PRIVATE, JUDGED])
def test_the_others_can_be_chosen_from_when_one_leaves_after_the_review(world, settings):
    study = reviewed(world, **settings)
    world.operator.publish("test")
    study.calls("a").leave()
    sellers = {seller.name for seller in world.operator.result("test").choose(pick=1).sellers}
    assert sellers == ({*"bd"} if "judge" in settings else {*"bcd"})


def test_publishing_is_final_and_erases_what_was_kept_for_the_review(world):
    def kinds():
        held = {row[0] for row in world.contents()["chunks"]}
        return {row[2] for row in world.contents()["documents"] if row[0] in held}

    study = reviewed(world)
    assert {"blocks", "layout"} <= kinds()
    world.operator.publish("test")
    assert not {"blocks", "layout", "plan", "envelope"} & kinds()
    assert not study.status.can_remove("a")
    with pytest.raises(Refusal, match="already ended"):
        world.operator.remove("test", "a")


def test_a_cancelled_review_leaves_no_result(world):
    study = reviewed(world)
    world.operator.cancel("test")
    with pytest.raises(Refusal, match="no result to publish"):
        world.operator.publish("test")
    with pytest.raises(FedvolError, match="cancelled"):
        study.run("a")
