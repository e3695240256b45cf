"""How long the console's pages take with 200 studies, one of which has 1,000 providers.

Run from the repository's root: python -m benchmarks.speed.console
Times are processor seconds of the console and the coordinator together, with gRPC between them.
"""

import statistics
import tempfile
import time
from pathlib import Path

from fedvol import Operator
from fedvol.console.app import create_app
from fedvol_core.protocol.phases import Phase
from fedvol_server.transport.server import Server
from tests.console.parts import KEY, URL, Visitor
from tests.faults.world import World
from tests.support import gaussian_tables

STUDIES, PROVIDERS, REPEATS = 200, 1000, 9


def fill(world: World) -> str:
    """Make the studies, and bring the large one to its review. Returns that one's id."""
    for number in range(STUDIES - 1):
        world.study(name=f"study {number}")
    rows = gaussian_tables(*[60] * PROVIDERS, columns=6).values()
    tables = {f"site {number}": table for number, table in enumerate(rows)}
    study = world.study(tables, review=True, budget="1000000", utility="per-dimension")
    return study.reach(Phase.REVIEW).status.study_id


def measure(state: Path, study_id: str) -> None:
    with Server(state, "127.0.0.1:0"):
        visitor = Visitor(create_app(lambda: Operator(state), URL, KEY)).log_in()
        study = f"/studies/{study_id}"
        for name, path in {"list": "/", "study": study, "review": f"{study}/result"}.items():
            seconds = []
            for _ in range(REPEATS):
                start = time.process_time()
                page = visitor.open(path)
                seconds.append(time.process_time() - start)
                assert page.status_code == 200
            print(
                f"{name}: first {seconds[0]:.3f} s, median {statistics.median(seconds):.3f} s, "
                f"{len(page.data) / 1000:.0f} kB"
            )


def invite_again(state: Path) -> None:
    """Making new invitations for every provider should take time in step with their number."""
    seconds = {}
    with Server(state, "127.0.0.1:0"), Operator(state) as operator:
        visitor = Visitor(create_app(lambda: Operator(state), URL, KEY)).log_in()
        for count in (10, PROVIDERS // 10, PROVIDERS):  # the first only warms up
            names = [f"site {number}" for number in range(count)]
            made = operator.create(name=f"{count} again", providers=names, columns=["a", "b"])
            form = visitor.get(f"/studies/{made[0].study_id}/invite")
            start = time.process_time()
            page = visitor.submit(form, provider=names)
            seconds[count] = time.process_time() - start
            assert f"Download {count:,} invitations" in page.text
    few, many = seconds[PROVIDERS // 10], seconds[PROVIDERS]
    print(f"inviting {PROVIDERS:,} again: {many:.1f} s, {many / few:.1f} times as long as a tenth")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder))
        study_id = fill(world)
        world.close()
        measure(world.state, study_id)
        invite_again(world.state)


if __name__ == "__main__":
    main()
