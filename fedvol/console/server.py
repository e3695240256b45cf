"""Where the console listens, the address that browsers use, and the key that logs in."""

import logging
import re
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from waitress.server import create_server

from fedvol.api.operator import Operator
from fedvol.console.app import MAX_UPLOAD_BYTES, create_app
from fedvol_core.errors import InputError, quoted
from fedvol_core.protocol.endpoint import ip_of, is_loopback, join_address, split_address
from fedvol_io.files import read_small, write_private

_KEY = re.compile(rb"[A-Za-z0-9_-]{32,200}")
_URL = re.compile(r"https?://(\[[0-9a-f:.]+\]|[a-z0-9.-]+)(:[0-9]{1,5})?")
# A browser shows the console's own page about a file that is too large only if the server reads
# the whole request. Beyond this size the server refuses at once.
_MAX_REQUEST_BYTES = 5 * MAX_UPLOAD_BYTES


class ConsoleServer:
    """Listens from the moment that it is made. `url` is what browsers use, if not `listen`."""

    def __init__(
        self,
        connect: Callable[[], Operator],
        listen: str,
        url: str | None = None,
        key_file: Path | None = None,
    ) -> None:
        host, port = split_address(listen)
        address = ip_of(host)
        if url is not None:
            url = _checked_url(url)
        elif address and address.is_unspecified:
            raise InputError(
                f"On {listen} the console cannot tell which host name is its own. Pass the address "
                "that browsers use, such as --url https://console.example.org."
            )
        key = _key(key_file)
        listener = _listener(host, port)
        self.url = url or f"http://{join_address(host.lower(), listener.getsockname()[1])}"
        self.link = f"{self.url}/login?key={key}"
        public = urlsplit(self.url)
        # Whether the key and the results may cross a network unencrypted.
        self.is_exposed = not is_loopback(host) or (
            public.scheme == "http" and not is_loopback(public.hostname or "")
        )
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._server = create_server(
            create_app(connect, self.url, key),
            sockets=[listener],
            url_scheme=public.scheme,
            max_request_body_size=_MAX_REQUEST_BYTES,
            threads=8,
            ident="fedvol",
        )

    def run(self) -> None:
        """Serve until KeyboardInterrupt or SystemExit."""
        self._server.run()

    def close(self) -> None:
        """Stop listening, and end the threads."""
        self._server.task_dispatcher.shutdown()
        self._server.close()


def _checked_url(url: str) -> str:
    plain = url.lower().removesuffix("/")
    if not _URL.fullmatch(plain):
        raise InputError(
            f"{quoted(url)} is not an address for the console. Give a scheme and a host with no "
            "path, such as https://console.example.org."
        )
    return plain


def _listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {join_address(host, port)}: {cause}. Pass another --listen."
        ) from None


def _key(file: Path | None) -> str:
    fresh = secrets.token_urlsafe(32)
    if file is None:
        return fresh
    if not file.exists():
        write_private(file, f"{fresh}\n".encode())
    kept = read_small(file, "the console's key file", 1024).strip()
    if not _KEY.fullmatch(kept):
        raise InputError(
            f"{file} does not hold a key for the console. Name a file that does not exist yet, and "
            "a key is written to it."
        )
    return kept.decode()
