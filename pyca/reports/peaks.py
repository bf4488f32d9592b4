"""The most that a group of rules can trade within a window of time, which is what a limit has to allow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from typing import NamedTuple, Self

from pyca.config.rules import Rule
from pyca.config.settings import Config
from pyca.model import DAY, ONE, ZERO
from pyca.rules.book import Book
from pyca.rules.budget import left_of_total
from pyca.rules.schedule import Schedule

_HORIZON = 400 * DAY  # it holds a February, and both changes of the clocks


class Peak(NamedTuple):
    cash: Decimal
    at: int | None  # the slot that first brings it about; None when that can happen at any time


@dataclass(frozen=True, slots=True)
class Flow:
    """A rule's coming slots."""

    rule: Rule
    price: Decimal  # of one unit of its `amount`, in the quote currency
    left: Decimal  # of its `total`
    slots: Sequence[int]
    steady_gap: float | None  # set when there are more slots than were listed
    lateness: float  # how long after its slot an order may fill, with nothing wrong

    @classmethod
    def of(
        cls, rule: Rule, config: Config, now: float, book: Book | None, price: Decimal, most_slots: int
    ) -> Self:
        schedule = Schedule.of(rule, config)
        begins = (book and book.calendar.begins_at) or int(now)
        last = schedule.due(book.calendar.last_slot, begins, now).newest if book else None
        left = left_of_total(book, rule) if book else rule.total or Decimal("Infinity")
        until = max(now, schedule.start or now) + _HORIZON
        slots: list[int] = []
        while len(slots) < most_slots and len(slots) * rule.amount.value < left:
            last = schedule.next_slot(last, begins)
            if last is None or (slots and last > until):
                break
            slots.append(last)
        has_ladder = rule.discount or any(clause.discount for clause in rule.when)
        resting = rule.reprice_after * (rule.steps if has_ladder else 1)
        orders = math.ceil(rule.amount.value / (rule.max_order or rule.amount.value))
        jitter = max((schedule.release(slot, begins) - slot for slot in slots), default=0)
        # Later than that, it is one order with the next slot's.
        filling = min(resting + (orders - 1) * rule.order_gap, schedule.typical_gap)
        steady_gap = schedule.typical_gap if len(slots) == most_slots else None
        return cls(rule, price, left, slots, steady_gap, jitter + filling)

    def cash(self, slots: int, window: int) -> Decimal:
        """The most that this many slots can trade within the window."""
        rule = self.rule
        paces = [ONE, *(clause.pace for clause in rule.when)]
        drawn = slots * rule.amount.value * (max(paces) - 1)
        if min(paces) == 1 and not rule.reserve_per_slot:  # nothing refills the reserve
            drawn = min(drawn, rule.reserve)
        most = min(slots * rule.amount.value + drawn, self.left)
        if rule.max_order and rule.order_gap:
            most = min(most, rule.max_order * (window // rule.order_gap + 1))
        return most * self.price

    def changes(self, window: int) -> list[tuple[float, int]]:
        """When each slot starts (+1) and stops (-1) counting towards the window."""
        counted_for = window + self.lateness
        return sorted(each for slot in self.slots for each in ((slot, 1), (slot + counted_for, -1)))


def peak(flows: Sequence[Flow], window: int) -> Peak:
    steady = ZERO
    steps: list[tuple[float, Decimal]] = []
    for flow in flows:
        changes = flow.changes(window)
        counts = list(accumulate((change for _, change in changes), initial=0))
        if flow.steady_gap:
            steady += flow.cash(max(*counts, math.ceil((window + flow.lateness) / flow.steady_gap)), window)
            continue
        cash = [flow.cash(count, window) for count in counts]
        steps += ((time, cash[at + 1] - cash[at]) for at, (time, _) in enumerate(changes))
    highest, level = Peak(steady, None), steady
    for time, step in sorted(steps):
        level += step
        if level > highest.cash:
            highest = Peak(level, int(time))
    return highest
