"""The daemon and its rules as Prometheus metrics. Sums become floats here: they are for graphs, not for books."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from pyca.config.state import StatePaths
from pyca.errors import PycaError
from pyca.ledger.files import read_ledger
from pyca.reports.in_force import config_in_force
from pyca.reports.pulse import Daemon, ExchangeFailure, read_daemon
from pyca.reports.requests import as_rules
from pyca.reports.status import Status, status_of

_STATES = ("active", "stopped", "paused", "halted", "disabled", "removed", "ended", "finished")
_SUMS = {
    "spent": "What the rule has traded, with a buy's fees",
    "budget": "What it has been given and is still to trade",
    "reserve": "What it holds back for later",
    "forgone": "What it was given and will never trade",
}


def exposition(paths: StatePaths, config: Path | None, accept: str) -> tuple[str, bytes]:
    """The content type that suits an Accept header, and the metrics in it."""
    registry = CollectorRegistry()
    registry.register(_Snapshot(paths, config))
    encode, content_type = choose_encoder(accept)
    return content_type, encode(registry)


class _Snapshot(Collector):
    def __init__(self, paths: StatePaths, config: Path | None) -> None:
        self._paths = paths
        self._config = config_in_force(paths, config)

    def collect(self) -> Iterator[Metric]:
        info = GaugeMetricFamily("pyca_info", "Which ledger this is", labels=["mode"])
        info.add_metric([self._paths.mode], 1)
        yield info
        yield from _of_daemon(read_daemon(self._paths))
        # A failed scrape would hide whether the daemon runs, just when that matters most.
        try:
            with read_ledger(self._paths.ledger) as ledger:
                status = status_of(ledger, self._paths, self._config, time.time())
                of_ledger = [*_of_rules(status, ledger.last_fill_times()), _of_needs(status)]
        except (PycaError, OSError):
            of_ledger = []
        yield GaugeMetricFamily("pyca_ledger_readable", "1 if the ledger can be read", bool(of_ledger))
        yield from of_ledger


def _of_daemon(daemon: Daemon) -> Iterator[Metric]:
    yield GaugeMetricFamily("pyca_running", "1 if a daemon has the ledger open", daemon.is_running)
    yield GaugeMetricFamily("pyca_healthy", "1 if `pyca health` would exit 0", not daemon.causes)
    if (age := daemon.tick_age) is not None:
        yield GaugeMetricFamily("pyca_last_tick_age_seconds", "Since the daemon finished a tick", age)
    pulse = daemon.pulse
    has_failed = bool(daemon.is_running and pulse and pulse.reload and pulse.reload.failure)
    yield GaugeMetricFamily("pyca_reload_failed", "1 if the last reload kept the old config", has_failed)
    errors = CounterMetricFamily(
        "pyca_exchange_errors", "Requests that failed since the daemon started", labels=["kind"]
    )
    for kind in ExchangeFailure:  # zeros too, or increase() would miss the first error
        errors.add_metric([kind.value], pulse.exchange_errors.get(kind, 0) if pulse else 0)
    yield errors


def _of_rules(status: Status, last_fills: dict[int, float]) -> Iterator[Metric]:
    states = GaugeMetricFamily("pyca_rule_state", "1 for the rule's state", labels=["rule", "state"])
    ages = GaugeMetricFamily("pyca_rule_last_fill_age_seconds", "Since the rule last traded", labels=["rule"])
    rules = as_rules(status.rules)
    for name, rule in {rule.book.label: rule for rule in rules}.items():
        for state in dict.fromkeys((*_STATES, rule.state)):
            states.add_metric([name, state], state == rule.state)
    filled = sorted(
        (last_fills[each.book.id], each.book.label) for each in status.rules if each.book.id in last_fills
    )
    for name, moment in {name: moment for moment, name in filled}.items():
        ages.add_metric([name], max(status.now - moment, 0))
    yield from (states, ages)
    for name, meaning in _SUMS.items():
        sums = GaugeMetricFamily(f"pyca_rule_{name}", meaning, labels=["rule", "side", "symbol", "unit"])
        for book in (rule.book for rule in rules):
            labels = [book.label, book.side.value, book.symbol, book.unit]
            sums.add_metric(labels, float(getattr(book.sums, name)))
        yield sums


def _of_needs(status: Status) -> Metric:
    needs = GaugeMetricFamily(
        "pyca_needs", "What `pyca status` lists as needing you", labels=["rule", "kind"]
    )
    faults = ((need.rule or "", str(need.kind)) for need in status.needs if not need.is_asked_for)
    for labels, count in Counter(faults).items():
        needs.add_metric(labels, count)
    return needs
