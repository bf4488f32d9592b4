"""Checks of the ways in which pyca reaches its owner."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from pyca import text
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.daemon.alerts.delivery import Delivery, Message, ping, targets_of, title_of
from pyca.daemon.alerts.outbox import OutboxFile
from pyca.setup.doctor.findings import Finding

_AT_ONCE = 4  # each child holds about as much memory as the daemon


def check_alerts(config: Config, paths: StatePaths, *, send: bool) -> Iterator[Finding]:
    targets = targets_of(config)
    if not targets:
        cause = "there is no alert target, so trouble shows only in the log"
        yield Finding("alerts", "warn", cause, 'under [alerts], add urls = ["ntfy://a-long-random-topic"]')
        return
    test = Message(title_of(paths.mode, "test"), "This is a test from `pyca doctor`. Alerts arrive here.")
    deliveries = [Delivery(target, test if send else None) for target in targets]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        outcomes = list(pool.map(Delivery.outcome, deliveries))
    queues = OutboxFile(paths).load().queues
    for target, delivery, failure in zip(targets, deliveries, outcomes, strict=True):
        waiting = len(queue.notes) if (queue := queues.get(target.fingerprint)) else 0
        backlog = f"; {text.counted(waiting, 'alert')} not yet sent to it" if waiting else ""
        if delivery.has_bad_url:
            fix = "correct that entry of alerts.urls; apprise's wiki gives each service's form"
            yield Finding("alerts", "fail", f"{target.name}: {failure}", fix)
        elif failure:
            fix = "check that entry of alerts.urls, its token, and that this machine can reach it"
            yield Finding("alerts", "fail", f"{target.name}: {failure}{backlog}", fix)
        else:
            done = "took a test message" if send else "has a valid URL; no message was sent"
            yield Finding("alerts", "ok", f"{target.name} {done}{backlog}")


def check_ping(config: Config, paths: StatePaths, *, send: bool) -> Iterator[Finding]:
    if paths.mode == "paper":
        yield Finding("ping", "skip", "a dry run never pings")
    elif not config.alerts.ping_url:
        cause = "there is no dead-man switch, so nothing tells you if pyca or this machine stops"
        yield Finding("ping", "warn", cause, "under [alerts], set ping_url to a monitor's address")
    elif not send:
        yield Finding(
            "ping", "skip", "not sent, since it would tell the monitor that pyca is well; --ping sends one"
        )
    elif failure := ping(config.alerts.ping_url.get_secret_value()):
        fix = "check alerts.ping_url; it must answer a GET with 2xx, and no redirect is followed"
        yield Finding("ping", "fail", f"the monitor did not take it: {failure}", fix)
    else:
        yield Finding(
            "ping", "ok", "the monitor took it, and now counts pyca as well, running or not, for one period"
        )
