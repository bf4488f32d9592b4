"""The dead-man ping. A monitor elsewhere raises the alarm when it stops."""

import math
import threading

from pyca.clock import Clock
from pyca.config.settings import Config
from pyca.config.state import Mode
from pyca.daemon.alerts.delivery import ping
from pyca.daemon.logs import log
from pyca.model import MINUTE


class Heartbeat:
    def __init__(self, mode: Mode, clock: Clock) -> None:
        self._is_real = mode in ("live", "sandbox")
        self._clock = clock
        self._sent_at = -math.inf
        self._sender: threading.Thread | None = None
        self._is_held = self._is_failing = False

    def after_tick(self, config: Config, problems: list[str]) -> None:
        """Only for a tick that completed, so a ping is never older than the health that it reports."""
        if not (config.alerts.ping_url and self._is_real):
            return
        if problems and not self._is_held:
            log.warning("the dead-man ping is held back: %s", "; ".join(problems[:3]))
        elif self._is_held and not problems:
            log.info("the dead-man ping resumes")
        self._is_held = bool(problems)
        is_due = self._clock.monotonic() - self._sent_at >= min(MINUTE, config.alerts.overdue_after / 4)
        if is_due and not problems and not (self._sender and self._sender.is_alive()):
            self._sent_at = self._clock.monotonic()
            url = config.alerts.ping_url.get_secret_value()
            self._sender = threading.Thread(target=self._send, args=[url], name="ping", daemon=True)
            self._sender.start()

    def flush(self, seconds: float) -> None:
        if self._sender:
            self._sender.join(seconds)

    def _send(self, url: str) -> None:
        cause = ping(url)
        if cause and not self._is_failing:
            log.warning("the dead-man ping failed, and is tried again: %s", cause)
        elif self._is_failing and not cause:
            log.info("the dead-man ping gets through again")
        self._is_failing = bool(cause)
