"""Telling other processes how the daemon is doing, and which config it runs, through its state folder."""

import fcntl
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.daemon.logs import log, redact
from pyca.files import replacing
from pyca.reports import running_config
from pyca.reports.pulse import ExchangeFailure, Moment, Pulse, Reload

_QUIET_TICKS = 5
_LONGEST_QUIET = 30  # seconds
_GRACE = 5  # seconds, for a busy machine
_BLOCK = 4096


class Publisher:
    """It belongs to the thread that ticks, so it falls silent when that thread does. It never raises.

    The pulse is overwritten in place and never synced, which spares an SD card, and works on a full disk.
    With no news, it is written every fifth tick, and at least every 30 seconds while ticks go on.
    """

    def __init__(self, config: Config, paths: StatePaths) -> None:
        self._paths = paths
        self._descriptor: int | None = None
        self._is_failing = False
        self._has_news = True
        now = Moment.now()
        self._pulse = Pulse(os.getpid(), now, now, 0, "")
        self._take(config)

    def progress(self) -> None:
        if self._has_news or self._pulse.written.age >= self._quiet:
            self._write()

    def answered(self, status: int | None) -> None:
        """A request to the exchange has ended, with this HTTP status or with no answer."""
        if kind := _error_kind(status):
            counts = Counter(self._pulse.exchange_errors) + Counter([kind])
            self._pulse = replace(self._pulse, exchange_errors=dict(counts))
        self.progress()

    def ticked(self, trouble: str | None, problems: Sequence[str]) -> None:
        now = Moment.now()
        self._has_news |= self._pulse.last_tick is None
        self._pulse = replace(self._pulse, last_tick=now)
        self._change(
            trouble=redact(trouble) if trouble else None,
            troubled_since=(self._pulse.troubled_since or now) if trouble else None,
            problems=tuple(problems),
        )

    def reloaded(self, config: Config, read_at: Moment) -> None:
        self._take(config)
        self._change(reload=Reload(read_at))

    def reload_failed(self, cause: str, read_at: Moment) -> None:
        self._change(reload=Reload(read_at, redact(cause)))

    def close(self) -> None:
        self._write()
        self._release()

    def _take(self, config: Config) -> None:
        self._unwritten_config: Config | None = config
        tick = float(config.seconds_per_tick)
        self._quiet = min(_QUIET_TICKS * tick, _LONGEST_QUIET)
        # The longest honest silence: no news, the wait for a tick, and a request that times out.
        patience = self._quiet + tick + 2 * config.exchange.timeout + _GRACE
        self._pulse = replace(self._pulse, patience=patience, config=running_config.fingerprint(config))

    def _change(self, **fields: Any) -> None:
        changed = replace(self._pulse, **fields)
        self._has_news |= changed != self._pulse
        self._pulse = changed
        self.progress()

    def _write(self) -> None:
        self._pulse, self._has_news = replace(self._pulse, written=Moment.now()), False
        failure = None
        for write in (self._write_config, self._write_pulse):
            try:
                write()
            except OSError as error:
                failure = error
        if failure and not self._is_failing:
            log.warning(
                "trading goes on, but `pyca health` and `pyca status` may be out of date: %s", failure
            )
        self._is_failing = failure is not None

    def _write_config(self) -> None:
        if self._unwritten_config:
            with replacing(self._paths.running_config, mode=0o600) as file:
                file.write(running_config.encoded(self._unwritten_config))
            self._unwritten_config = None

    def _write_pulse(self) -> None:
        if self._descriptor is not None and not os.fstat(self._descriptor).st_nlink:
            self._release()  # someone deleted it
        if self._descriptor is None:
            self._descriptor = os.open(self._paths.pulse, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        # Spaces cover the end of a longer one.
        size = max(os.fstat(self._descriptor).st_size, _BLOCK)
        os.pwrite(self._descriptor, self._pulse.encoded().ljust(size), 0)
        try:
            # Only now, so that no reader takes an earlier run's pulse for this one's.
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._has_news = True  # a reader is trying the lock

    def _release(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)


def _error_kind(status: int | None) -> ExchangeFailure | None:
    if status is None:
        return ExchangeFailure.NO_ANSWER
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return ExchangeFailure.RATE_LIMITED
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return ExchangeFailure.SERVER_ERROR
    return ExchangeFailure.REFUSED if status >= HTTPStatus.MULTIPLE_CHOICES else None
