"""Serves the page, /health and /metrics, read-only: on loopback, or anywhere behind a password."""

import errno
import ipaddress
import re
import socket
import socketserver
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NamedTuple

from pyca.config.state import StatePaths
from pyca.errors import ConfigError, PycaError, UsageError
from pyca.reports.metrics import exposition
from pyca.reports.pages.password import VARIABLE, is_right
from pyca.reports.pages.rendering import render
from pyca.reports.pulse import read_daemon

LOOPBACK = "127.0.0.1"
# Any port will do, since an SSH tunnel can change it. The name is what a hostile site cannot forge.
_LOOPBACK_HOST = re.compile(r"(127(\.\d{1,3}){3}|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_WRONG_PASSWORD_DELAY = 0.5  # seconds, for that request alone: a lock-out would let anyone shut out the owner
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Answer(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


class Dashboard(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(
        self,
        port: int,
        build: Callable[[], str],
        locate: Callable[[], StatePaths] | None = None,
        *,
        config: Path | None = None,
        host: str = LOOPBACK,
        password: str | None = None,
    ) -> None:
        """`build` gives the page, and `locate` the files of the daemon that /health and /metrics are about."""
        self.address_family, address = _resolved(host, port)
        if not password and not ipaddress.ip_address(address[0]).is_loopback:
            raise ConfigError(
                f"--host {host} would show your savings to other machines",
                fix=f"set a password in {VARIABLE}, or leave out --host and use an SSH tunnel",
            )
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            option = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
            raise PycaError(
                f"cannot listen on port {port} of {host}: {error.strerror}; choose another with {option}"
            ) from None
        self.locate, self.config, self.password = locate, config, password
        self._build = build
        self._lock = threading.Lock()
        self._page, self._built_at = "", -float("inf")

    @property
    def url(self) -> str:
        host, port = str(self.server_address[0]), self.server_address[1]
        return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

    def page(self) -> str:
        """One build at a time, and those who waited for it share it."""
        asked_at = time.monotonic()
        with self._lock:
            if self._built_at < asked_at:
                self._page, self._built_at = self._build(), time.monotonic()
            return self._page


def _resolved(host: str, port: int) -> tuple[socket.AddressFamily, Any]:
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UsageError(
            f"--host {host!r} is not an address", fix="give one of this machine's, or 0.0.0.0 for them all"
        ) from None
    family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    return family, address


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard
    timeout = 30

    def parse_request(self) -> bool:
        """The guard stands here, before any method or path is looked at."""
        if not super().parse_request():
            return False
        if refusal := self._refusal():
            self._send(refusal)
        return refusal is None

    def _refusal(self) -> _Answer | None:
        if password := self.server.password:
            # Any Host will do: a browser gives the password only to the name that it was typed for.
            offered = self.headers.get("Authorization", "")
            if is_right(offered, password):
                return None
            time.sleep(_WRONG_PASSWORD_DELAY if offered else 0)
            return _Answer(HTTPStatus.UNAUTHORIZED, b"Give the dashboard's password, with any user name\n")
        hosts = self.headers.get_all("Host", [])
        if len(hosts) == 1 and _LOOPBACK_HOST.fullmatch(hosts[0].strip()):
            return None
        why = f"Without a password in {VARIABLE}, this page is served only as {self.server.url}\n"
        return _Answer(HTTPStatus.FORBIDDEN, why.encode())

    def do_GET(self) -> None:
        path, locate = self.path.partition("?")[0], self.server.locate
        try:
            if path == "/":
                answer = self._page()
            elif path == "/health" and locate:
                daemon = read_daemon(locate())
                status = HTTPStatus.SERVICE_UNAVAILABLE if daemon.causes else HTTPStatus.OK
                answer = _Answer(status, _line(daemon.verdict))
            elif path == "/metrics" and locate:
                content_type, body = exposition(locate(), self.server.config, self.headers.get("Accept", ""))
                answer = _Answer(HTTPStatus.OK, body, content_type)
            else:
                answer = _Answer(HTTPStatus.NOT_FOUND, b"The page is at /, beside /health and /metrics\n")
        except (PycaError, OSError) as error:
            answer = _Answer(HTTPStatus.SERVICE_UNAVAILABLE, _line(error))
        self._send(answer)

    do_HEAD = do_GET

    def _page(self) -> _Answer:
        try:
            status, page = HTTPStatus.OK, self.server.page()
        except (PycaError, OSError) as error:
            status = HTTPStatus.SERVICE_UNAVAILABLE
            page = render("unavailable.html", refreshes=True, cause=str(error))
        return _Answer(status, page.encode(), "text/html; charset=utf-8")

    def _send(self, answer: _Answer) -> None:
        self.send_response(answer.status)
        headers = _HEADERS | {"Content-Type": answer.content_type, "Content-Length": str(len(answer.body))}
        if answer.status is HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = 'Basic realm="pyca", charset="UTF-8"'
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(answer.body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # the reader closed the tab
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """A page that refreshes itself would fill the terminal."""


def _line(words: object) -> bytes:
    return f"{words}\n".encode(errors="replace")
