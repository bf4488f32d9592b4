"""Keeping signals fresh from child processes, so that no plugin can delay an order or see a secret."""

import hashlib
import json
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.errors import ConfigError
from pyca.exchange.venues import keyless_venue_of
from pyca.files import write_whole
from pyca.model import HOUR, MINUTE, Signals
from pyca.signals import jobs
from pyca.signals.isolation import ChildFailed, IsolatedCall
from pyca.signals.jobs import Reading, failed_reading
from pyca.signals.registry import PluginSource, find_plugin, plugin_of, signals_in_use

TIME_LIMIT = 5 * MINUTE  # for each child; a first run compiles the kernels, at low priority
_FORMAT_VERSION = 1
_AFTER_CLOSE = 20  # seconds for the exchange to publish a candle
_FIRST_RETRY = 15
_FILE_POLL = 2
_LONGEST_RETRY = 15 * MINUTE
_NETWORK_SETTINGS = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")

Readings = dict[str, dict[str, Reading]]  # by plugin, then symbol

log = logging.getLogger(__name__)


class _Plan:
    """What a config asks of the analytics, and the children that are working on it."""

    def __init__(self, config: Config) -> None:
        self.venue = keyless_venue_of(config)
        self.device, self.every = config.analytics.device, config.analytics.every
        self.signals = {rule.symbol: signals_in_use(config, rule.symbol) for rule in config.rules}
        self.sources: dict[str, PluginSource] = {}
        self.lost: dict[str, str] = {}  # why, for plugins that went missing since the config was checked
        for plugin in sorted({plugin_of(name) for names in self.signals.values() for name in names}):
            try:
                self.sources[plugin] = find_plugin(config, plugin)
            except ConfigError as error:
                self.lost[plugin] = str(error)
        self.is_over = threading.Event()
        self.calls: set[IsolatedCall] = set()

    def symbols_for(self, plugin: str) -> list[str]:
        return [symbol for symbol, names in self.signals.items() if plugin in map(plugin_of, names)]

    def fingerprint(self, plugin: str) -> str:
        """A value outlives a restart or a reload only while what made it is unchanged."""
        return hashlib.sha256(repr((self.venue.url, self.sources.get(plugin))).encode()).hexdigest()[:16]

    def file_marks(self) -> dict[str, object]:
        """By plugin: something that changes when its file is saved, replaced or removed."""
        return {name: _mark(source.file) for name, source in self.sources.items() if source.file}

    def call(self, call: IsolatedCall, time_limit: float) -> Any:
        self.calls.add(call)
        try:
            if self.is_over.is_set():
                call.cancel()
            return call.result(time_limit)
        finally:
            self.calls.discard(call)

    def end(self) -> None:
        self.is_over.set()
        for call in self.calls.copy():
            call.cancel()


