"""How many slots share a `total` by `end`."""

from functools import lru_cache
from itertools import islice, takewhile

from pyca.config.cron import cron_times

MAX_CRON_SLOTS = 10_000  # they are counted one by one


@lru_cache(maxsize=256)
def slots_between(every: int | None, cron: str | None, zone: str, start: int, end: int) -> int:
    """From `start`, and before `end`. Counting a cron's stops just past the most that is allowed."""
    if every:
        return len(range(start, end, every))
    times = takewhile(lambda time: time < end, cron_times(str(cron), zone, start - 1))
    return sum(1 for _ in islice(times, MAX_CRON_SLOTS + 1))
