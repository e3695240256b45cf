"""Run studies while processes are killed, connections cut and files spoilt, and check every share.

    python -m tests.faults.soak [--studies 1000] [--at-once 6] [--seed 0]

One coordinator serves all the studies. A client's process serves one provider after another. Both
are killed with SIGKILL: at random moments, and around commits, calls and writes. The seed fixes the
tables and the dice, but not the noise, nor how the processes interleave.
"""

import argparse
import math
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread

from fedvol.api.operator import Operator
from fedvol_client.transport.link import GrpcLink
from fedvol_core.protocol.refusal import Refusal
from fedvol_io.access import read_access
from fedvol_server.storage.backup import back_up
from tests.faults import processes
from tests.faults.relay import Relay
from tests.faults.soak_sites import Clients, Site
from tests.faults.soak_studies import TOLERANCE, drawn_study, largest_error
from tests.support import terms_of

STUDY_SECONDS = 900
KEPT = 20  # one study in so many stays in the store, which is checked whole at each start


class Soak:
    def __init__(self, folder, seed, deaths=0.002, cuts=0.005, spoils=0.15):
        self.counts = Counter()
        self.largest_error = 0.0
        self._folder, self._state, self._seed = folder, folder / "coordinator", seed
        self._deaths, self._spoils = deaths, spoils
        self._clients = Clients(deaths)
        self._serving = None, None
        self._over = Event()
        self._failures = []
        self._relay = Relay(self._port, cuts, seed)

    def run(self, studies, at_once):
        keeper = Thread(target=self._noting, args=[self._keep_coordinator])
        keeper.start()
        threads = ThreadPoolExecutor(at_once)
        try:
            while not self._port():
                assert not self._over.wait(0.01), "the coordinator did not start"
            with GrpcLink(read_access(self._state).public) as self._link:
                self._operator = Operator(self._state, self._link)
                self._operator.patience = 120
                list(threads.map(partial(self._noting, self._study), range(studies)))
        finally:
            self._over.set()
            threads.shutdown(cancel_futures=True)
            keeper.join()
            self._clients.close()
            self._relay.close()
        if self._failures:
            raise self._failures[0]
        assert back_up(self._state, self._folder / "checked") == math.ceil(studies / KEPT)
        return self.counts + Counter({"connections cut": self._relay.cuts})

    def _noting(self, work, *arguments):
        """A failure stops all other work, which then fails too. Only the first tells the cause."""
        try:
            if not self._over.is_set():
                work(*arguments)
        except Exception as error:
            if not self._failures:
                print(f"Stopping after {error!r}", file=sys.stderr)
            self._failures.append(error)
            self._over.set()

    def _port(self):
        process, port = self._serving
        return port if process and not processes.has_ended(process, 0) else None

    def _keep_coordinator(self):
        dice = random.Random(f"{self._seed} coordinator")
        while not self._over.is_set():
            ours, theirs = processes.CONTEXT.Pipe(duplex=False)
            arguments = self._state, self._relay.address, theirs, self._deaths, dice.random()
            process = processes.start(processes.coordinate, *arguments)
            theirs.close()
            end = time.monotonic() + dice.expovariate(1 / 60)
            while not (self._over.is_set() or processes.has_ended(process, 0.05)):
                if time.monotonic() > end:
                    break
                if not ours.closed and ours.poll():
                    try:
                        self._serving = process, ours.recv()
                    except EOFError:
                        break
                    ours.close()
            self._serving = None, None
            assert processes.killed(process) == -signal.SIGKILL, "the coordinator failed"
            self.counts["coordinator kills"] += not self._over.is_set()

    def _study(self, number):
        dice = random.Random(f"{self._seed} study {number}")
        kind, tables, settings = drawn_study(number, dice)
        name, published = settings["name"], Event()
        sites = [
            Site(self._folder / name, one, tables[one.provider], by_files=(number + i) % 8 == 0)
            for i, one in enumerate(self._operator.create(terms_of(tables, **settings)))
        ]
        with ThreadPoolExecutor(len(sites) + 1) as threads:
            for site in sites:
                threads.submit(self._noting, self._take_part, site, published)
            if settings["review"]:
                threads.submit(self._noting, self._review, name, published)
        assert not self._over.is_set()
        error = largest_error(self._operator.result(name), sites, settings)
        assert error < TOLERANCE, f"a share of {name} ({kind}) is out by {error}"
        self.largest_error = max(self.largest_error, error)
        for site in sites:
            self.counts.update(site.counts)
        shutil.rmtree(self._folder / name)
        if number % KEPT:
            self._operator.delete(name)
        self.counts.update(["studies", f"studies, {kind}"])
        if not self.counts["studies"] % 10:
            print(f"{self.counts['studies']:,} studies are right.", file=sys.stderr)

    def _review(self, name, published):
        while not (status := self._operator.status(name)).can_publish:
            assert not self._over.wait(1), f"{name} never came under review"
        published.set()
        self._operator.publish(name, status.result_id)
        self.counts["reviews"] += 1

    def _take_part(self, site, published):
        """Run a provider's commands again and again, until it has its result."""
        terms = site.invitation.terms
        dice = random.Random(f"{self._seed} {terms.name} {site.name}")
        give_up = time.monotonic() + STUDY_SECONDS
        for action in site.actions():
            assert time.monotonic() < give_up and not self._over.is_set(), f"{terms.name} is stuck"
            end = time.monotonic() + dice.uniform(0, 1) if dice.random() < 0.05 else give_up
            with site.spoilt(dice, self._spoils) as excuses:
                job = site.job(action, wait=dice.random() < 0.8)
                ending, words = self._clients.run(job, end, self._over, dice)
            if ending == "done":
                assert published.is_set() or not terms.review, f"{terms.name} was not published"
                return
            if ending == "later" and not job[-1]["wait"]:
                self._over.wait(1)  # as a person would, who costs no CPU meanwhile
            elif ending == "killed":
                site.counts["client kills"] += 1
            elif "fedvol study retry" in words:
                # Three kills in a row fell within one job, which is how a deadly job looks.
                if self._operator.status(terms.name).can_retry:
                    with suppress(Refusal):  # another provider's thread was first
                        self._operator.retry(terms.name)
                        self.counts["retries by the operator"] += 1
            elif ending != "later":
                is_named = ending == "error" and any(excuse in words for excuse in excuses)
                assert is_named, f"{action} of {site.name} in {terms.name}: {words}"
                site.counts["stops that named a spoilt file"] += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--at-once", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    start = time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="fedvol-soak-"))
    print(f"Working in {folder}, which is kept if a study fails.", file=sys.stderr)
    soak = Soak(folder, options.seed)
    counts = soak.run(options.studies, options.at_once)
    shutil.rmtree(folder)
    for name, count in sorted(counts.items()):
        print(f"{name}: {count:,}")
    print(f"largest error in a share: {soak.largest_error:.1e}")
    print(f"seconds: {math.ceil(time.monotonic() - start):,}")


if __name__ == "__main__":
    main()
