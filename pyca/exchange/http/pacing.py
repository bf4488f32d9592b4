"""How often to call an exchange, and what time it is there."""

from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import lru_cache

from pyca.clock import Clock
from pyca.exchange import MAX_CLOCK_SKEW, ClockWrong
from pyca.text import duration

_SLOW_REPLY = 5  # seconds


class RateLimiter:
    """Lets `burst` calls go at once, and then spaces them evenly."""

    def __init__(self, clock: Clock, per_second: float, burst: int) -> None:
        self._clock = clock
        self._gap = 1 / per_second
        self._allowance = (burst - 1) * self._gap
        self._next_turn = clock.monotonic()

    def wait(self) -> None:
        now = self._clock.monotonic()
        turn = max(self._next_turn, now)
        self._next_turn = turn + self._gap
        if (delay := turn - self._allowance - now) > 0:
            self._clock.sleep(delay)


class ServerClock:
    """The last reading, carried forward on the monotonic clock, which no wall-clock jump moves."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._offset: float | None = None

    def now(self) -> float | None:
        return None if self._offset is None else self._clock.monotonic() + self._offset

    def forget(self) -> None:
        self._offset = None

    def observe(self, date: str | None, elapsed: float) -> None:
        # A slow reply's Date may be as old as the request, so it is only better than nothing.
        if date is None or (elapsed > _SLOW_REPLY and self._offset is not None):
            return
        if (moment := _parse_date(date)) is not None:
            self.set(moment)

    def set(self, whole_seconds: float) -> None:
        self._offset = whole_seconds + 0.5 - self._clock.monotonic()  # the reading drops the fraction


def clock_wrong(skew: float, exchange_name: str) -> ClockWrong:
    return ClockWrong(
        f"this machine's clock is {duration(abs(skew))} {'ahead of' if skew > 0 else 'behind'} "
        f"{exchange_name}'s, and the limit is {MAX_CLOCK_SKEW}s",
        fix="set the clock, for example with `timedatectl set-ntp true`",
    )


@lru_cache(maxsize=1)
def _parse_date(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
