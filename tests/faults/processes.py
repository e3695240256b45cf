"""Real processes that run a coordinator or a client, and may kill themselves at a chosen point.

They are forked from one process that has imported fedvol, which makes thousands affordable.
"""

import multiprocessing
import multiprocessing.connection
import os
import random
import signal
import threading
import time
import traceback
import warnings
from contextlib import contextmanager

from fedvol.api import joining
from fedvol_client.exchange import relay
from fedvol_client.private import outbox
from fedvol_client.session.state import State
from fedvol_client.transport.interface import Unreachable
from fedvol_client.transport.link import GrpcLink
from fedvol_core.errors import FedvolError
from fedvol_core.protocol.keys import digest
from fedvol_server.storage.home import Home
from fedvol_server.storage.store import Store
from fedvol_server.study import jobs
from fedvol_server.study.coordinator import Coordinator
from fedvol_server.transport.server import Server

CONTEXT = multiprocessing.get_context("forkserver")
# With what the libraries import on first use, which would be most of a client's cost.
CONTEXT.set_forkserver_preload(
    [
        *(__name__, "fedvol.api.operator", "fedvol_server.storage.backup", "tests.faults.world"),
        *("numpy.ma", "numpy.random", "opendp.measurements", "polars", "filelock"),
        *("scipy.linalg.lapack", "scipy.sparse", "scipy.special"),
        *("grpc._channel", "grpc._server", "grpc.experimental"),
        "cryptography.hazmat.backends.openssl.backend",
    ]
)
# Starting a process reads the exit statuses of the others, which two threads cannot both do.
LOCK = threading.Lock()


def start(function, *arguments):
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    process = CONTEXT.Process(target=function, args=arguments, daemon=True)
    with LOCK:
        process.start()
    return process


def has_ended(process, seconds):
    return bool(multiprocessing.connection.wait([process.sentinel], seconds))


def killed(process):
    """Kill a process unless it has ended. Returns its exit status."""
    with LOCK:
        if not has_ended(process, 0):
            process.kill()
        process.join()
        return process.exitcode


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _deadly(function, chance, dice):
    """`function`, but the process may be killed just before or just after it."""

    def wrapped(*arguments):
        if dice.random() < chance:
            _die()
        answer = function(*arguments)
        if dice.random() < chance:
            _die()
        return answer

    return wrapped


def coordinate(state, address, port, chance, seed):
    """Serve for ever. With `chance`, die just before a commit, and again just after it."""
    dice, transaction = random.Random(seed), Store.transaction

    @contextmanager
    def deadly(store):
        with transaction(store):
            before = store._db.total_changes
            yield
            writes = store._db.total_changes > before
            if writes and dice.random() < chance:
                _die()
        if writes and dice.random() < chance:
            _die()

    Store.transaction = deadly
    with Server(state, "127.0.0.1:0", address) as server:
        port.send(int(server.listening.rpartition(":")[2]))
        while True:
            time.sleep(1)
            server.tend()


def provide(pipe, chance, seed):
    """Run `join` and `relay` as the pipe asks, for one provider after another, until killed.

    With `chance`, die before or after each call and each renaming of a file.
    """
    dice, witness = random.Random(seed), _Witness()
    GrpcLink.call = _deadly(GrpcLink.call, chance, dice)
    os.replace = _deadly(os.replace, chance, dice)
    relay.GRACE_SECONDS = 0.5
    warnings.simplefilter("ignore")
    while True:
        witness.log, action, arguments = pipe.recv()
        try:
            answer = getattr(joining, action)(**arguments)
            pipe.send(("done" if action == "join" and answer is not None else "later", ""))
        except Unreachable:
            pipe.send(("later", ""))
        except FedvolError as error:
            pipe.send(("error", f"{type(error).__name__}: {error}"))
        except Exception:
            pipe.send(("crash", traceback.format_exc()))


class _Witness:
    """Notes each noise that is drawn or saved and each document sent, outside the state folder."""

    def __init__(self):
        self.log = None
        noisy, write, call = outbox._noisy, State.write, GrpcLink.call

        def drawing(table, asked):
            self._note("drew", asked.name)
            return noisy(table, asked)

        def writing(state, name, data):
            write(state, name, data)
            if name.startswith("drawn-"):
                self._note("saved", name.removeprefix("drawn-").removesuffix(".bin"))

        def calling(link, rpc, secret, request, response):
            if rpc.endswith("/Enrol"):
                self._note("sent", digest(request.enrolment.SerializeToString()).hex())
            if rpc.endswith("/Submit"):
                self._note("sent", request.chunk.digest.hex())
            return call(link, rpc, secret, request, response)

        outbox._noisy, State.write, GrpcLink.call = drawing, writing, calling

    def _note(self, event, what):
        with self.log.open("a") as file:
            file.write(f"{event} {what}\n")


def work_with_a_killer(state):
    """Do the work that is due. Valuing "killer" kills the process, while others are under way."""
    value, killing = jobs.value, threading.Event()

    def deadly(ledger, progress, executor):
        if ledger.terms.name == "killer":
            killing.set()
            time.sleep(0.1)
            _die()
        if killing.wait(0.3):
            threading.Event().wait()
        return value(ledger, progress, executor)

    jobs.value = deadly
    home = Home(state)
    Coordinator(home.store, bytes.fromhex(home.identity.signing_key))
    while True:
        with home.store.transaction():
            if not home.store.running():
                return
        time.sleep(0.01)
