"""A provider that leaves after the result takes its submissions with it, and nothing else."""

import pytest

from fedvol_core.errors import FedvolError, InputError
from fedvol_core.protocol.phases import Phase
from tests.faults.world import overlapping


@pytest.mark.parametrize("leaving", ["a", "d", "ac"])
def test_the_operator_still_chooses_among_the_sellers_that_remain(world, leaving):
    study = world.study(overlapping(90, 70, 60, 50), utility="per-dimension").reach(Phase.DONE)
    before = world.operator.result("test")
    for name in leaving:
        study.calls(name).leave()
    after, staying = world.operator.result("test"), [n for n in "abcd" if n not in leaving]
    assert after.shares == before.shares and [*after.game.providers] == staying
    whole = before.game.value(*staying)
    choice = after.choose(prices=dict.fromkeys("abcd", 1), spend=1)
    assert {seller.name: seller.adds for seller in choice.sellers} == pytest.approx(
        {name: before.game.value(name) / whole for name in staying}, rel=1e-6
    )
    assert "having left after the result" in str(choice.warnings)
    with pytest.raises(InputError, match="left after the result"):
        after.choose(own=leaving[0])


def test_one_provider_alone_leaves_nothing_to_choose_from(world):
    world.study(overlapping(90, 70)).reach(Phase.DONE).calls("b").leave()
    with pytest.raises(FedvolError, match='"b" left after the result'):
        world.operator.result("test").choose(pick=1)
