"""When the owner expects slots, counted from the calendar and not by pyca's schedule."""

import math
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo

from pyca.model import DAY, HOUR

_UNITS = {"s": 1, "m": 60, "h": HOUR, "d": DAY}


def seconds(text):
    return int(text[:-1]) * _UNITS[text[-1]]


@dataclass(frozen=True)
class Timetable:
    """The simulator's crons fire once a day, on some days of the week or of the month."""

    every: int | None
    cron: str | None
    zone: str | None

    @classmethod
    def of(cls, table, zone):
        return (
            cls(seconds(table["every"]), None, None) if table.get("every") else cls(None, table["cron"], zone)
        )

    @property
    def period(self):
        if self.every:
            return self.every
        _, _, dates, _, weekdays = self.cron.split()
        span, days = (30 * DAY, dates) if dates != "*" else (7 * DAY, weekdays)
        return DAY if days == "*" else span / len(days.split(","))

    def after(self, moment):
        """For `every`, the moment is taken to be a slot."""
        return moment + self.every if self.every else _firing_after(self.cron, self.zone, int(moment))

    def slots(self, after, through):
        found = []
        while (after := self.after(after)) <= through:
            found.append(after)
        return found

    def paid_between(self, after, through, spread):
        """How many paydays' worth of parts follow one part, up to another."""
        if self.every:
            return Decimal(int(through - after) // spread * spread) / self.every
        return (
            len(self.slots(after, through))
            + self._paid_of_payday(through, spread)
            - self._paid_of_payday(after, spread)
        )

    def _paid_of_payday(self, moment, spread):
        payday = self.slots(moment - 1.1 * self.period - 2 * DAY, moment)[-1]
        parts = math.ceil((self.after(payday) - payday - HOUR) / spread)  # the hour is for the clocks' change
        return Decimal(min(int(moment - payday) // spread + 1, parts)) / parts

    def has(self, slot):
        return bool(self.every) or self.after(slot - 1) == slot

    def nearest(self, moment):
        """Two, when they are about as near as each other."""
        if self.every:
            return [moment]
        around = self.slots(moment - 1.1 * self.period - DAY, moment + 1.1 * self.period + DAY)
        least = min(abs(slot - moment) for slot in around)
        return [slot for slot in around if abs(slot - moment) <= least + 2 * HOUR]


@lru_cache(maxsize=4096)
def _firing_after(cron, zone, moment):
    minute, hour, dates, _, weekdays = cron.split()
    zone = ZoneInfo(zone)
    date = datetime.fromtimestamp(moment, zone).date()
    while True:
        if _is_in(date.day, dates) and _is_in(date.isoweekday() % 7, weekdays):
            firing = int(datetime.combine(date, time(int(hour), int(minute)), zone).timestamp())
            if datetime.fromtimestamp(firing, zone).hour != int(hour):
                firing -= 60 * int(minute)  # the clocks skip this hour, and cron fires as they do
            if firing > moment:
                return firing
        date += timedelta(days=1)


def _is_in(number, field):
    return field == "*" or str(number) in field.split(",")


def are_moves(versions):
    """Whether the frequency never changed."""
    return len({terms.timetable.period for terms in versions}) == 1


def slot_counts(versions, after, through):
    """How many slots can rightly follow the slot `after`, up to the slot `through`, as these terms took turns.

    A move neither adds a slot nor drops one: the next goes to the nearest time of the new timetable. There can
    be several answers, since pyca may have been down for an edit, or for the slots before it.
    """
    changes = [versions[0], *(new for old, new in pairwise(versions) if new.timetable != old.timetable)]
    if len(changes) == 1:
        return {len(versions[0].timetable.slots(after, through))}
    if not are_moves(changes):
        # Each new frequency has a phase of its own, and may begin with a slot.
        most = max(len(terms.timetable.slots(after, through)) for terms in changes)
        return set(range(most + len(changes)))

    states = set()  # a timetable, how many slots have passed, and when the next is
    for terms in changes:
        for timetable, passed, upcoming in list(states):
            while True:
                states |= {(terms.timetable, passed, slot) for slot in terms.timetable.nearest(upcoming)}
                if upcoming > min(terms.since, through):
                    break
                passed, upcoming = passed + 1, timetable.after(upcoming)
        if terms.timetable.has(after):
            states.add((terms.timetable, 0, terms.timetable.after(after)))

    counts = set()
    for timetable, passed, upcoming in states:
        if timetable.every:
            periods = (through - upcoming) / timetable.every
            counts |= {passed + 1 + round(periods + tie) for tie in (-0.05, 0.05) if periods + tie > -0.5}
        elif timetable.has(through) and upcoming <= through:
            counts.add(passed + 1 + len(timetable.slots(upcoming, through)))
    return counts or {0}
