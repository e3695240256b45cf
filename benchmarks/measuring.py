"""Timing whole processes, and printing a figure beside its target.

This imports nothing heavy: a child's peak memory starts from that of the process that starts it.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import psutil

PYTHON = [sys.executable]
FEDVOL = [sys.executable, "-m", "fedvol"]
# An installed package has its bytecode, as Polars and NumPy do. A checkout has to write its own.
_ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


@dataclass(frozen=True)
class Usage:
    seconds: float  # by the clock
    processor: float  # seconds, over all threads
    peak: int  # bytes resident
    output: str


class Child:
    """A running command. Leaving the `with` block ends it."""

    def __init__(self, *command: object) -> None:
        self._output, self._errors = (tempfile.TemporaryFile("w+") for _ in range(2))  # noqa: SIM115
        self._start = time.perf_counter()
        self._process = subprocess.Popen(
            list(map(str, command)),
            env=_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._errors,
        )

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.wait()
        self._output.close()
        self._errors.close()

    def resident(self) -> int:
        """Bytes in memory now."""
        return int(psutil.Process(self._process.pid).memory_info().rss)

    def processor(self) -> float:
        """Seconds so far."""
        times = psutil.Process(self._process.pid).cpu_times()
        return times.user + times.system

    def stop(self) -> Usage:
        self._process.terminate()
        return self.wait()

    def wait(self) -> Usage:
        _, status, usage = os.wait4(self._process.pid, 0)
        seconds = time.perf_counter() - self._start
        self._process.returncode = os.waitstatus_to_exitcode(status)
        self._output.seek(0)
        self._errors.seek(0)
        if self._process.returncode:
            raise RuntimeError(f"{self._process.args} failed:\n{self._errors.read()}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Usage(seconds, usage.ru_utime + usage.ru_stime, peak, self._output.read())


def run(*command: object) -> Usage:
    with Child(*command) as child:
        return child.wait()


def quickest(repeats: int, *commands: list[object]) -> list[Usage]:
    """Each command's cheapest run. They take turns, so that a busy spell slows all alike.

    The turns go back and forth: a run pays for page faults if the one before it freed much memory.
    """
    steps = [(1, -1)[turn % 2] for turn in range(repeats)]
    rounds = [[run(*command) for command in commands[::step]][::step] for step in steps]
    return [min(runs, key=lambda usage: usage.processor) for runs in zip(*rounds, strict=True)]


def report(what: str, figure: str, target: str, met: bool) -> None:
    print(f"{'met   ' if met else 'MISSED'} {what}: {figure} (target: {target})", flush=True)


def report_ratio(what: str, ours: Usage, theirs: Usage, most: float) -> None:
    """Judged in processor time, which other work on the machine changes least."""
    figure = (
        f"{ours.processor / theirs.processor:.2f}×, {ours.processor:.2f} s beside "
        f"{theirs.processor:.2f} s; {ours.seconds / theirs.seconds:.2f}× by the clock"
    )
    report(what, figure, f"at most {most}×", ours.processor <= most * theirs.processor)
