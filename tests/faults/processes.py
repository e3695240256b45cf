"""Real processes that run a coordinator or a client, and may kill themselves at a chosen point.

They are forked from one process that has imported fedvol, which makes thousands affordable.
"""

import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from contextlib import contextmanager, suppress

from fedvol_client.exchange import relay
from fedvol_client.exchange.folder import Damaged
from fedvol_client.exchange.inside import AwaitingReply, Exchange
from fedvol_client.participant import Participant
from fedvol_client.session.state import State
from fedvol_client.session.user import User
from fedvol_client.transport.calls import Calls
from fedvol_client.transport.link import GrpcLink, Unreachable
from fedvol_core.errors import FedvolError
from fedvol_server.storage.home import Home
from fedvol_server.storage.store import Store
from fedvol_server.study import jobs
from fedvol_server.study.coordinator import Coordinator
from fedvol_server.transport.server import Server
from tests.support import table_of

TRY_AGAIN = 75  # the exit status of a client that has met nothing worse than a delay

CONTEXT = multiprocessing.get_context("forkserver")
# With what the libraries import on first use, which would be most of a client's cost.
CONTEXT.set_forkserver_preload(
    [
        *(
            __name__,
            "fedvol.api.operator",
            "fedvol_server.storage.backup",
            "tests.faults.world",
            "numpy.ma",
            "numpy.random",
        ),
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


def provide(invitation, rows, root, wait, chance, seed, carried=None):
    """Take part. With `chance`, die before or after each call and each renaming of a file.

    With the folder `carried`, this is one trip: a run inside, and then the relay's.
    """
    dice = random.Random(seed)
    GrpcLink.call = _deadly(GrpcLink.call, chance, dice)
    os.replace = _deadly(os.replace, chance, dice)
    table, state = table_of([rows], invitation.terms), State(root, invitation)
    try:
        with GrpcLink(invitation.coordinator) as link:
            transport = Exchange(carried, invitation, state, User()) if carried else Calls(link)
            try:
                outcome = Participant(invitation, table, state, transport, User()).run(wait)
            except (AwaitingReply, Damaged):
                outcome, relay.GRACE_SECONDS = None, 0.5
                relay.Relay(carried, User()).run(link, wait)
    except FedvolError as error:
        if "fedvol study retry" in str(error) and carried:
            with GrpcLink(invitation.coordinator) as link, suppress(FedvolError):
                relay.Relay(carried, User()).run(link, wait=False)  # the answer may have changed
        elif not (isinstance(error, Unreachable) or "fedvol study retry" in str(error)):
            raise
        outcome = None
    sys.exit(0 if outcome else TRY_AGAIN)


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
