"""Any Transport, served over HTTP on loopback."""

import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from pyca.errors import PycaError
from pyca.exchange.http import Transport, TransportError

_HOST = "127.0.0.1"
_MAX_BODY_BYTES = 2**16
_IDLE_SECONDS = 600


@contextmanager
def serve(
    transport: Transport, port: int = 0, lock: AbstractContextManager[object] | None = None
) -> Iterator[str]:
    """Gives the server's URL. A TransportError from `transport` drops the connection with no reply.

    Calls run one at a time under `lock`; pass one in to change the exchange from another thread.
    """
    try:
        server = _Server(transport, port, lock or threading.Lock())
    except OSError as error:
        raise PycaError(
            f"cannot listen on {_HOST}:{port}: {error.strerror}; choose another --port, or 0 for a free one"
        ) from None
    thread = threading.Thread(target=server.serve_forever, args=(0.05,), name="practice", daemon=True)
    thread.start()
    try:
        yield server.url
    finally:
        server.shutdown()
        # Kept-alive connections would otherwise go on being answered.
        for connection in server.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        server.server_close()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, transport: Transport, port: int, lock: AbstractContextManager[object]) -> None:
        super().__init__((_HOST, port), _Handler)
        self.transport = transport
        self.lock = lock
        self.url = f"http://{_HOST}:{self.server_address[1]}"
        self.connections: set[socket.socket] = set()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = _IDLE_SECONDS

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(ConnectionError, TransportError):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_GET(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or len(length) > 9 or int(length) > _MAX_BODY_BYTES:
            self.send_error(413, f"A request body takes {_MAX_BODY_BYTES} bytes at most")
            return
        body = [self.rfile.read(int(length))] if int(length) else []
        with self.server.lock:
            reply = self.server.transport(
                self.command, self.server.url + self.path, dict(self.headers), _IDLE_SECONDS, *body
            )
        self.send_response_only(reply.status)
        for name, value in {"Content-Length": str(len(reply.body)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    do_POST = do_GET

    def log_message(self, format: str, *arguments: object) -> None:
        """Quiet: a daemon makes several calls a second."""
