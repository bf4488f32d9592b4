"""A tick every few seconds. The scheduler only wakes the engine: what is due comes from the ledger."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

_GRACE = 2  # seconds


class _FromNow(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own interval lists every missed run, which takes hours once a clock has jumped a year."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + timedelta(seconds=self.seconds)


class Looper:
    def __init__(self, tick: Callable[[], None], seconds: float) -> None:
        self._tick = tick
        self._trigger = _FromNow(seconds)
        self._last_active = time.monotonic()
        self._finished_at: float | None = None  # None until the first tick ends, and during each one
        self.failure: BaseException | None = None  # the scheduler would swallow it, and look healthy
        # It warns of every run that a slow tick makes it skip.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        self._scheduler = BackgroundScheduler(timezone=UTC)
        self._job = self._scheduler.add_job(
            self._run, self._trigger, misfire_grace_time=None, next_run_time=datetime.now(UTC)
        )

    @property
    def is_between_ticks(self) -> bool:
        """The last tick has finished, and the next is not late."""
        finished_at = self._finished_at
        return finished_at is not None and time.monotonic() - finished_at <= self._trigger.seconds + _GRACE

    def start(self) -> None:
        self._scheduler.start()

    def set_period(self, seconds: float) -> None:
        self._trigger.seconds = seconds
        self.wake()

    def wake(self) -> None:
        self._last_active = time.monotonic()
        self._job.modify(next_run_time=datetime.now(UTC))

    def wake_if_late(self) -> None:
        """When the clock is set back, the scheduler would sleep until it had caught up."""
        if time.monotonic() - self._last_active > self._trigger.seconds + _GRACE:
            self.wake()

    def stop(self) -> None:
        """Waits for a running tick."""
        self._scheduler.shutdown()

    def _run(self) -> None:
        self._finished_at = None
        try:
            if self.failure is None:
                self._tick()
        except BaseException as error:
            self.failure = error
        self._last_active = self._finished_at = time.monotonic()
