"""Run studies while processes are killed and connections cut, and check every share.

    python -m tests.faults.soak [--studies 300] [--at-once 6] [--seed 0]

One coordinator serves all the studies, and each client is a process of its own. Both are killed
with SIGKILL: at random moments, and around commits, calls and writes. A quarter of the providers
take part by files, some of which are lost or cut short on the way. The seed fixes the tables and
each process's dice, but not the noise, nor how the processes interleave.
"""

import argparse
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
from functools import partial
from pathlib import Path
from threading import Event, Thread

from fedvol.api.operator import Operator
from fedvol_client.session.state import State
from fedvol_client.transport.calls import Calls
from fedvol_client.transport.link import GrpcLink
from fedvol_io.access import read_access
from fedvol_protos.provider_pb2 import STEP_WAIT
from fedvol_server.storage.backup import back_up
from tests.faults import processes
from tests.faults.relay import Relay
from tests.faults.soak_studies import TOLERANCE, drawn_study, largest_error
from tests.support import terms_of

STUDY_SECONDS = 900


class Soak:
    def __init__(self, folder, seed, deaths=0.008, cuts=0.01):
        self.counts = Counter()
        self.largest_error = 0.0
        self._folder, self._state, self._seed = folder, folder / "coordinator", seed
        self._deaths = deaths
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
            self._relay.close()
        if self._failures:
            raise self._failures[0]
        assert back_up(self._state, self._folder / "checked") == studies  # checks its integrity
        return self.counts + Counter({"connections cut": self._relay.cuts})

    def _noting(self, work, *arguments):
        """A failure stops all other work, which then fails too. Only the first tells the cause."""
        try:
            if not self._over.is_set():
                work(*arguments)
        except Exception as error:
            self._failures.append(error)
            self._over.set()

    def _port(self):
        process, port = self._serving
        return port if process and not _has_ended(process, 0) else None

    def _keep_coordinator(self):
        dice = random.Random(f"{self._seed} coordinator")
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

    def _study(self, number):
        dice = random.Random(f"{self._seed} study {number}")
        kind, tables, settings = drawn_study(number, dice)
        name = settings["name"]
        invitations = self._operator.create(terms_of(tables, **settings))
        root = self._folder / name
        with ThreadPoolExecutor(len(tables) + 1) as threads:
            for i, one in enumerate(invitations):
                by_files = (number + i) % 4 == 0
                threads.submit(self._noting, self._client, one, tables, root, by_files)
            if settings["review"]:
                threads.submit(self._noting, self._review, invitations, root)
        assert not self._failures
        error = largest_error(self._operator.result(name), invitations, root, tables, settings)
        assert error < TOLERANCE, f"a share of {name} ({kind}) is out by {error}"
        self.largest_error = max(self.largest_error, error)
        shutil.rmtree(root)
        self.counts.update(["studies", f"studies, {kind}"])
        if not self.counts["studies"] % 10:
            print(f"{self.counts['studies']:,} studies are right.", file=sys.stderr)

    def _review(self, invitations, root):
        name = invitations[0].terms.name
        while not (status := self._operator.status(name)).can_publish:
            assert not self._over.wait(0.5), f"{name} never came under review"
        for one in invitations:  # asked here, since its client may be dead or slow just now
            calls = Calls(self._link, State(root, one).record.credential)
            calls.patience = self._operator.patience
            assert calls.poll(0).step == STEP_WAIT, f"{name} is offered before it is published"
        self._operator.publish(name, status.result_id)
        self.counts["reviews"] += 1

    def _spoil(self, folder, dice):
        """Lose a carried file, or cut it short."""
        if files := sorted(folder.glob("[0-9]*")):
            path = dice.choice(files[-3:])
            if dice.random() < 0.5:
                path.unlink()
            else:
                path.write_bytes(path.read_bytes()[: dice.randrange(100)])
            self.counts["carried files spoilt"] += 1

    def _client(self, invitation, tables, root, by_files):
        """Start a provider's client again and again, until it has its result."""
        name, study = invitation.provider, invitation.terms.name
        dice = random.Random(f"{self._seed} {study} {name}")
        give_up = time.monotonic() + STUDY_SECONDS
        state = State(root, invitation)
        carried = root / f"carried-{name}" if by_files else None
        self.counts["providers by files"] += by_files
        while not state.has("evidence.bin"):
            assert time.monotonic() < give_up and not self._over.is_set(), f"{study} is stuck"
            wait = dice.random() < 0.8
            if carried and dice.random() < 0.2:
                self._spoil(carried, dice)
            arguments = invitation, tables[name], root, wait, 0.008, dice.random(), carried
            process = processes.start(processes.provide, *arguments)
            end = time.monotonic() + dice.uniform(0, 2) if dice.random() < 0.2 else give_up
            while not (_has_ended(process, 0.2 * dice.random()) or self._over.is_set()):
                if time.monotonic() > end:
                    break
            status = _killed(process)
            expected = 0, -signal.SIGKILL, processes.TRY_AGAIN
            assert status in expected, f"{name} of {study} ended with status {status}"
            self.counts["client kills"] += status == -signal.SIGKILL
            if status == processes.TRY_AGAIN and self._operator.status(study).can_retry:
                # Three kills in a row fell within one job, which is how a deadly job looks.
                self._operator.retry(study)
                self.counts["retries by the operator"] += 1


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
    parser.add_argument("--studies", type=int, default=300)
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