class AnalyticsProcess:
    """Syncs candles and runs the plugins that rules use, at start and then every `analytics.every`."""

    def __init__(self, config: Config, paths: StatePaths, *, time_limit: float = TIME_LIMIT) -> None:
        self._paths = paths
        self._time_limit = time_limit
        self._plan = _Plan(config)
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()  # never held across I/O
        self._saving = threading.Lock()
        self._may_save = True
        self._readings = self._load()
        self._answered: set[tuple[str, str]] = set()  # plugin and symbol, since this process started
        self._sync_problems: Mapping[str, str] = {}
        self._logged: set[str] = set()
        self._devices: set[str] = set()

    def start(self) -> None:
        self._thread = threading.Thread(
            target=self._supervise, args=[self._plan], name="analytics", daemon=True
        )
        self._thread.start()

    def reconfigure(self, config: Config) -> None:
        """Start afresh on a new config. Values stay for the plugins whose options are the same."""
        old, new = self._plan, _Plan(config)
        with self._lock:
            self._plan = new
            same = {plugin for plugin in new.sources if old.fingerprint(plugin) == new.fingerprint(plugin)}
            self._readings = {plugin: each for plugin, each in self._readings.items() if plugin in same}
            self._answered = {pair for pair in self._answered if pair[0] in same}
        old.end()
        if self._thread:
            self.start()

    def stop(self) -> None:
        self._plan.end()
        if self._thread:
            self._thread.join(2)
        self._thread = None

    def latest(self, symbol: str) -> Signals:
        """The newest values of the signals that this symbol's rules read, however old."""
        with self._lock:
            names = self._plan.signals.get(symbol, frozenset())
            plugins = sorted(set(map(plugin_of, names)))
            readings = [each for plugin in plugins if (each := self._readings.get(plugin, {}).get(symbol))]
            pending = any((plugin, symbol) not in self._answered for plugin in plugins)
        values = {name: value for each in readings for name, value in each["values"].items()}
        problems = [self._sync_problems.get(symbol)] if plugins else []
        problems += [each["failure"] for each in readings]
        for name in sorted(names - values.keys()):
            problems += [each["missing"].get(name) for each in readings]
        return Signals(
            values=values,
            as_of=min((each["as_of"] for each in readings if each["as_of"] is not None), default=None),
            problem="; ".join(dict.fromkeys(filter(None, problems))) or None,
            pending=pending,
        )

    def _supervise(self, plan: _Plan) -> None:
        retry = _FIRST_RETRY
        while not plan.is_over.is_set():
            marks = plan.file_marks()
            try:
                problems = self._refresh(plan)
            except Exception as error:  # a fault of pyca's own must not end the refreshes for good
                problems = {f"the analytics failed: {error!r}"}
                self._fail(plan, [*plan.sources], *problems)
            if plan.is_over.is_set():
                return
            self._log_changes(problems)
            wait = seconds_to_next_run(time.time(), plan.every)
            if problems or self._awaits_candle():
                wait, retry = min(wait, retry), min(2 * retry, _LONGEST_RETRY)
            else:
                retry = _FIRST_RETRY
            self._watch_files(plan, wait, marks)

    def _watch_files(self, plan: _Plan, seconds: float, read: dict[str, object]) -> None:
        """Until the next round. A changed file is read once it has stayed the same from one look to the next."""
        seen = read.copy()
        for _ in _naps(plan, seconds, _FILE_POLL if read else MINUTE):
            before, seen = seen, plan.file_marks()
            for plugin, mark in seen.items():
                if mark == before[plugin] != read[plugin]:
                    read[plugin] = mark
                    self._compute(plan, [plugin])

    def _refresh(self, plan: _Plan) -> set[str]:
        """One round. It returns what went wrong."""
        self._sync(plan)
        for plugin, why in plan.lost.items():
            self._fail(plan, [plugin], why)
        # The built-in plugins share a child and its imports. Each of the user's can hang or crash alone.
        groups = [[name] for name, source in plan.sources.items() if not source.is_built_in]
        if built_in := [name for name, source in plan.sources.items() if source.is_built_in]:
            groups.append(built_in)
        waiters = [
            threading.Thread(target=self._compute, args=(plan, group), daemon=True) for group in groups
        ]
        for waiter in waiters:
            waiter.start()
        for waiter in waiters:
            waiter.join()
        failures = (each["failure"] for by_symbol in self._readings.values() for each in by_symbol.values())
        return {*self._sync_problems.values(), *filter(None, failures)}

    def _sync(self, plan: _Plan) -> None:
        symbols = list(plan.signals)
        also_stored = any(map(jobs.reads_other_markets, plan.sources.values()))
        network = {name: os.environ[name] for name in _NETWORK_SETTINGS if name in os.environ}
        call = self._child(
            jobs.sync,
            plan.venue.connect,
            self._paths.candles,
            symbols,
            also_stored,
            self._paths.exchange,
            **network,
        )
        try:
            problems = plan.call(call, self._time_limit) if symbols else {}
        except ChildFailed as failure:
            problems = dict.fromkeys(symbols, f"the sync {failure}")
        if not plan.is_over.is_set():
            self._sync_problems = {
                symbol: f"{symbol} candles are not up to date: {why}" for symbol, why in problems.items()
            }

    def _compute(self, plan: _Plan, plugins: list[str]) -> None:
        work = [(plan.sources[plugin], plan.symbols_for(plugin)) for plugin in plugins]
        call = self._child(jobs.latest_readings, work, self._paths.candles, plan.device, time.time())
        try:
            reply = plan.call(call, self._time_limit)
        except ChildFailed as failure:
            reply = {"problem": f"plugin {', '.join(plugins)} {failure}"}
        if "problem" in reply:
            self._fail(plan, plugins, reply["problem"])
            return
        with self._lock:
            is_new = reply["device"] not in self._devices
            self._devices.add(reply["device"])
        if is_new:
            log.info("analytics run on %s (%s)", reply["device"], reply["reason"])
        self._publish(plan, reply["readings"])

    def _child(self, job: Callable[..., Any], *arguments: Any, **environment: str) -> IsolatedCall:
        cache = os.environ.get("CACHE_DIRECTORY", "").partition(":")[0] or self._paths.folder / "cache"
        defaults = {
            "NUMBA_CACHE_DIR": f"{cache}/numba",
            "CUPY_CACHE_DIR": f"{cache}/cupy",
            "CUDA_CACHE_PATH": f"{cache}/cuda",
            # Each thread's buffers count against the memory cap, and the work is small.
            **dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
        }
        settings = {name: os.environ.get(name, value) for name, value in defaults.items()}
        return IsolatedCall(job, *arguments, environment=settings | environment)

    def _fail(self, plan: _Plan, plugins: list[str], why: str) -> None:
        reading = failed_reading(why)
        self._publish(plan, {plugin: dict.fromkeys(plan.symbols_for(plugin), reading) for plugin in plugins})

    def _publish(self, plan: _Plan, readings: Readings) -> None:
        with self._lock:
            if plan is not self._plan or plan.is_over.is_set():
                return
            self._readings = self._readings | readings
            self._answered |= {(plugin, symbol) for plugin in readings for symbol in readings[plugin]}
        self._save(plan)

    def _awaits_candle(self) -> bool:
        """The exchange can be a few minutes late with the candle that just closed."""
        hour, past = divmod(time.time(), HOUR)
        closes = (each["as_of"] for by_symbol in self._readings.values() for each in by_symbol.values())
        return past < 10 * MINUTE and (hour - 1) * HOUR in closes

    def _log_changes(self, problems: set[str]) -> None:
        for problem in sorted(problems - self._logged):
            log.warning("analytics: %s", problem)
        if self._logged and not problems:
            log.info("analytics work again")
        self._logged = problems

    def _load(self) -> Readings:
        try:
            saved = json.loads(self._paths.file("signals.json").read_bytes())
            if saved["version"] > _FORMAT_VERSION:
                log.warning("%s is from a newer pyca, and is left alone", self._paths.file("signals.json"))
                self._may_save = False
                return {}
            readings = TypeAdapter(Readings).validate_python(saved["readings"])
            return {
                plugin: {symbol: each for symbol, each in by_symbol.items() if not each["failure"]}
                for plugin, by_symbol in readings.items()
                if plugin in self._plan.sources and saved["made_by"][plugin] == self._plan.fingerprint(plugin)
            }
        except (OSError, ValueError, KeyError, TypeError):
            return {}  # absent or damaged: the first round makes it again

    def _save(self, plan: _Plan) -> None:
        path = self._paths.file("signals.json")
        with self._saving:
            readings = self._readings
            if not self._may_save or plan is not self._plan:
                return
            made_by = {plugin: plan.fingerprint(plugin) for plugin in readings}
            try:
                saved = {"version": _FORMAT_VERSION, "made_by": made_by, "readings": readings}
                write_whole(path, json.dumps(saved).encode())
            except OSError as error:
                log.debug("signals were not saved: %s", error)


def seconds_to_next_run(now: float, every: int) -> float:
    """Runs fall just after multiples of `every`, which for whole hours is just after candles close."""
    return every - (now - min(_AFTER_CLOSE, every / 10)) % every


def _mark(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def _naps(plan: _Plan, seconds: float, longest: float) -> Iterator[None]:
    """By either clock: the monotonic one stops during a suspend, and the other can be set back."""
    began, began_monotonic = time.time(), time.monotonic()
    while (left := seconds - max(time.time() - began, time.monotonic() - began_monotonic)) > 0:
        if plan.is_over.wait(min(left, longest)):
            return
        yield
