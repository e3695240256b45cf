"""A real PostgreSQL on loopback, in a folder of its own, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PASSWORD = "s3cret p@ss/word%"


@dataclass(frozen=True)
class Server:
    programs: Path
    url: str  # without the password

    def run(self, statements):
        """What psql prints."""
        command = [self.programs / "psql", self.url, "-XAtq", "-v", "ON_ERROR_STOP=1"]
        environment = os.environ | {"PGPASSWORD": PASSWORD, "PGCLIENTENCODING": "UTF8"}
        return subprocess.check_output(command, input=statements, env=environment, encoding="utf-8")


def find_programs():
    """The folder of PostgreSQL's programs, which Debian keeps off the PATH; or None."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


@contextmanager
def running(programs):
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            for path in (folder, f"{folder}/password"):
                shutil.chown(path, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run(
            *("initdb", "--username=site", "--pwfile=password", "--auth=scram-sha-256"),
            *("--encoding=UTF8", "--locale=C", "--no-sync"),
        )
        settings = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "start", "--wait", "--log=log", "-o", settings)
        try:
            yield Server(programs, f"postgresql://site@127.0.0.1:{port}/postgres")
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
