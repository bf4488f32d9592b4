"""A run from start to stop: the engine, the looper that wakes it, and the signals that steer it."""

import faulthandler
import signal
import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from random import SystemRandom

from pyca import text
from pyca.clock import SystemClock
from pyca.config.credentials import Credentials, load_credentials
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.daemon import logs
from pyca.daemon.alerts.dispatcher import Dispatcher
from pyca.daemon.alerts.heartbeat import Heartbeat
from pyca.daemon.analytics import AnalyticsProcess
from pyca.daemon.container import Watchdog, state_at_risk
from pyca.daemon.logs import log
from pyca.daemon.looper import Looper
from pyca.daemon.ownership import hand_back
from pyca.daemon.publisher import Publisher
from pyca.daemon.reloading import take_request
from pyca.daemon.systemd import Notifier
from pyca.daemon.venues import dry_run_exchange
from pyca.daemon.withdrawal_watch import WithdrawalWatch
from pyca.engine.engine import Engine
from pyca.errors import ConfigError, PycaError
from pyca.events import Happening
from pyca.exchange import ClockWrong, Exchange, ExchangeError
from pyca.exchange.http import Reply
from pyca.exchange.http.transport import RequestsTransport
from pyca.exchange.venue import Venue
from pyca.exchange.venues import venue_of
from pyca.ledger.commands import CommandFile
from pyca.ledger.files import check_folder, open_ledger
from pyca.ledger.requests import RequestFiles
from pyca.ledger.writer import Ledger, StorageError
from pyca.model import Event
from pyca.reports.cautions import cautions
from pyca.reports.last_known import LastKnown
from pyca.reports.plan import plan_lines
from pyca.reports.pulse import Moment
from pyca.rules.book import Book, Standing

_OFFLINE = "a dry run needs {}'s public prices, and cannot reach them: {}. Offline, try `pyca demo`"
# Seconds for the last alerts to leave. What does not is sent after the next start.
_FLUSH_AT_STOP = 5
_FLUSH_AFTER_ONCE = 10
_NOTE_RUNNING_EVERY = 15 * 60

_Reread = tuple[Config, Credentials | None] | Exception


def serve(config: Config, paths: StatePaths, reread: Callable[[], Config], *, once: bool) -> None:
    """`reread` gives the config as it is on disk now."""
    check_folder(paths, config.exchange.table)
    credentials = _credentials(config, paths)
    if paths.mode == "paper" and _is_a_trial(config, once):
        _check_online(config)
    faulthandler.enable()  # the watchdog's SIGABRT then logs where each thread was
    with open_ledger(paths) as ledger:
        hand_back(paths.folder)
        Service(config, paths, ledger, credentials, reread, once=once).run()


def _credentials(config: Config, paths: StatePaths) -> Credentials | None:
    logs.hide_urls(config)
    if paths.mode == "paper":
        return None
    credentials = load_credentials(config.exchange)
    logs.hide(credentials.key, credentials.secret)
    return credentials


def _is_a_trial(config: Config, once: bool) -> bool:
    """Someone is waiting at a terminal, and would rather be told than have pyca wait for a network."""
    return once or config.path is None


def _check_online(config: Config) -> None:
    try:
        with suppress(ClockWrong):
            venue_of(config).connect(SystemClock()).clock_skew()
    except ExchangeError as error:
        raise PycaError(_OFFLINE.format(venue_of(config).name, error)) from None


