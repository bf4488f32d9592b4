"""Serves one page, read-only, on loopback."""

import re
import socketserver
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from pyca.errors import PycaError
from pyca.reports.pages.rendering import render

# Any port will do, since an SSH tunnel can change it. The name is what a hostile site cannot forge.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Dashboard(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, port: int, build: Callable[[], str]) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise PycaError(
                f"cannot listen on port {port}: {error.strerror}; choose another with --port"
            ) from None
        self._build = build
        self._lock = threading.Lock()
        self._page, self._built_at = "", -float("inf")

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}/"

    def page(self) -> str:
        """One build at a time, and those who waited for it share it."""
        asked_at = time.monotonic()
        with self._lock:
            if self._built_at < asked_at:
                self._page, self._built_at = self._build(), time.monotonic()
            return self._page


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard
    timeout = 30

    def do_GET(self) -> None:
        hosts = self.headers.get_all("Host", [])
        if len(hosts) != 1 or not _LOOPBACK_HOST.fullmatch(hosts[0].strip()):
            self._send(HTTPStatus.FORBIDDEN, "text/plain", f"This page is served only as {self.server.url}\n")
        elif self.path.partition("?")[0] != "/":
            self._send(HTTPStatus.NOT_FOUND, "text/plain", "There is one page, at /\n")
        else:
            try:
                status, page = HTTPStatus.OK, self.server.page()
            except (PycaError, OSError) as error:
                status = HTTPStatus.SERVICE_UNAVAILABLE
                page = render("unavailable.html", refreshes=True, cause=str(error))
            self._send(status, "text/html", page)

    do_HEAD = do_GET

    def _send(self, status: HTTPStatus, kind: str, content: str) -> None:
        body = content.encode()
        self.send_response(status)
        described = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | described).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # the reader closed the tab
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """A page that refreshes itself would fill the terminal."""
