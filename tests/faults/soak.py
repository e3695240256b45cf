"""Run studies while processes are killed and connections cut, and check every share.

    python -m tests.faults.soak [--studies 200] [--at-once 6] [--seed 0]

One coordinator serves all the studies, and each client is a process of its own. Both are killed
with SIGKILL: at random moments, and around commits, calls and writes. The seed fixes the tables and
each process's dice, but not how the processes interleave.
"""

import argparse
import json
import math
import multiprocessing.connection
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event, Thread

from fedvol.api.operator import Operator
from fedvol_client.session.state import State
from fedvol_client.transport.link import GrpcLink
from fedvol_io.access import read_access
from fedvol_server.storage.backup import back_up
from tests.faults import processes
from tests.faults.relay import Relay
from tests.faults.world import overlapping, undisturbed
from tests.support import terms_of

TOLERANCE = 1e-9  # the study secret orders the cells, and so the sums
STUDY_SECONDS = 900


class Soak:
    def __init__(self, folder, seed, deaths=0.008, cuts=0.01):
        self.counts = Counter()
        self.largest_error = 0.0
        self._folder, self._state, self._seed = folder, folder / "coordinator", seed
        self._deaths = deaths
        self._serving = None, None
        self._over = Event()
        self._relay = Relay(self._port, cuts, seed)

    def run(self, studies, at_once):
        keeper = Thread(target=self._keep_coordinator)
        keeper.start()
        threads = ThreadPoolExecutor(at_once)
        try:
            while not self._port():
                assert not self._over.wait(0.01), "the coordinator did not start"
            with GrpcLink(read_access(self._state).public) as link:
                self._operator = Operator(self._state, link)
                self._operator.patience = 120
                list(threads.map(self._study, range(studies)))
        finally:
            self._over.set()
            threads.shutdown(cancel_futures=True)
            keeper.join()
            self._relay.close()
        assert back_up(self._state, self._folder / "checked") == studies  # checks its integrity
        return self.counts + Counter({"connections cut": self._relay.cuts})

    def _port(self):
        process, port = self._serving
        return port if process and not _has_ended(process, 0) else None

    def _keep_coordinator(self):
        dice = random.Random(f"{self._seed} coordinator")
        try:
            while not self._over.is_set():
                ours, theirs = processes.CONTEXT.Pipe(duplex=False)
                arguments = self._state, self._relay.address, theirs, self._deaths, dice.random()
                process = processes.start(processes.coordinate, *arguments)
                theirs.close()
                end = time.monotonic() + dice.expovariate(1 / 30)
                while not (self._over.is_set() or _has_ended(process, 0.05)):
                    if time.monotonic() > end:
                        break
                    if not ours.closed and ours.poll():
                        try:
                            self._serving = process, ours.recv()
                        except EOFError:
                            break
                        ours.close()
                self._serving = None, None
                assert _killed(process) == -signal.SIGKILL, "the coordinator failed"
                self.counts["coordinator kills"] += not self._over.is_set()
        finally:
            self._over.set()

    def _study(self, number):
        dice = random.Random(f"{self._seed} study {number}")
        sizes = [dice.randint(60, 300) for _ in range(dice.choice([2, 2, 3, 4]))]
        if number % 8 == 0:
            sizes[0] = 30_000  # two chunks, so that kills and cuts fall within an upload
        tables = overlapping(*sizes, seed=dice.getrandbits(32))
        settings = {"name": f"study-{number}", "publish": dice.choice(["own", "all"])}
        invitations = self._operator.create(terms_of(tables, **settings))
        root = self._folder / settings["name"]
        with ThreadPoolExecutor(len(tables)) as threads:
            told = [*threads.map(lambda one: self._client(one, tables, root), invitations)]
        right = undisturbed(tables, **settings)
        for shares in (dict(told), self._operator.result(settings["name"]).shares):
            assert shares.keys() == right.keys()
            error = max(abs(shares[name] - right[name]) for name in right)
            assert error < TOLERANCE, f"study {number} got {shares}, not {right}"
            self.largest_error = max(self.largest_error, error)
        shutil.rmtree(root)
        self.counts["studies"] += 1
        if not self.counts["studies"] % 10:
            print(f"{self.counts['studies']:,} studies are right.", file=sys.stderr)

    def _client(self, invitation, tables, root):
        """Start a provider's client again and again. Returns its name, and the share it saved."""
        name, study = invitation.provider, invitation.terms.name
        dice = random.Random(f"{self._seed} {study} {name}")
        give_up = time.monotonic() + STUDY_SECONDS
        state = State(root, invitation)
        while not state.has("evidence.bin"):
            assert time.monotonic() < give_up and not self._over.is_set(), f"{study} is stuck"
            wait = dice.random() < 0.8
            arguments = invitation, tables[name], root, wait, 0.008, dice.random()
            process = processes.start(processes.provide, *arguments)
            end = time.monotonic() + dice.uniform(0, 2) if dice.random() < 0.2 else give_up
            while not (_has_ended(process, 0.2 * dice.random()) or self._over.is_set()):
                if time.monotonic() > end:
                    break
            status = _killed(process)
            if status not in (0, -signal.SIGKILL, processes.TRY_AGAIN):
                self._over.set()
                raise AssertionError(f"{name} of {study} ended with status {status}")
            self.counts["client kills"] += status == -signal.SIGKILL
            if status == processes.TRY_AGAIN and self._operator.status(study).can_retry:
                # Three kills in a row fell within one job, which is how a deadly job looks.
                self._operator.retry(study)
                self.counts["retries by the operator"] += 1
        entries = json.loads(state.read("result.json"))["providers"]
        return name, next(entry["share"] for entry in entries if entry["name"] == name)


def _has_ended(process, seconds):
    return bool(multiprocessing.connection.wait([process.sentinel], seconds))


def _killed(process):
    """Kill a process unless it has ended. Returns its exit status."""
    with processes.LOCK:
        if not _has_ended(process, 0):
            process.kill()
        process.join()
        return process.exitcode


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--at-once", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="fedvol-soak-") as folder:
        soak = Soak(Path(folder), options.seed)
        counts = soak.run(options.studies, options.at_once)
    for name, count in sorted(counts.items()):
        print(f"{name}: {count:,}")
    print(f"largest error in a share: {soak.largest_error:.1e}")
    print(f"seconds: {math.ceil(time.monotonic() - start):,}")


if __name__ == "__main__":
    main()
