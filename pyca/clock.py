"""Time, passed in so that one engine can run live or replay years in seconds."""

import time
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since the Unix epoch. It can jump either way."""

    def monotonic(self) -> float:
        """Seconds from an arbitrary origin. Timeouts use it."""

    def sleep(self, seconds: float) -> None: ...


class SystemClock:
    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class VirtualClock:
    """A clock that moves only when told to."""

    def __init__(self, start: float) -> None:
        self._now = start

    def now(self) -> float:
        return self._now

    def monotonic(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        self._now += seconds

    def advance_to(self, moment: float) -> None:
        self._now = max(self._now, moment)


def milliseconds(moment: float) -> int:
    """Rounded down, with a margin so that a time that came from milliseconds returns to the same count."""
    return int(moment * 1000 + 0.001)
