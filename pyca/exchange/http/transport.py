"""One HTTP request, sent once, and over by its deadline."""

import socket
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection

from pyca.exchange.http import Reply, TransportError

MAX_REPLY_BYTES = 4 * 2**20  # a full page of trades or candles is about a twentieth of this
_TOO_LARGE = f"the reply is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB"


class RequestsTransport:
    """Keeps its connection alive, and serves one caller at a time.

    It uses requests' adapter without a session, so there are no redirects, retries or cookies, and
    neither proxy variables nor .netrc are read.
    """

    def __init__(self) -> None:
        self._adapter = HTTPAdapter(max_retries=0)
        self._adapter.poolmanager.pool_classes_by_scheme = {"http": _PlainPool, "https": _SecurePool}
        self._attempt: _Attempt | None = None

    def __call__(
        self, method: str, url: str, headers: Mapping[str, str], timeout: float, body: bytes = b""
    ) -> Reply:
        deadline = time.monotonic() + timeout
        if self._attempt:
            # Nothing can interrupt a name lookup. Waiting for it keeps threads from piling up.
            self._attempt.join(timeout)
            if self._attempt.is_alive():
                raise TransportError(f"timed out after {timeout:g}s looking up the address", sent=False)
        request = requests.Request(method, url, {"User-Agent": "pyca", **headers}, data=body)
        attempt = self._attempt = _Attempt(self._adapter, request, timeout)
        attempt.start()
        try:
            attempt.join(deadline - time.monotonic())
        finally:
            attempt.abandon()
        if isinstance(outcome := attempt.outcome, Reply):
            return outcome
        expired = outcome is None or time.monotonic() >= deadline
        problem = f"timed out after {timeout:g}s" if expired else str(outcome)
        raise TransportError(problem, sent=not attempt.is_connecting)

    def close(self) -> None:
        self._adapter.close()


class _Attempt(threading.Thread):
    """requests times each read, not the whole, so it runs here while the caller watches the clock."""

    def __init__(self, adapter: HTTPAdapter, request: requests.Request, timeout: float) -> None:
        super().__init__(name="http-request", daemon=True)
        self._adapter = adapter
        self._request = request
        self._timeout = timeout
        self._guard = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._abandoned = False
        self.is_connecting = False
        self.outcome: Reply | str | None = None

    def run(self) -> None:
        try:
            outcome: Reply | str = self._fetch()
        except Exception as error:
            outcome = _describe(error)
        with self._guard:
            if not self._abandoned:  # shutting its socket can make half a body look whole
                self.outcome = outcome
            while self._sockets:
                self._sockets.pop().close()

    def _fetch(self) -> Reply | str:
        with self._adapter.send(self._request.prepare(), stream=True, timeout=self._timeout) as response:
            announced = response.headers.get("Content-Length", "")
            if announced.isdecimal() and int(announced) > MAX_REPLY_BYTES:
                return _TOO_LARGE
            body = bytearray()
            for chunk in response.iter_content(2**16):
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    return _TOO_LARGE
            return Reply(response.status_code, response.headers, bytes(body))

    def watch(self, connection: socket.socket, *, sending: bool) -> None:
        """Once abandoned it refuses, so a slow lookup cannot send an order long after its timeout."""
        with self._guard:
            if self._abandoned:
                connection.close()
                raise TimeoutError
            # A duplicate, since TLS and http.client both take the original away.
            self._sockets.append(socket.socket(fileno=socket.dup(connection.fileno())))
            self.is_connecting = not sending

    def abandon(self) -> None:
        with self._guard:
            self._abandoned = True
            for connection in self._sockets:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


def _describe(error: BaseException) -> str:
    """The root cause, in words that cannot quote a header or the server."""
    while (cause := error.__cause__ or error.__context__) and not getattr(error, "strerror", None):
        error = cause
    if isinstance(error, ssl.SSLCertVerificationError):
        # A clock that is months off fails here, before any Date header can show it.
        return f"its certificate is not trusted ({error.verify_message}); check this machine's clock"
    return getattr(error, "strerror", None) or f"the connection failed ({type(error).__name__})"


def _current_attempt() -> _Attempt:
    return cast(_Attempt, threading.current_thread())


class _PlainConnection(HTTPConnection):
    def _new_conn(self) -> socket.socket:
        _current_attempt().is_connecting = True
        connection = super()._new_conn()
        _current_attempt().watch(connection, sending=False)
        return connection

    def request(self, *arguments: Any, **options: Any) -> None:
        if self.sock is None:
            self.connect()
        _current_attempt().watch(cast(socket.socket, self.sock), sending=True)
        super().request(*arguments, **options)


class _SecureConnection(_PlainConnection, HTTPSConnection):
    pass


class _PlainPool(HTTPConnectionPool):
    ConnectionCls = _PlainConnection


class _SecurePool(HTTPSConnectionPool):
    ConnectionCls = _SecureConnection
