"""When a rule's slots fall. A slot is named by its time in whole seconds, before jitter."""

import hashlib
import json
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim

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
    spread: int | None = None
    moved_to: int | None = None  # the next slot, where an edit has put it

    @classmethod
    def of(cls, rule: Rule, config: Config) -> Self:
        start, end = (config.moment(when) if when else None for when in (rule.start, rule.end))
        return cls(
            rule.table_name, rule.every, rule.cron, config.timezone, rule.jitter, start, end, rule.spread
        )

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
        slot: int | None
        if self.moved_to is not None and self.moved_to > (last or 0):
            slot = self.moved_to
        elif self.every:
            slot = earliest if last is None else max(last + self.every, earliest)
        else:
            slot = _cron_after(str(self.cron), self.zone, max(last or 0, earliest - 1))
        return None if slot is None or (self.end is not None and slot >= self.end) else slot

    def slot_after(self, count: int, last: int | None, begins: int) -> int | None:
        """The slot that follows the next `count`."""
        first = self.next_slot(last, begins)
        if first is None or self.every:
            return first and first + count * (self.every or 0)
        return next(islice(cron_times(str(self.cron), self.zone, first), count - 1, None), None)

    def slots_left(self, last: int | None, begins: int) -> int:
        """Before `end`, which it must have."""
        first, end = self.next_slot(last, begins), self.end or 0
        if first is None:
            return 0
        if self.every:
            return (end - 1 - first) // self.every + 1
        slots = _cron_slots(str(self.cron), self.zone, self.start or begins, end)
        return 1 + len(slots) - bisect_left(slots, first + 1)

    def latest(self, moment: int, anchor: int) -> int:
        """The last slot at or before a moment. `anchor` is any slot of an `every` schedule."""
        if self.every:
            return moment - (moment - anchor) % self.every
        backwards = CronSim(
            str(self.cron), datetime.fromtimestamp(moment + 1, ZoneInfo(self.zone)), reverse=True
        )
        return next((int(each.timestamp()) for each in backwards if each.timestamp() <= moment), moment)

    def nearest(self, moment: int, after: int | None) -> int | None:
        """Of the slots later than `after`. An `every` schedule has no times of its own, and takes the moment."""
        earliest = max((after or 0) + 1, self.start or 0)
        if self.every:
            return moment + max(-((moment - earliest) // self.every), 0) * self.every
        before = self.latest(moment, moment)
        following = _cron_after(str(self.cron), self.zone, max(moment, earliest - 1))
        is_nearer = following is None or moment - before < following - moment
        return before if before >= earliest and is_nearer else following

    def release(self, slot: int, begins: int) -> float:
        """When the slot may be granted. The delay is a hash, so a restart cannot draw it again."""
        if slot == begins or self.jitter == 0:
            return slot
        gap = self.every or (_cron_after(str(self.cron), self.zone, slot) or slot + DAY) - slot
        gap = min(gap, self.spread or gap)
        most = min(gap / 10, _LONGEST_DEFAULT_JITTER) if self.jitter is None else min(self.jitter, gap)
        if self.end is not None and slot < self.end:
            most = min(most, (self.end - slot) / 2)  # it needs time to trade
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


@lru_cache(maxsize=16)
def _cron_slots(cron: str, zone: str, start: int, end: int) -> tuple[int, ...]:
    return tuple(takewhile(lambda time: time < end, cron_times(cron, zone, start - 1)))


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
