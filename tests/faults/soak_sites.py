"""The providers of the soak: their folders, what spoils those, and the processes that run them."""

import signal
import time
from collections import Counter
from contextlib import contextmanager
from itertools import cycle

from fedvol_client.session.state import State
from tests.faults import processes


class Site:
    """One provider in one study. By files, it runs `join` and `relay` in turn."""

    def __init__(self, study_folder, invitation, rows, by_files):
        self.invitation, self.name, self.rows = invitation, invitation.provider, rows
        folder = study_folder / self.name
        folder.mkdir(parents=True)
        self.witness, self._root = folder / "witness.txt", folder / "state"
        self._carried = folder / "carried" if by_files else None
        self._carried_excuses = []
        self._invite = folder / "invite"
        self._invite.write_bytes(invitation.to_bytes())
        self.counts = Counter({"providers by files": int(by_files)})

    @property
    def state(self):
        return State(self._root, self.invitation)

    def actions(self):
        return cycle(["join", "relay"] if self._carried else ["join"])

    def job(self, action, wait):
        arguments = {"folder": self._carried}
        if action == "join":
            arguments = {"invitation": self._invite, "data": self.rows, "state": self._root}
            arguments |= {"exchange": self._carried}
            arguments |= {"trust_coordinator": self.invitation.terms.trust_coordinator}
        return self.witness, action, arguments | {"wait": wait}

    @contextmanager
    def spoilt(self, dice, chance):
        """Perhaps spoil a file for one run. Gives the paths that an error may then name.

        A carried file stays spoilt. One in the state folder is put back, as from a backup.
        """
        carried = sorted(self._carried.glob("[0-9]*")) if self._carried else []
        if carried and dice.random() < chance:
            path = dice.choice(carried[-3:])
            _replace(path, dice.choice([_flipped, _cut, _lost])(path.read_bytes(), dice))
            self.counts["carried files spoilt"] += 1
        # A killed `join` also leaves a carried folder that is not whole.
        has_cause = self.counts["carried files spoilt"] or self.counts["client kills"]
        excuses = [str(self._carried)] if self._carried and has_cause else []
        files = sorted(one for one in self._root.rglob("*") if one.is_file() and one.stat().st_size)
        if not files or dice.random() > (chance if self._carried else 3 * chance):
            yield excuses
            return
        path, spoil = self._victim(files, dice)
        sound = path.read_bytes()
        _replace(path, spoilt := spoil(sound, dice))
        self.counts["state files spoilt"] += 1
        yield [*excuses, str(path)]
        if not path.exists():
            _replace(path, sound if spoilt is None else None)
        elif (now := path.read_bytes()) == spoilt or path.suffix == ".jsonl":
            _replace(path, sound + now[len(spoilt) :] if now.startswith(spoilt) else now)

    def _victim(self, files, dice):
        """Half the time it is saved noise or the record of it, whose loss invites a new draw."""
        state = self.state
        if state.record.drawn and dice.random() < 0.5:
            name = dice.choice(["state.json", f"drawn-{state.record.drawn[-1]}.bin"])
            return state.folder / name, dice.choice([_flipped, _cut, _lost])
        path = dice.choice(files)
        return path, _flipped if path.suffix == ".jsonl" else dice.choice([_flipped, _cut])


def _flipped(data, dice):
    spoilt = bytearray(data or b"\0")
    spoilt[dice.randrange(len(spoilt))] ^= 1 << dice.randrange(8)
    return bytes(spoilt)


def _cut(data, dice):
    return data[: dice.randrange(len(data) or 1)]


def _lost(data, dice):
    return None


def _replace(path, data):
    path.unlink(missing_ok=True) if data is None else path.write_bytes(data)


class Clients:
    """Processes that each run one command at a time. A new one starts only if none is idle."""

    def __init__(self, deaths):
        self._deaths, self._idle = deaths, []

    def run(self, job, end, over, dice):
        """How a job ended, and in what words. It is killed at the time `end`, or once `over`."""
        try:
            process, pipe = self._idle.pop()
        except IndexError:
            pipe, theirs = processes.CONTEXT.Pipe()
            process = processes.start(processes.provide, theirs, self._deaths, dice.random())
            theirs.close()
        pipe.send(job)
        while not over.is_set() and (left := end - time.monotonic()) > 0:
            if pipe.poll(min(left, 1)):
                try:
                    ending = pipe.recv()
                except (EOFError, ConnectionError):
                    break
                self._idle.append((process, pipe))
                return ending
        assert processes.killed(process) == -signal.SIGKILL, "a client's process failed"
        pipe.close()
        return "killed", ""

    def close(self):
        for process, pipe in self._idle:
            processes.killed(process)
            pipe.close()
