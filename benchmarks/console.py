"""How long the console's pages take with 200 studies, one of which has 1,000 providers.

Run from the repository's root: python -m benchmarks.console
The studies are made in memory. Then a real coordinator and console serve them over loopback.
"""

import statistics
import tempfile
import time
from pathlib import Path

import requests

from fedvol_core.protocol.phases import Phase
from tests.console.parts import real_console
from tests.faults.world import World
from tests.server.network.parts import serving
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


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, requests.Session() as browser:
        world = World(Path(folder))
        study = f"/studies/{fill(world)}"
        world.close()
        browser.trust_env = False
        with serving(world.state), real_console(world.state) as (_, link):
            url = browser.get(link).url.removesuffix("/")
            pages = {"list": "/", "study": study, "review": f"{study}/result"}
            for name, path in pages.items():
                seconds = []
                for _ in range(REPEATS):
                    start = time.perf_counter()
                    (page := browser.get(url + path)).raise_for_status()
                    seconds.append(time.perf_counter() - start)
                print(
                    f"{name}: first {seconds[0]:.2f} s, median {statistics.median(seconds):.3f} s, "
                    f"{len(page.content) / 1000:.0f} kB"
                )


if __name__ == "__main__":
    main()
