"""A practice exchange, a webhook, a notify socket and real daemons, all on loopback."""

import json
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import tomlkit

from pyca.clock import SystemClock
from pyca.exchange.gemini.practice.api import PracticeApi
from pyca.exchange.http import Reply
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.feed import quote_at
from pyca.exchange.paper.markets import offline_market
from pyca.exchange.paper.server import serve
from tests.world import FEES, PRICES, MachineClock, rule

KEY = "account-SentinelKey"
SECRET = "SentinelSecret"
TOKEN = "SentinelToken"


def eventually(look, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


class Webhook(ThreadingHTTPServer):
    """Takes apprise's JSON by POST, and pings by GET."""

    def __init__(self, stack):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.url = f"json://127.0.0.1:{self.server_port}/{TOKEN}"
        self.ping_url = f"http://127.0.0.1:{self.server_port}/{TOKEN}"
        self.status, self.hangs = 200, False
        self.attempts, self.messages, self.pings = 0, [], 0
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(self.server_close)
        stack.callback(self.shutdown)
        stack.callback(self.released.set)

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    @property
    def text(self):
        return "\n".join(f"{message['title']}\n{message['message']}" for message in self.messages)


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, hangs = hook.status, hook.hangs
        hook.attempts += 1
        if hangs:
            hook.released.wait()
            return
        if status == 200 and body:
            hook.messages.append(json.loads(body))
        hook.pings += not body
        self.send_response(status)
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


class Systemd:
    def __init__(self, stack, watchdog_seconds=1):
        self.socket = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.socket.bind("")  # a fresh abstract address
        self.env = {
            "NOTIFY_SOCKET": f"@{self.socket.getsockname()[1:].decode()}",
            "WATCHDOG_USEC": str(watchdog_seconds * 10**6),
        }
        self.lines = []
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with suppress(OSError):
            while True:
                self.lines += self.socket.recv(4096).decode().splitlines()

    @property
    def feeds(self):
        return self.lines.count("WATCHDOG=1")

    @property
    def status(self):
        return next((line for line in reversed(self.lines) if line.startswith("STATUS=")), "")

    def await_feeds(self, count):
        goal = self.feeds + count
        eventually(lambda: self.feeds >= goal)


class Daemon:
    def __init__(self, stack, command, log_path, **options):
        self.log_path = log_path
        with log_path.open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **options)
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)

    @property
    def log(self):
        return self.log_path.read_text()

    def await_log(self, words, times=1):
        eventually(lambda: self.process.poll() is not None or self.log.count(words) >= times, 120)
        assert self.log.count(words) >= times, self.log

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
        assert "Traceback" not in self.log, self.log


class Rig:
    def __init__(self, folder, env, stack):
        self.folder, self.env, self.stack = folder, env, stack
        self.state, self.config = folder / "state", folder / "pyca.toml"
        self.clock = MachineClock(SystemClock())
        self.exchange = PaperExchange(self.clock, FEES, {"USD": Decimal(10**6), "ETH": Decimal(10)})
        for symbol, price in PRICES.items():
            self.exchange.set_market(market := offline_market(symbol))
            self.exchange.set_quote(symbol, quote_at(price, market.price_step))
        self.api = PracticeApi(self.exchange, self.clock, KEY, SECRET)
        self.lock = threading.Lock()
        self.calls = []
        self.is_down = self.fills_at_once = False
        self.before_reply = lambda path: None
        self.url = stack.enter_context(serve(self._answer, lock=self.lock))
        self.hook = Webhook(stack)
        self.write_key(KEY, SECRET)

    def _answer(self, method, url, headers, timeout):
        self.calls.append((method, urlsplit(url).path))
        self.before_reply(urlsplit(url).path)
        if self.is_down:
            return Reply(503, {}, b"<html>maintenance</html>")
        reply = self.api(method, url, headers, timeout)
        for order in self.exchange.open_orders() if self.fills_at_once else ():
            self.exchange.fill(order.order_id)
        return reply

    def write_key(self, key, secret):
        (self.folder / "key").mkdir(exist_ok=True)
        for name, value in (("api_key", key), ("api_secret", secret)):
            self._write_private(self.folder / "key" / name, f"{value}\n")

    def write_config(self, *buys, gemini=(), alerts=(), **settings):
        document = {
            "seconds_per_tick": 0.1,
            "state_dir": "state",
            **settings,
            "gemini": {"environment": "sandbox", "base_url": self.url, "settle_time": "1s"}
            | {"credentials_dir": "key", **dict(gemini)},
            "alerts": {"urls": [self.hook.url], "low_funds": "0s", **dict(alerts)},
            "buy": list(buys or [rule()]),
        }
        self._write_private(self.config, tomlkit.dumps(document))

    @staticmethod
    def _write_private(path, text):
        path.touch(0o600)
        path.write_text(text)

    def start(self, *arguments, env=(), **options):
        command = [sys.executable, "-m", "pyca", "run", *arguments]
        log = self.folder / "daemon.log"
        return Daemon(self.stack, command, log, cwd=self.folder, env=self.env | dict(env), **options)

    @property
    def orders(self):
        with self.lock:
            return list(self.exchange.all_orders())
