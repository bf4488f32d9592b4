"""The real engine on a virtual clock, through the dispatcher and apprise, into a local webhook."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from pyca.config.state import StatePaths
from pyca.daemon.alerts.digest import period_start
from pyca.daemon.alerts.dispatcher import Dispatcher
from pyca.daemon.alerts.heartbeat import Heartbeat
from pyca.daemon.alerts.outbox import MOST_WAITING, Note, Queue
from pyca.model import DAY, HOUR, MINUTE, Event
from tests.daemon.rig import TOKEN, Webhook, eventually
from tests.world import Disk, World, answer, config_of, rule


class Alerting(World):
    """A world with a ledger on disk, wired to its alerts as the daemon wires it."""

    def __init__(self, folder, stack, *buys, **settings):
        self.paths, self.stack, self.dispatcher = StatePaths(folder, "sandbox"), stack, None
        super().__init__(*(buys or [rule()]), **settings)
        self.restore(self.open_disk(self.paths.ledger))
        stack.callback(lambda: self.dispatcher.stop(0))

    def open_disk(self, path):
        disk = self.stack.enter_context(closing(sqlite3.connect(path, factory=Disk)))
        disk.execute("PRAGMA journal_mode = WAL")
        disk.execute("PRAGMA synchronous = OFF")
        return disk

    def restart(self):
        super().restart()
        if not self.paths.ledger.exists():
            return
        if self.dispatcher:
            self.dispatcher.stop(30)
        self.dispatcher = Dispatcher(self.config, self.paths, self.clock)
        self.dispatcher.start(self.ledger)
        self.ledger.on_event = lambda event: (self.events.append(event), self.dispatcher.post(event))

    def alert(self, message):
        self.ledger.add_event(Event(self.clock.now(), "late", message, alert=True))

    def flush(self):
        self.dispatcher.after_tick()
        assert self.dispatcher.flush(60)


@pytest.fixture
def hook(stack):
    return Webhook(stack)


@pytest.fixture
def alerting(tmp_path, stack, hook):
    def start(*buys, alerts=(), **settings):
        return Alerting(tmp_path, stack, *buys, alerts={"urls": [hook.url], **dict(alerts)}, **settings)

    return start


def test_six_hours_of_maintenance_give_one_alert_and_one_recovery_notice(alerting, hook):
    world = alerting(rule(every="1h", catch_up="all")).settle(fill=True)
    for body in (b"<html>down</html>", b'{"result": "error", "reason": "Maintenance"}'):
        world.faults["*"] = answer(503, body)
        world.run(3 * HOUR, step=30).flush()
        world.restart()
    assert hook.titles == ["pyca (sandbox): outage"]
    world.faults.clear()
    world.run(3 * HOUR, step=30, fill=True).flush()
    assert hook.titles == ["pyca (sandbox): outage", "pyca (sandbox): outage over"]
    assert [message["type"] for message in hook.messages] == ["warning", "success"]


def test_a_dead_target_is_retried_across_a_restart_and_costs_the_other_nothing(alerting, hook, stack, caplog):
    dead = Webhook(stack)
    dead.status = 500
    world = alerting(alerts={"urls": [dead.url, hook.url]})
    world.alert("first")
    world.flush()
    world.time.sleep(4)
    world.flush()
    assert (dead.attempts, len(hook.messages)) == (1, 1)
    world.time.sleep(1)
    world.flush()
    world.time.sleep(9)
    world.flush()
    assert dead.attempts == 2
    assert (
        "alert target 1 (json) failed, and is tried again with back-off: it answered HTTP 500" in caplog.text
    )
    assert TOKEN not in caplog.text + world.paths.file("alerts.json").read_text()

    dead.status = 200
    world.restart()
    world.flush()
    assert (dead.text.count("first"), hook.text.count("first")) == (1, 1)


def test_a_hanging_target_holds_up_no_other(alerting, hook, stack):
    hanging = Webhook(stack)
    hanging.hangs = True
    # Left to itself, apprise would wait ten minutes for this one.
    world = alerting(alerts={"urls": [f"{hanging.url}?rto=600", hook.url]})
    for count, message in enumerate(("first", "second"), 1):
        world.alert(message)
        world.dispatcher.flush(0)
        eventually(lambda count=count: len(hook.messages) == count and hanging.attempts)
    assert hanging.attempts == 1


def test_an_alert_committed_just_before_a_crash_is_sent_once(alerting, hook):
    world = alerting()
    world.ledger.on_event = lambda event: None
    world.alert("in the ledger only")
    world.restart()
    world.restart()
    world.flush()
    assert hook.text.count("in the ledger only") == 1


def test_a_restored_or_lost_ledger_neither_repeats_nor_swallows_alerts(alerting, hook, tmp_path):
    world = alerting()
    world.alert("before the backup")
    world.disk.backup(backup := world.open_disk(tmp_path / "backup.db"))
    for index in range(5):
        world.alert(f"after the backup {index}")
    for name, disk in (("restored", backup), ("new", world.open_disk(tmp_path / "new.db"))):
        world.restore(disk)
        world.alert(f"from the {name} ledger")
    world.flush()
    for words in ("before the backup", "after the backup 4", "the restored ledger", "the new ledger"):
        assert hook.text.count(words) == 1


def test_a_new_target_hears_of_present_trouble_and_not_of_the_past(alerting, hook):
    world = alerting(alerts={"urls": []}, balances={"USD": 0}).settle()
    world.alert("long ago")
    world.document["alerts"]["urls"] = [hook.url]
    world.restart()
    world.restart()
    world.flush()
    assert hook.titles == ["pyca (sandbox): out of funds"]
    assert "long ago" not in hook.text


def test_a_burst_is_batched_and_nothing_in_it_is_lost(alerting, hook):
    world = alerting()
    for index in range(60):
        world.alert(f"<b>alert {index}</b>.")
    world.flush()
    assert len(hook.messages) == 2
    assert all(len(message["message"]) <= 2000 for message in hook.messages)
    assert all(hook.text.count(f"<b>alert {index}</b>.") == 1 for index in range(60))


def test_a_message_too_long_for_its_service_is_split(alerting, hook):
    world = alerting()
    world.alert("word " * 7000)  # apprise's limit for JSON is 32,768 characters
    world.flush()
    assert (len(hook.messages), hook.text.count("word")) == (2, 7000)


def test_a_target_that_stays_dead_loses_fills_before_trouble():
    queue = Queue([Note("outage", "Gemini is down", "warning")])
    for index in range(MOST_WAITING + 9):
        queue.add(Note("filled", f"fill {index}", "success", is_routine=True))
    body = queue.next_batch().message("live").body
    assert len(queue.notes) == MOST_WAITING
    assert body.startswith("Gemini is down\n\nfill 10\n")
    assert body.endswith("10 older alerts could not be kept; see the log.")


@pytest.mark.parametrize("content", ["{damaged", json.dumps({"version": 2})])
def test_an_unreadable_outbox_stops_no_alert_and_a_newer_one_is_left_alone(alerting, hook, tmp_path, content):
    path = tmp_path / "sandbox-alerts.json"
    path.write_text(content)
    world = alerting()
    world.alert("still sent")
    world.flush()
    assert "still sent" in hook.text
    assert (path.read_text() == content) == ("version" in content)


def test_the_digest_comes_once_a_period_at_nine_local_time(alerting, hook):
    world = alerting(alerts={"digest": "weekly"}, timezone="Europe/Berlin").settle(fill=True)
    world.flush()
    # From Thursday 01:02 in Berlin to Monday 08:32.
    world.run(4 * DAY + 7.5 * HOUR, step=HOUR, fill=True).flush()
    assert not hook.messages
    world.restart()
    world.run(HOUR, step=30 * MINUTE).flush()
    world.restart()
    world.run(DAY, step=HOUR, fill=True).flush()
    assert hook.titles == ["pyca (sandbox): weekly digest"]
    assert "Mon 2025-12-29 to Sun 2026-01-04 (Europe/Berlin)" in hook.text
    assert "btc: bought 0.00248" in hook.text
    assert "for 200.00 USD, including 1.19 USD of fees. In all: bought 0.0031" in hook.text

    world.time.sleep(20 * DAY)
    world.restart()
    world.settle().flush()
    assert len(hook.messages) == 2
    assert "Mon 2026-01-05 to Sun 2026-01-25" in hook.text


@pytest.mark.parametrize(
    ("digest", "start"),
    [
        ("daily", "2026-03-08T00:00-05:00"),
        ("weekly", "2026-03-02T00:00-05:00"),
        ("monthly", "2026-03-01T00:00-05:00"),
    ],
)
def test_periods_follow_the_local_calendar_on_a_daylight_saving_day(digest, start):
    config = config_of({"timezone": "America/New_York", "alerts": {"digest": digest}})
    late_that_day = datetime.fromisoformat("2026-03-08T23:30-04:00").timestamp()
    assert period_start(config, late_that_day) == datetime.fromisoformat(start).timestamp()


def test_the_ping_goes_once_a_minute_and_a_failure_is_logged_once_without_its_url(hook, caplog):
    world = World(rule(), alerts={"ping_url": hook.ping_url})
    heartbeat = Heartbeat("live", world.clock)
    hook.status = 404
    for _ in range(30):
        heartbeat.after_tick(world.config, [])
        heartbeat.flush(30)
        world.time.sleep(6)
    assert hook.pings == 3
    assert caplog.messages == ["the dead-man ping failed, and is tried again: it answered HTTP 404"]
