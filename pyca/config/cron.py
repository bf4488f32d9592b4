"""Cron expressions as people type them."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from pyca.model import DAY

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# For each field: the values that it runs through before it starts again, and their other names.
_CYCLES: tuple[tuple[range, dict[str, int]], ...] = (
    (range(60), {}),
    (range(24), {}),
    (range(1, 32), {}),
    (range(1, 13), {name: number for number, name in enumerate(_MONTHS, 1)}),
    (range(7), {name: number for number, name in enumerate(_WEEKDAYS)} | {"7": 7}),
)
_RANGE = re.compile(r"(\d\d?|[a-z]{3})-(\d\d?|[a-z]{3})(?:/([1-9]\d?))?")
_LONGEST = 1000  # characters; one that lists every value of every field has under 400
_LEAP_YEAR = 1_704_067_200  # the start of 2024


def parse_cron(text: str) -> str:
    """As cronsim reads it. Ledgers store the result, so what cronsim already reads must stay as it was typed."""
    fields = _NICKNAMES.get(text.strip().lower(), text).split()
    if len(fields) != len(_CYCLES) or len(" ".join(fields)) > _LONGEST:
        raise ValueError(
            'is not a cron expression; give five fields (minute hour day month weekday), such as "0 9 * * mon"'
        )
    expression = " ".join(
        ",".join(_unwrapped(term, *cycle) for term in field.split(","))
        for field, cycle in zip(fields, _CYCLES, strict=True)
    )
    try:
        next(CronSim(expression, datetime(2024, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        raise ValueError(
            f"has a {str(error).lower()} field. In order, they are the minute (0-59), the hour (0-23), "
            "a day that the month has (1-31, or L), the month (1-12, or jan-dec) and the weekday (0-7, or mon-sun)"
        ) from None
    except StopIteration:
        raise ValueError("never fires") from None
    return expression


def _unwrapped(term: str, cycle: range, names: dict[str, int]) -> str:
    """A range that runs past its field's end, such as sat-sun or 22-2, as a list."""
    if not (match := _RANGE.fullmatch(term.lower())):
        return term
    values = names | {spelling: value for value in cycle for spelling in (str(value), f"{value:02}")}
    first, last = values.get(match[1]), values.get(match[2])
    if first is None or last is None or first <= last:
        return term
    run = [*range(first, cycle.stop), *range(cycle.start, last + 1)]
    return ",".join(map(str, run[:: int(match[3] or 1)]))


def cron_times(cron: str, zone: str, after: int) -> Iterator[int]:
    for moment in CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(zone))):
        # Started inside a repeated hour, cronsim can name a time in its first pass.
        if moment.timestamp() > after:
            after = int(moment.timestamp())
            yield after


@lru_cache(maxsize=256)
def gap_range(cron: str) -> tuple[int, int]:
    """The shortest and longest time between two firings, leaving aside changes of the clocks."""
    minute, hour, dates = cron.split(maxsplit=2)
    times = _firings(f"{minute} {hour} * * *", DAY)
    days = _firings(f"0 0 {dates}", 1462 * DAY)
    overnight = [later - day - (times[-1] - times[0]) for day, later in pairwise(days)] or [1461 * DAY]
    gaps = overnight + [later - time for time, later in pairwise(times)]
    return min(gaps), max(gaps)


def _firings(cron: str, span: int) -> list[int]:
    return list(takewhile(lambda time: time < _LEAP_YEAR + span, cron_times(cron, "UTC", _LEAP_YEAR - 1)))
