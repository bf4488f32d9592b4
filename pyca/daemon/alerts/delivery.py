"""One message to one target, or one ping. What these return is safe to show: it never quotes a URL."""

import hashlib
import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict, dataclass, field
from typing import Literal

from pyca.config.settings import Config
from pyca.config.state import Mode
from pyca.daemon.alerts import apprise_child
from pyca.exchange.http import TransportError
from pyca.exchange.http.transport import RequestsTransport
from pyca.signals.isolation import scrubbed_environment

Tone = Literal["info", "success", "warning"]

TIME_LIMIT = 60  # seconds for a message
_PING_TIME_LIMIT = 10
_PASSED_ON = ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY")


@dataclass(frozen=True, slots=True)
class Message:
    title: str
    body: str
    tone: Tone = "info"


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    url: str = field(repr=False)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.url.encode()).hexdigest()[:12]


def targets_of(config: Config) -> list[Target]:
    urls = [url.get_secret_value() for url in config.alerts.urls]
    return [
        Target(f"alert target {urls.index(url) + 1} ({url.partition(':')[0]})", url)
        for url in dict.fromkeys(urls)
    ]


def title_of(mode: Mode, subject: str) -> str:
    return f"pyca ({'dry run' if mode == 'paper' else mode}): {subject}"


class Delivery:
    """A child that is sending. With no message, it only checks the URL.

    It answers through a pipe and touches no file, so it works on a full disk.
    """

    def __init__(self, target: Target, message: Message | None) -> None:
        request = {"url": target.url, "message": message and asdict(message), "time_limit": TIME_LIMIT}
        self._request = json.dumps(request)
        self._process: subprocess.Popen[str] | None = None

    def outcome(self) -> str | None:
        """Run it and wait: None when the target took the message, and otherwise why not."""
        passed_on = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        try:
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", apprise_child.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                env=scrubbed_environment() | passed_on,
                start_new_session=True,  # Ctrl-C is for the daemon, which then lets this finish
            )
        except OSError as error:
            return f"the sender could not start: {error.strerror}"
        cause, _ = process.communicate(self._request)
        if self.has_bad_url:
            return "apprise does not know this kind of URL, or a part of it is missing"
        if process.returncode == -signal.SIGALRM:
            return f"it did not answer within {TIME_LIMIT}s"
        return f"the sender exited with status {process.returncode}" if process.returncode else cause or None

    @property
    def has_bad_url(self) -> bool:
        return self._process is not None and self._process.returncode == apprise_child.BAD_URL

    def cancel(self) -> None:
        if self._process:
            self._process.kill()


def ping(url: str) -> str | None:
    """None when the monitor took it, and otherwise why not."""
    try:
        with closing(RequestsTransport()) as transport:
            status = transport("GET", url, {}, _PING_TIME_LIMIT).status
    except TransportError as error:
        return str(error).partition(" (")[0]  # the rest can name the host
    return None if 200 <= status < 300 else f"it answered HTTP {status}"
