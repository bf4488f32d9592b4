"""When a rule's slots fall. A slot is named by its time in whole seconds, before jitter."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from pyca.config.cron import cron_times
from pyca.config.rules import Rule
from pyca.config.settings import Config
from pyca.model import DAY, MINUTE

_LONGEST_DEFAULT_JITTER = 10 * MINUTE
_MOST_SLOTS_WALKED = 200
_LEAP_YEAR = 1_704_067_200  # the start of 2024
_LEAP_CYCLE = 1461 * DAY


class Due(NamedTuple):
    slots: int
    newest: int | None  # with no slots due, the last slot as it was


@dataclass(frozen=True, slots=True)
class Schedule:
    """Its methods take `last`, the newest slot already closed, and `begins`, when the rule first ran."""

    name: str
    every: int | None
    cron: str | None
    zone: str
    jitter: int | None = None
    start: int | None = None
    end: int | None = None

    @classmethod
    def of(cls, rule: Rule, config: Config) -> Self:
        start, end = (config.moment(when) if when else None for when in (rule.start, rule.end))
        return cls(rule.name, rule.every, rule.cron, config.timezone, rule.jitter, start, end)

    @property
    def stored(self) -> str:
        return json.dumps([self.every, self.cron, self.zone if self.cron else "UTC", self.start, self.end])

    def as_stored(self, stored: str) -> Self:
        every, cron, zone, start, end = json.loads(stored)
        return replace(self, every=every, cron=cron, zone=zone, start=start, end=end)

    @property
    def typical_gap(self) -> float:
        return self.every or _mean_cron_gap(str(self.cron))

    def slots_before(self, slot: int, seconds: int) -> int:
        """How many slots fall within this long before one, by the local clock."""
        typically = int(seconds / self.typical_gap)
        if self.every or typically > _MOST_SLOTS_WALKED:
            return typically
        since = datetime.fromtimestamp(slot, ZoneInfo(self.zone)) - timedelta(seconds=seconds)
        earlier = cron_times(str(self.cron), self.zone, int(since.timestamp()) - 1)
        return sum(1 for _ in takewhile(lambda time: time < slot, earlier))

    def next_slot(self, last: int | None, begins: int) -> int | None:
        earliest = max(begins, self.start or begins)
        if self.every:
            slot: int | None = earliest if last is None else max(last + self.every, earliest)
        else:
            slot = _cron_after(str(self.cron), self.zone, max(last or 0, earliest - 1))
        return None if slot is None or (self.end is not None and slot >= self.end) else slot

    def release(self, slot: int, begins: int) -> float:
        """When the slot may be granted. The delay is a hash, so a restart cannot draw it again."""
        if slot == begins or self.jitter == 0:
            return slot
        gap = self.every or (_cron_after(str(self.cron), self.zone, slot) or slot + DAY) - slot
        most = min(gap / 10, _LONGEST_DEFAULT_JITTER) if self.jitter is None else min(self.jitter, gap)
        digest = hashlib.sha256(f"{self.name}@{slot}".encode()).digest()
        return slot + most * int.from_bytes(digest[:4]) / 2**32

    def next_release(self, last: int | None, begins: int) -> float | None:
        slot = self.next_slot(last, begins)
        return None if slot is None else self.release(slot, begins)

    def releases(self, last: int | None, begins: int) -> Iterator[float]:
        while (last := self.next_slot(last, begins)) is not None:
            yield self.release(last, begins)

    def due(self, last: int | None, begins: int, now: float) -> Due:
        """The slots after `last` that have been released by `now`."""
        first = self.next_slot(last, begins)
        if first is None or first > now:
            return Due(0, last)
        through = int(now if self.end is None else min(now, self.end - 1))
        if self.every:
            count = (through - first) // self.every + 1
            newest = first + (count - 1) * self.every
            previous = newest - self.every if count > 1 else last
        else:
            count, previous, newest = 1, last, first
            for slot in cron_times(str(self.cron), self.zone, first):
                if slot > through:
                    break
                count, previous, newest = count + 1, newest, slot
        # Jitter is shorter than the gap, so only the newest slot can still be held back.
        return Due(count, newest) if self.release(newest, begins) <= now else Due(count - 1, previous)


@lru_cache(maxsize=1024)
def _cron_after(cron: str, zone: str, after: int) -> int | None:
    return next(cron_times(cron, zone, after), None)


def _mean_cron_gap(cron: str) -> float:
    """From firing days times firings a day, since walking every minute of four years would be slow."""
    minute, hour, days = cron.split(maxsplit=2)
    return _LEAP_CYCLE / max(
        _firings(f"0 0 {days}", _LEAP_CYCLE) * _firings(f"{minute} {hour} * * *", DAY), 1
    )


@lru_cache(maxsize=512)
def _firings(cron: str, span: int) -> int:
    return sum(
        1 for _ in takewhile(lambda time: time < _LEAP_YEAR + span, cron_times(cron, "UTC", _LEAP_YEAR - 1))
    )
