"""The transport against real sockets on loopback."""

import gzip
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

import psutil
import pytest

from pyca.clock import SystemClock
from pyca.config.credentials import Credentials
from pyca.config.settings import Gemini
from pyca.exchange import OutcomeUnknown, RetryLater
from pyca.exchange.gemini.client import GeminiClient
from pyca.exchange.gemini.practice.api import KEY, SECRET, PracticeApi
from pyca.exchange.http import Reply, TransportError
from pyca.exchange.http.transport import MAX_REPLY_BYTES, RequestsTransport
from pyca.exchange.paper.server import serve
from tests.exchange.world import buy, paper

OK = b"HTTP/1.1 200 OK\r\n"


@contextmanager
def raw_server(*replies, drip=b"", tls=None):
    """Answers one connection's requests in turn, then drips until the client hangs up."""
    received = []

    def run():
        wrap = partial(tls.wrap_socket, server_side=True) if tls else nullcontext
        with suppress(OSError), wrap(listener.accept()[0]) as connection:
            connection.settimeout(10)
            for reply in replies:
                received.append(connection.recv(65536))
                connection.sendall(reply)
            while drip:
                connection.sendall(drip)
                time.sleep(0.02)
            received.append(connection.recv(65536))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        yield f"http{'s' if tls else ''}://127.0.0.1:{listener.getsockname()[1]}", received
        thread.join(5)
        assert not thread.is_alive(), "the client kept its connection open"


def request_threads():
    return [thread for thread in threading.enumerate() if thread.name == "http-request"]


def wait_for_request_threads():
    for thread in request_threads():
        thread.join(5)
    assert not request_threads()


@pytest.mark.parametrize(
    ("scheme", "start", "drip"),
    [
        ("http", b"", b""),
        ("http", OK + b"X-Slow: ", b"a"),
        ("http", OK + b"Content-Length: 9999\r\n\r\n", b"a"),
        ("http", OK + b"Connection: close\r\n\r\n", b"a"),
        ("https", b"\x16\x03\x03\x10\x00", b"\x02"),
    ],
    ids=["silent", "headers", "body", "endless body", "handshake"],
)
def test_a_stalled_request_ends_at_its_timeout_and_leaves_nothing(scheme, start, drip):
    sockets = len(psutil.Process().net_connections())
    with raw_server(start, drip=drip) as (url, _):
        started = time.monotonic()
        with pytest.raises(TransportError, match=r"timed out after 0\.3s") as failure:
            RequestsTransport()("POST", url.replace("http", scheme), {}, 0.3)
        assert 0.29 < time.monotonic() - started < 3
        assert failure.value.sent == (scheme == "http")
    wait_for_request_threads()
    assert len(psutil.Process().net_connections()) <= sockets


def test_a_kept_alive_connection_is_reused_and_timed_too():
    transport = RequestsTransport()
    with raw_server(OK + b"Content-Length: 2\r\n\r\nhi", OK + b"X-Slow: ", drip=b"a") as (url, received):
        assert transport("GET", url, {}, 5).body == b"hi"
        with pytest.raises(TransportError, match="timed out") as failure:
            transport("GET", url, {}, 0.3)
    assert failure.value.sent and len(received) == 2


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_https_checks_the_certificate_and_is_timed_too(tmp_path, monkeypatch):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem "
        "-out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with raw_server(tls=tls) as (url, _), pytest.raises(TransportError, match="not trusted") as failure:
        RequestsTransport()("POST", url, {}, 5)
    assert not failure.value.sent

    monkeypatch.setattr("requests.adapters.DEFAULT_CA_BUNDLE_PATH", str(tmp_path / "cert.pem"))
    transport = RequestsTransport()
    with raw_server(OK + b"Content-Length: 2\r\n\r\nhi", OK + b"\r\n", drip=b"a", tls=tls) as (url, _):
        assert transport("POST", url, {}, 5).body == b"hi"
        with pytest.raises(TransportError, match="timed out") as failure:
            transport("POST", url, {}, 0.3)
    assert failure.value.sent


def test_a_slow_name_lookup_times_out_and_sends_nothing_afterwards(monkeypatch):
    answered, look_up = threading.Event(), socket.getaddrinfo
    transport = RequestsTransport()
    with raw_server() as (url, received):
        monkeypatch.setattr(socket, "getaddrinfo", lambda *query: answered.wait(10) and look_up(*query))
        for _ in range(3):
            with pytest.raises(TransportError, match="timed out") as failure:
                transport("POST", url, {}, 0.2)
        assert not failure.value.sent and len(request_threads()) == 1
        answered.set()
    wait_for_request_threads()
    assert received == [b""]


BOMB = gzip.compress(bytes(2 * MAX_REPLY_BYTES))


@pytest.mark.parametrize(
    "reply",
    [
        OK + b"Content-Length: %d\r\n\r\n" % (MAX_REPLY_BYTES + 1),
        OK + b"\r\n" + bytes(2 * MAX_REPLY_BYTES),
        OK + b"Content-Encoding: gzip\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(BOMB) + BOMB,
    ],
    ids=["announced", "streamed", "compressed"],
)
def test_a_huge_reply_is_refused(reply):
    with raw_server(reply) as (url, _), pytest.raises(TransportError, match="limit of 4 MiB"):
        RequestsTransport()("GET", url, {}, 5)


def test_redirects_and_proxy_variables_are_ignored(monkeypatch):
    seen = []

    def redirect(method, url, headers, timeout):
        seen.append(url)
        return Reply(307, {"Location": "/elsewhere"}, b"")

    with serve(redirect) as url, serve(lambda *request: Reply(418, {}, b"")) as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        assert RequestsTransport()("POST", f"{url}/here", {}, 5).status == 307
    assert seen == [f"{url}/here"]


def test_a_lost_reply_is_unknown_and_a_refused_connection_is_not():
    clock = SystemClock()
    exchange = paper(clock)
    api = PracticeApi(exchange, clock)

    def lose_receipts(method, url, headers, timeout):
        reply = api(method, url, headers, timeout)
        if url.endswith("/order/new"):
            raise TransportError
        return reply

    with serve(lose_receipts) as url:
        client = GeminiClient(Gemini(base_url=url), clock, Credentials(KEY, SECRET))
        with pytest.raises(OutcomeUnknown):
            client.place(buy())
        assert len(client.find_orders("pyca-1")) == len(exchange.all_orders()) == 1
    with pytest.raises(RetryLater, match="Connection refused"):
        client.place(buy())
