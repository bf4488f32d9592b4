"""From the engine's alerts to each target. The engine decides what to say; this sees that it arrives."""

import math
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue

from pyca import text
from pyca.clock import Clock
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.daemon import logs
from pyca.daemon.alerts import digest
from pyca.daemon.alerts.delivery import Delivery, Target, targets_of
from pyca.daemon.alerts.outbox import Note, OutboxFile, Queue
from pyca.daemon.logs import log
from pyca.events import GOOD_NEWS, Happening, Trouble
from pyca.ledger.files import read_ledger
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import Incident
from pyca.model import DAY, MINUTE, Event

_GATHER = 1  # second, for the rest of a burst to join the first alert's message
_FIRST_RETRY = 5
_LONGEST_RETRY = 15 * MINUTE
_SUBJECTS: dict[str, str] = {
    Happening.ACCOUNT: "another account",
    Trouble.ANALYTICS: "stale analytics",
    Trouble.CLOCK: "wrong clock",
    Trouble.CLOCK.ending: "clock set right",
    Trouble.COMMANDS: "pauses unreadable",
    Trouble.COMMANDS.ending: "pauses readable",
    Trouble.FUNDS: "out of funds",
    Trouble.KEY: "key refused",
    Trouble.KEY.ending: "key accepted",
    Happening.LATE: "late order",
    Trouble.MAX_MOVE: "sharp price move",
    Happening.REVERSED: "trade reversed",
    Trouble.STORAGE: "ledger unwritable",
    Trouble.STORAGE.ending: "ledger writable",
    Trouble.WITHDRAW: "time to withdraw",
}


@dataclass(slots=True)
class _Courier:
    """One target's progress. Each has a child and a back-off of its own, so none waits for another."""

    target: Target
    delivery: Delivery | None = None
    not_before: float = -math.inf
    delay: float = 0.0  # above zero after a failure


