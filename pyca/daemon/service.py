"""A run from start to stop: the engine, the looper that wakes it, and the signals that steer it."""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from random import SystemRandom

from pyca import text
from pyca.clock import SystemClock
from pyca.config.credentials import Credentials, load_credentials
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.daemon import logs
from pyca.daemon.analytics import AnalyticsProcess
from pyca.daemon.logs import log
from pyca.daemon.looper import Looper
from pyca.daemon.venues import dry_run_exchange
from pyca.engine.engine import Engine
from pyca.errors import ConfigError, PycaError
from pyca.exchange import ClockWrong, Exchange, ExchangeError
from pyca.exchange.gemini.client import GeminiClient
from pyca.exchange.gemini.transport import RequestsTransport
from pyca.ledger.commands import CommandFile
from pyca.ledger.files import open_ledger
from pyca.ledger.writer import Ledger, StorageError
from pyca.model import Event
from pyca.reports.plan import plan_lines, plan_warnings

_OFFLINE = "a dry run needs Gemini's public prices, and cannot reach them: {}. Offline, try `pyca demo`"


def serve(config: Config, paths: StatePaths, reread: Callable[[], Config], *, once: bool) -> None:
    """`reread` gives the config as it is on disk now."""
    credentials = _credentials(config, paths)
    if paths.mode == "paper":
        _check_online(config, give_up=once or config.path is None)
    with open_ledger(paths) as ledger:
        service = Service(config, paths, ledger, credentials, reread)
        service.run(once=once)


def _credentials(config: Config, paths: StatePaths) -> Credentials | None:
    alert_urls = filter(None, (*config.alerts.urls, config.alerts.ping_url))
    logs.hide(*(url.get_secret_value() for url in alert_urls))
    if paths.mode == "paper":
        return None
    credentials = load_credentials(config.gemini)
    logs.hide(credentials.key, credentials.secret)
    return credentials


def _check_online(config: Config, *, give_up: bool) -> None:
    try:
        with suppress(ClockWrong):
            GeminiClient(config.gemini, SystemClock()).clock_skew()
    except ExchangeError as error:
        if give_up:
            raise PycaError(_OFFLINE.format(error)) from None
        log.warning("%s", _OFFLINE.format(error))


class Service:
    """The engine and the ledger belong to the looper's thread; the main thread only passes them messages."""

    def __init__(
        self,
        config: Config,
        paths: StatePaths,
        ledger: Ledger,
        credentials: Credentials | None,
        reread: Callable[[], Config],
    ) -> None:
        self._config = config
        self._paths = paths
        self._ledger = ledger
        self._reread = reread
        self._clock = SystemClock()
        self._transport = RequestsTransport()
        self._ledger_inode = paths.ledger.stat().st_ino
        self._analytics = AnalyticsProcess(config, paths)
        self._engine = Engine(
            *(config, ledger, self._exchange(config, credentials), self._clock, SystemRandom()),
            signals=self._analytics.latest,
            commands=CommandFile(paths).read,
            is_paper=credentials is None,
        )
        self._looper = Looper(self._tick, float(config.seconds_per_tick))
        self._signals: SimpleQueue[int] = SimpleQueue()  # safe to use from a signal handler
        self._reloads: SimpleQueue[tuple[Config, Credentials | None] | PycaError] = SimpleQueue()
        ledger.on_event = self._on_event

    def run(self, *, once: bool) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda number, frame: self._signals.put(number))
        self._log_plan()
        with ExitStack() as stack:
            self._analytics.start()
            stack.callback(self._analytics.stop)
            if once:
                self._tick_until_recovered()
            else:
                self._looper.start()
                stack.callback(self._looper.stop)
                stack.callback(self._engine.stop)
                self._wait_for_stop()
        resting = len(self._ledger.working_orders())
        where = "on paper" if self._paths.mode == "paper" else "on Gemini"
        left = f"; {text.counted(resting, 'order')} left resting {where}, to be picked up at the next start"
        log.info("stopped%s", left if resting else "; no order is resting")

    def _exchange(self, config: Config, credentials: Credentials | None) -> Exchange:
        client = GeminiClient(config.gemini, self._clock, credentials, self._transport, self._paths.nonces)
        return client if credentials else dry_run_exchange(config, client, self._ledger, self._clock)

    def _on_event(self, event: Event) -> None:
        logs.log_event(event)

    def _log_plan(self) -> None:
        mode = "paper trading (a dry run)" if self._paths.mode == "paper" else f"{self._paths.mode} trading"
        log.info("%s against %s; the ledger is %s", mode, self._config.gemini.url, self._paths.ledger)
        for line in plan_lines(self._config):
            log.info("%s", line)
        for warning in plan_warnings(self._config, self._clock.now()):
            log.warning("%s", warning)

    def _next_signal(self, seconds: float) -> int | None:
        try:
            return self._signals.get(timeout=seconds)
        except Empty:
            return None

    def _wait_for_stop(self) -> None:
        while (number := self._next_signal(0.5)) not in (signal.SIGTERM, signal.SIGINT):
            if self._looper.failure:
                raise self._looper.failure
            if number == signal.SIGHUP:
                self._read_config_again()
            self._looper.wake_if_late()

    def _tick_until_recovered(self) -> None:
        while True:
            self._tick()
            if self._engine.trouble:
                raise PycaError(self._engine.trouble)
            if not self._engine.is_recovering or self._next_signal(0.2) in (signal.SIGTERM, signal.SIGINT):
                return

    def _tick(self) -> None:
        if not self._paths.ledger.exists() or self._paths.ledger.stat().st_ino != self._ledger_inode:
            raise PycaError(
                f"{self._paths.ledger} was deleted or replaced; start pyca again, and it will recover"
            )
        while not self._reloads.empty():
            self._reload(self._reloads.get())
        self._engine.tick()

    def _read_config_again(self) -> None:
        try:
            config = self._reread()
            self._reloads.put((config, _credentials(config, self._paths)))
        except PycaError as error:
            self._reloads.put(error)
        self._looper.wake()

    def _reload(self, outcome: tuple[Config, Credentials | None] | PycaError) -> None:
        try:
            if isinstance(outcome, PycaError):
                raise outcome
            config, credentials = outcome
            _refuse_change_of_account(self._config, config)
            self._engine.reconfigure(config, self._exchange(config, credentials))
        except PycaError as error:
            self._tell(
                "reload_failed", f"the config was not reloaded, and the old one stays: {error}", alert=True
            )
            return
        self._config = config
        self._analytics.reconfigure(config)
        self._looper.set_period(float(config.seconds_per_tick))
        self._tell("reload", "the config was reloaded")
        self._log_plan()

    def _tell(self, kind: str, message: str, *, alert: bool = False) -> None:
        event = Event(time.time(), kind, message, alert=alert)
        try:
            self._ledger.add_event(event)
        except StorageError:
            self._on_event(event)


def _refuse_change_of_account(old: Config, new: Config) -> None:
    fixed = {
        "state_dir": old.state_dir == new.state_dir,
        "gemini.environment": old.gemini.environment == new.gemini.environment,
        "gemini.base_url": old.gemini.base_url == new.gemini.base_url,
    }
    for key, is_same in fixed.items():
        if not is_same:
            raise ConfigError(f"`{key}` can change only with a restart")