class Service:
    """The engine and the ledger belong to the looper's thread; the main thread only passes them messages."""

    def __init__(
        self,
        config: Config,
        paths: StatePaths,
        ledger: Ledger,
        credentials: Credentials | None,
        reread: Callable[[], Config],
        *,
        once: bool = False,
    ) -> None:
        self._once = once
        self._config = config
        self._paths = paths
        self._ledger = ledger
        self._reread = reread
        self._clock = SystemClock()
        self._transport = RequestsTransport()
        self._systemd = Notifier()
        self._watchdog = Watchdog()
        self._publisher = Publisher(config, paths)
        self._alerts = Dispatcher(config, paths, self._clock)
        self._heartbeat = Heartbeat(paths.mode, self._clock)
        self._withdrawal_watch = WithdrawalWatch(paths, self._clock.now())
        self._may_be_offline = paths.mode == "paper"
        self._note_running_at = 0.0
        self._ledger_inode = paths.ledger.stat().st_ino
        self._analytics = AnalyticsProcess(config, paths)
        self._engine = Engine(
            *(
                config,
                ledger,
                self._venue(config),
                self._exchange(config, credentials),
                self._clock,
                SystemRandom(),
            ),
            signals=self._analytics.latest,
            commands=CommandFile(paths).read,
            requests=RequestFiles(paths),
            is_one_pass=once,
        )
        self._looper = Looper(self._tick, float(config.seconds_per_tick))
        self._signals: SimpleQueue[int] = SimpleQueue()  # safe to use from a signal handler
        self._reloads: SimpleQueue[tuple[_Reread, Moment]] = SimpleQueue()
        ledger.on_event = self._on_event

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda number, frame: self._signals.put(number))
        self._log_plan()
        if risk := state_at_risk(self._paths.folder):
            log.warning("%s", risk)
        with ExitStack() as stack:
            self._watchdog.feed()
            self._publisher.progress()
            stack.callback(self._publisher.close)
            self._alerts.start(self._ledger)
            stack.callback(self._flush, _FLUSH_AFTER_ONCE if self._once else _FLUSH_AT_STOP)
            self._analytics.start()
            stack.callback(self._analytics.stop)
            # Before any request: a slow network or the settling wait must not fail the start.
            self._systemd.status(f"{self._mode}: starting")
            self._systemd.ready()
            if self._once:
                stack.callback(self._log_outcome, dict(self._ledger.books))
                self._tick_until_recovered()
            else:
                self._looper.start()
                stack.callback(self._looper.stop)
                stack.callback(self._engine.stop)
                stack.callback(self._systemd.stopping)
                self._wait_for_stop()
        resting = len(self._ledger.working_orders())
        where = "on paper" if self._paths.mode == "paper" else f"on {venue_of(self._config).name}"
        left = f"; {text.counted(resting, 'order')} left resting {where}, to be picked up at the next start"
        log.info("stopped%s", left if resting else "; no order is resting")

    @property
    def _mode(self) -> str:
        return "dry run" if self._paths.mode == "paper" else self._paths.mode

    def _flush(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._alerts.stop(seconds)
        self._heartbeat.flush(deadline - time.monotonic())

    def _progress(self) -> None:
        self._systemd.progress()
        self._watchdog.feed()

    def _request(
        self, method: str, url: str, headers: Mapping[str, str], timeout: float, body: bytes = b""
    ) -> Reply:
        """A request that ends, however it ends, is progress: one long recovery is no hang."""
        status = None
        try:
            reply = self._transport(method, url, headers, timeout, body)
            status, self._may_be_offline = reply.status, False
            return reply
        finally:
            self._progress()
            self._publisher.answered(status)

    def _venue(self, config: Config) -> Venue:
        venue = venue_of(config)
        return venue.on_paper() if self._paths.mode == "paper" else venue

    def _exchange(self, config: Config, credentials: Credentials | None) -> Exchange:
        client = venue_of(config).connect(self._clock, credentials, self._request, self._paths.nonces)
        return client if credentials else dry_run_exchange(config, client, self._ledger, self._clock)

    def _on_event(self, event: Event) -> None:
        self._alerts.post(event)
        logs.log_event(event)

    def _log_plan(self) -> None:
        mode = "paper trading (a dry run)" if self._paths.mode == "paper" else f"{self._paths.mode} trading"
        log.info("%s against %s; the ledger is %s", mode, venue_of(self._config).url, self._paths.ledger)
        for line in plan_lines(self._config):
            log.info("%s", line)
        for caution in cautions(
            self._config, self._clock.now(), LastKnown.in_ledger(self._config, self._ledger)
        ):
            log.warning("%s", caution)

    def _log_outcome(self, books_before: Mapping[int, Book]) -> None:
        """A crontab's mail is all that its owner sees of a pass."""
        for book in self._ledger.books.values():
            if book.calendar.standing is not Standing.REMOVED or book != books_before.get(book.id):
                spent = book.sums.spent - (books_before[book.id].sums.spent if book.id in books_before else 0)
                traded = f"{book.money(spent)} has traded since the last run; " if spent > 0 else ""
                log.info("%s: %s%s", book.label, traded, book.doing.reason or "not begun")

    def _next_signal(self, seconds: float) -> int | None:
        try:
            return self._signals.get(timeout=seconds)
        except Empty:
            return None

    def _wait_for_stop(self) -> None:
        while (number := self._next_signal(0.5)) not in (signal.SIGTERM, signal.SIGINT):
            if failure := self._looper.failure:
                self._alerts.post_crash(str(failure) if isinstance(failure, PycaError) else repr(failure))
                raise failure
            if take_request(self._paths) or number == signal.SIGHUP:
                self._read_config_again()
            if self._looper.is_between_ticks:
                # Ticks can be an hour apart. Waiting for the next one is health; being late for it is not.
                self._progress()
                if not self._reloads.empty():
                    self._looper.wake()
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
            self._reload(*self._reloads.get())
            self._systemd.ready()
        if event := self._withdrawal_watch.alert(self._config, self._clock.now()):
            self._on_event(event)
        self._engine.tick()
        if time.monotonic() >= self._note_running_at:
            self._note_running()

        self._progress()
        problems = self._engine.problems()
        self._publisher.ticked(self._engine.trouble, problems)
        self._systemd.status(logs.redact(f"{self._mode}: {self._summary(problems)}"))
        if not self._engine.trouble:
            self._heartbeat.after_tick(self._config, problems)
            self._alerts.after_tick()
        elif self._may_be_offline:
            log.warning("%s", _OFFLINE.format(venue_of(self._config).name, self._engine.trouble))
        self._may_be_offline = False

    def _note_running(self) -> None:
        self._note_running_at = time.monotonic() + _NOTE_RUNNING_EVERY
        with suppress(StorageError, sqlite3.Error):  # the engine tells of a failing disk
            self._ledger.note_running(self._clock.now())

    def _summary(self, problems: list[str]) -> str:
        if self._engine.trouble:
            return f"waiting: {self._engine.trouble}"
        if self._engine.is_recovering:
            return "recovering; nothing is placed until settle_time has passed"
        names = (self._ledger.names.get(rule.name) for rule in self._config.rules if rule.enabled)
        books = [self._ledger.books[rule_id] for rule_id in names if rule_id is not None]
        if len(books) == 1:
            return "; ".join([*problems, f"{books[0].name}: {books[0].doing.reason}"])
        parts = [*problems[:3], text.counted(len(books), "rule")]
        if paused := sum(book.control.paused for book in books):
            parts.append(f"{paused} paused")
        parts.append(f"{text.counted(len(self._ledger.working_orders()), 'order')} resting")
        if slots := [
            book.calendar.next_slot for book in books if book.calendar.next_slot and not book.control.paused
        ]:
            parts.append(f"the next slot is at {text.local_time(min(slots), self._config.zone)}")
        return "; ".join(parts)

    def _read_config_again(self) -> None:
        read_at = Moment.now()
        self._systemd.reloading()
        try:
            config = self._reread()
            self._reloads.put(((config, _credentials(config, self._paths)), read_at))
        except Exception as error:  # whatever is wrong with a new config, the old one must trade on
            self._reloads.put((error, read_at))

    def _reload(self, outcome: _Reread, read_at: Moment) -> None:
        try:
            if isinstance(outcome, Exception):
                raise outcome
            config, credentials = outcome
            _refuse_change_of_account(self._config, config)
            self._engine.reconfigure(config, self._venue(config), self._exchange(config, credentials))
        except Exception as error:
            self._tell(
                Happening.RELOAD_FAILED,
                f"the config was not reloaded, and the old one stays: {error}",
                alert=True,
            )
            self._publisher.reload_failed(str(error), read_at)
            return
        self._config = config
        self._analytics.reconfigure(config)
        self._alerts.reconfigure(config, self._ledger.incidents.values())
        self._looper.set_period(float(config.seconds_per_tick))
        self._tell(Happening.RELOAD, "the config was reloaded")
        self._publisher.reloaded(config, read_at)
        self._log_plan()

    def _tell(self, kind: Happening, message: str, *, alert: bool = False) -> None:
        event = Event(time.time(), kind, logs.redact(message), alert=alert)
        try:
            self._ledger.add_event(event)
        except StorageError:
            self._on_event(event)


def _refuse_change_of_account(old: Config, new: Config) -> None:
    table = old.exchange.table
    fixed = {
        "state_dir": old.state_dir == new.state_dir,
        f"[{table}]": table == new.exchange.table,
        f"{table}.environment": old.exchange.environment == new.exchange.environment,
        f"{table}.base_url": old.exchange.base_url == new.exchange.base_url,
        # Adding a missing account is how a master key is mended.
        "gemini.account": old.gemini.account in (None, new.gemini.account),
    }
    for key, is_same in fixed.items():
        if not is_same:
            raise ConfigError(f"`{key}` can change only with a restart")
