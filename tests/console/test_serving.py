"""`fedvol console` as a process: its options, its files in deploy/, and behind the real nginx."""

import json
import re
import shlex
import signal
import sys
from pathlib import Path

import pytest
import requests

from fedvol import Operator
from fedvol.console.server import ConsoleServer
from fedvol_core.errors import InputError
from fedvol_server.transport.server import Server
from tests.console.parts import DICTIONARY, real_console
from tests.server.network.parts import DEPLOY, Authority, accepts, free_port, nginx_site, program
from tests.server.network.test_deploy import output
from tests.support import fedvol


@pytest.fixture
def state(tmp_path):
    with Server(tmp_path / "coordinator", "127.0.0.1:0"):
        yield tmp_path / "coordinator"


@pytest.fixture
def client():
    with requests.Session() as session:
        session.trust_env = False
        yield session


def test_a_study_is_created_through_nginx_with_tls(state, tmp_path, client, keep):
    authority, port, inner = Authority(tmp_path / "company"), free_port(), free_port()
    certificate, key = authority.issue("127.0.0.1")
    url = f"https://127.0.0.1:{port}"
    _, link = keep(real_console(state, "--listen", f"127.0.0.1:{inner}", "--url", url))
    changes = {
        "127.0.0.1:7434": f"127.0.0.1:{inner}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/fedvol-console/fullchain.pem": certificate,
        "/etc/ssl/fedvol-console/privkey.pem": key,
    }
    log = keep(nginx_site("nginx-console.conf", changes, tmp_path / "nginx", port))
    client.verify = str(authority.file)
    assert client.get(url).status_code == 401
    assert client.get(link, headers={"Host": "other.example"}).status_code == 400
    assert client.get(link).url == f"{url}/"
    assert [cookie.secure for cookie in client.cookies] == [True]

    client.headers.update({"Origin": url})
    token = {"csrf_token": re.search('csrf_token" value="(.*?)"', client.get(url).text)[1]}
    too_large = client.post(f"{url}/new", token, files={"file": ("a.csv", b"0" * (20 << 20))})
    assert "at most 20 MiB" in too_large.text
    questions = client.post(f"{url}/new", token, files={"file": ("a.csv", DICTIONARY)})
    answers = {"name": "pilot", "providers": "a\nb", "use": "variety", "columns": ["age", "weight"]}
    answers |= token | {"several": "no", "paid": "no", "privacy": "private"}
    foreign = client.post(questions.url, answers, headers={"Origin": f"http://127.0.0.1:{port}"})
    with Operator(state) as operator:
        assert (foreign.status_code, operator.studies()) == (403, [])
        terms = client.post(questions.url, answers)
        shown = {"shown": re.search('shown" value="(.*?)"', terms.text)[1]}
        assert "Download 2 invitations" in client.post(terms.url, token | shown).text
        assert [study.name for study in operator.studies()] == ["pilot"]
    assert "POST /new" in log.read_text() and link.partition("key=")[2] not in log.read_text()


def test_the_systemd_unit_verifies_and_its_key_outlasts_a_restart(state, tmp_path, client):
    text = (DEPLOY / "fedvol-console.service").read_text()
    unit = tmp_path / "fedvol-console.service"
    unit.write_text(text.replace("/opt/fedvol/bin", str(Path(sys.executable).parent)))
    assert unit.name not in output(program("systemd-analyze"), "verify", unit).stderr
    command = re.search("ExecStart=(.*)", text)[1].removesuffix("$FEDVOL_CONSOLE_OPTIONS")
    command = command.replace("/var/lib/fedvol-console", str(tmp_path))
    words = shlex.split(command.replace("/var/lib/fedvol", str(state)))
    assert words[1] == "console"
    with real_console(state, *words[2:]) as (process, link):
        assert "There are no studies yet" in client.get(link).text
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600
    again = ConsoleServer(lambda: Operator(state), "127.0.0.1:0", key_file=tmp_path / "key")
    again.close()
    assert again.link.partition("key=")[2] == link.partition("key=")[2]


def test_the_compose_file_publishes_only_to_loopback_and_its_command_serves(state, client):
    files = ("-f", DEPLOY / "compose.yaml", "-f", DEPLOY / "compose.console.yaml")
    config = output(program("docker-compose"), *files, "config", "--format", "json")
    services, port = json.loads(config.stdout)["services"], free_port()
    assert [one["host_ip"] for one in services["coordinator"]["ports"]] == ["127.0.0.1"]
    command = shlex.join(services["console"]["command"][1:])
    command = re.sub(r"[\d.]+:7434", f"127.0.0.1:{port}", command)
    command = command.replace("/var/lib/fedvol/coordinator", str(state))
    with real_console(state, *shlex.split(command)) as (_, link):
        assert "There are no studies yet" in client.get(link).text


@pytest.mark.parametrize(
    ("listen", "url", "words"),
    [
        ("0.0.0.0:7434", None, "--url"),  # refused before anything listens
        ("7434", None, "HOST:PORT"),
        ("127.0.0.1:0", "console.example.org", "a scheme and a host"),
        ("127.0.0.1:0", "https://example.org/console", "no path"),
    ],
)
def test_an_address_that_cannot_work_is_refused(listen, url, words):
    with pytest.raises(InputError, match=words):
        ConsoleServer(Operator, listen, url)


def test_a_port_in_use_and_a_file_that_holds_no_key_are_refused(tmp_path):
    port = free_port()
    first = ConsoleServer(Operator, f"127.0.0.1:{port}", "http://console.example.org")
    assert first.is_exposed
    with pytest.raises(InputError, match="Pass another --listen"):
        ConsoleServer(Operator, f"127.0.0.1:{port}")
    first.close()
    (file := tmp_path / "notes.txt").write_text("")
    with pytest.raises(InputError, match="does not hold a key"):
        ConsoleServer(Operator, f"127.0.0.1:{port}", key_file=file)
    assert not accepts(port)


def test_a_folder_that_is_no_coordinators_is_refused_at_the_start(tmp_path):
    done = fedvol("console", "--state", tmp_path, "--listen", "127.0.0.1:0", status=2)
    assert "not a coordinator's state folder" in done.stderr and not done.stdout