class Dispatcher:
    """Its state belongs to its own thread. The public methods only leave it work, so they never block."""

    def __init__(self, config: Config, paths: StatePaths, clock: Clock) -> None:
        self._config = config
        self._paths = paths
        self._clock = clock
        self._file = OutboxFile(paths)
        self._outbox = self._file.load()
        self._couriers: dict[str, _Courier] = {}
        self._work: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._flushes: list[threading.Event] = []
        self._digest_checked_at = -math.inf
        self._is_stopped = False
        self._thread = threading.Thread(target=self._serve, name="alerts", daemon=True)

    def start(self, ledger: LedgerReader) -> None:
        """Call it before the first tick: it takes in what was committed just before a crash."""
        for event in self._missed(ledger):
            self._take(event)
        newest = next(iter(ledger.recent_events(1)), None)
        self._outbox.newest_event = (newest.id or 0, newest.time) if newest else (0, self._clock.now())
        self._configure(self._config, ledger.read_incidents().values())
        self._file.save(self._outbox)
        self._thread.start()

    def post(self, event: Event) -> None:
        if event.alert:
            self._work.put(partial(self._take, event))

    def post_crash(self, cause: str) -> None:
        self._work.put(partial(self._take_crash, cause))

    def reconfigure(self, config: Config, incidents: Iterable[Incident]) -> None:
        self._work.put(partial(self._configure, config, tuple(incidents)))

    def after_tick(self) -> None:
        """Only for a tick that completed, which proves the clock right."""
        if self._clock.monotonic() - self._digest_checked_at >= MINUTE:
            self._digest_checked_at = self._clock.monotonic()
            self._work.put(partial(self._digest_if_due, self._clock.now()))

    def flush(self, seconds: float) -> bool:
        """Wait until each target has had its alerts, or is in back-off. False if time ran out."""
        done = threading.Event()
        self._work.put(partial(self._flushes.append, done))
        return done.wait(seconds)

    def stop(self, flush_seconds: float) -> None:
        self.flush(flush_seconds)
        self._work.put(self._stop)
        self._thread.join(2)

    def _missed(self, ledger: LedgerReader) -> list[Event]:
        if not self._outbox.queues:
            return []
        seen_id, seen_time = self._outbox.newest_event
        alerts = ledger.alerts_after(seen_id - 1)
        if alerts and (alerts[0].id, alerts[0].time) == (seen_id, seen_time):
            return alerts[1:]
        # It may be another ledger, restored or new, whose ids mean something else.
        return [alert for alert in alerts if alert.id != seen_id and alert.time >= seen_time]

    def _serve(self) -> None:
        while not self._is_stopped:
            try:
                is_waiting = any(queue.notes for queue in self._outbox.queues.values())
                with suppress(Empty):
                    self._work.get(timeout=_GATHER / 2 if is_waiting else None)()
                    while not self._work.empty():
                        self._work.get()()
                    self._file.save(self._outbox)
                if not self._is_stopped:
                    self._send_what_is_due()
            except Exception:
                log.exception("an alert could not be handled")

    def _configure(self, config: Config, incidents: Iterable[Incident]) -> None:
        self._config = config
        targets = {target.fingerprint: target for target in targets_of(config)}
        # A new target is spared the past, but hears of trouble that is still going on.
        ongoing = [self._note(each.kind, each.message, each.since) for each in incidents]
        known = self._outbox.queues
        self._outbox.queues = {key: known.get(key) or Queue(ongoing.copy()) for key in targets}
        self._couriers = {key: self._couriers.get(key) or _Courier(target) for key, target in targets.items()}
        for key, courier in self._couriers.items():
            courier.target, courier.not_before = targets[key], -math.inf
        if not config.alerts.digest:
            self._outbox.digested_until = None

    def _note(self, kind: str, message: str, moment: float) -> Note:
        return Note(
            subject=_SUBJECTS.get(kind, kind.replace("_", " ")),
            text=f"{logs.redact(message)}\n{text.local_time(moment, self._config.zone)}",
            tone="success" if kind in GOOD_NEWS else "warning",
            is_routine=kind == Happening.FILLED,
        )

    def _take(self, event: Event) -> None:
        self._add(self._note(event.kind, logs.line_of(event), event.time))
        if event.id is not None:
            self._outbox.newest_event = (event.id, event.time)

    def _take_crash(self, cause: str) -> None:
        """Once a day at most, since systemd will start pyca again, perhaps into the same fault."""
        cause, now = logs.redact(cause), self._clock.now()
        last_cause, last_time = self._outbox.last_crash
        if cause != last_cause or abs(now - last_time) > DAY:
            self._outbox.last_crash = (cause, now)
            self._add(self._note("stopped", f"pyca has stopped: {cause}", now))

    def _add(self, note: Note) -> None:
        for key, queue in self._outbox.queues.items():
            if not queue.notes and (courier := self._couriers.get(key)):
                courier.not_before = self._clock.monotonic() + _GATHER
            queue.add(note)

    def _digest_if_due(self, now: float) -> None:
        config, since = self._config, self._outbox.digested_until
        if not (config.alerts.digest and self._couriers):
            return
        if since is None:
            self._outbox.digested_until = digest.period_start(config, now)
            return
        until = digest.period_start(config, now - digest.SENT_AFTER)
        # Half a day, so that a change of time zone does not make a period of the difference.
        if until - since > DAY / 2:
            with read_ledger(self._paths.ledger) as ledger:
                body = digest.digest_text(ledger, config, since, until)
            self._add(Note(f"{config.alerts.digest} digest", logs.redact(body), "info", is_routine=True))
            self._outbox.digested_until = until

    def _send_what_is_due(self) -> None:
        for key, courier in self._couriers.items():
            queue = self._outbox.queues[key]
            is_due = self._clock.monotonic() >= courier.not_before or (self._flushes and not courier.delay)
            if queue.notes and is_due and not courier.delivery:
                batch = queue.next_batch()
                courier.delivery = delivery = Delivery(courier.target, batch.message(self._paths.mode))
                finish = partial(self._finish, courier, queue, batch)
                threading.Thread(target=self._await, args=(delivery, finish), daemon=True).start()
        if not any(courier.delivery for courier in self._couriers.values()):
            while self._flushes:
                self._flushes.pop().set()

    def _await(self, delivery: Delivery, finish: Callable[[str | None], None]) -> None:
        self._work.put(partial(finish, delivery.outcome()))

    def _finish(self, courier: _Courier, queue: Queue, batch: Queue, failure: str | None) -> None:
        courier.delivery = None
        if failure:
            if not courier.delay:
                log.warning("%s failed, and is tried again with back-off: %s", courier.target.name, failure)
            courier.delay = min(max(2 * courier.delay, _FIRST_RETRY), _LONGEST_RETRY)
            courier.not_before = self._clock.monotonic() + courier.delay
            return
        log.info("sent %s to %s", text.counted(len(batch.notes), "alert"), courier.target.name)
        courier.delay = 0
        queue.remove(batch)

    def _stop(self) -> None:
        self._is_stopped = True
        for key, courier in self._couriers.items():
            if courier.delivery:
                courier.delivery.cancel()
            if waiting := len(self._outbox.queues[key].notes):
                log.warning(
                    "%s for %s will be sent after the next start",
                    *(text.counted(waiting, "alert"), courier.target.name),
                )
