"""Steps, changes of providers and restarts in a random order end in the right shares."""

import os
import random
from contextlib import suppress

import pytest

from fedvol_core.protocol.phases import Phase
from tests.faults.world import Stopped, overlapping, undisturbed


@pytest.mark.parametrize("seed", range(int(os.environ.get("FEDVOL_FUZZ_ROUNDS", 150)) // 25))
def test_any_order(world, seed):
    dice, study = random.Random(seed), world.study(overlapping(70, 60, 40, 30, 25))
    present, scale_is_theirs = [*study.tables], True

    def change(name):
        nonlocal scale_is_theirs
        roll, planned = dice.random(), study.phase >= Phase.BLOCKS
        if roll < 0.4 and len(present) > 2 and study.phase < Phase.DONE:
            world.operator.remove("test", name)
            present.remove(name)
            scale_is_theirs &= not planned
        elif not planned or name not in (study.due() if study.phase is Phase.BLOCKS else ()):
            study.invite(name, lost_state=dice.random() < 0.5)
            if not planned:
                study.tables[name] = study.tables[name][1:]

    def around(rpc, request, send):
        """Between two calls of one client, anything may happen to another."""
        world.around = None
        if (roll := dice.random()) < 0.01:
            change(dice.choice([other for other in present if other != running]))
        elif roll < 0.03:
            world.restart()
        world.around = around
        answer = send(request)
        if dice.random() < 0.05:
            raise Stopped
        return answer

    for _ in range(dice.randrange(10, 40)):
        running = dice.choice(present)
        world.around = around
        with suppress(Stopped):
            study.run(running)
        world.around = None
        if study.phase.is_work and dice.random() < 0.5:
            world.work()
        if dice.random() < 0.05:
            change(dice.choice(present))

    shares = study.finish()
    entries = world.operator.result("test").providers
    assert {p.name: p.rows for p in entries} == {name: len(study.tables[name]) for name in present}
    if scale_is_theirs:
        tables = {name: study.tables[name] for name in present}
        assert shares == pytest.approx(undisturbed(tables), abs=1e-9)
