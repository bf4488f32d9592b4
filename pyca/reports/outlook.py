"""What a table of the config has ahead of it: when its slots fall, and how much each is. A basket is one table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from pyca.config.cron import gap_range
from pyca.config.rules import Rule
from pyca.config.settings import Config
from pyca.model import DAY, ZERO, exact_arithmetic
from pyca.rules.baskets import given_out, pacesetter, used_of_total
from pyca.rules.book import Book
from pyca.rules.paydays import parts_in
from pyca.rules.retiming import retimed, schedule_of
from pyca.rules.schedule import Schedule

MONTH = 365.25 * DAY / 12


def part_counts(rule: Rule) -> tuple[int, int]:
    """The fewest and the most parts that a slot is paid in."""
    if not rule.spread:
        return 1, 1
    shortest, longest = (rule.every, rule.every) if rule.every else gap_range(str(rule.cron))
    return parts_in(shortest, rule.spread), parts_in(longest, rule.spread)


def largest_part(rule: Rule) -> Decimal:
    """About the most that one rule is given at a time, by its weight and its `spread`."""
    return rule.amount.value * rule.weight / part_counts(rule)[0]


def timetable(book: Book, schedule: Schedule, now: float) -> tuple[Schedule, int | None, int]:
    """As the engine will have them once it takes any edit: the schedule, its last payday, and when it began."""
    book = retimed(book, schedule, now).book
    return schedule_of(book, schedule), book.last_payday, book.calendar.begins_at or int(now)


@dataclass(frozen=True, slots=True)
class Outlook:
    rules: Sequence[Rule]
    books: Sequence[Book]  # of those that have one
    paydays: Schedule
    begins: int
    last: int | None  # the newest slot that has passed
    amount: Decimal  # of each coming slot, for the whole table
    slots_left: int | None  # counted only for a `total` with an `end`

    @classmethod
    def of(cls, rules: Sequence[Rule], config: Config, now: float, known: Mapping[str, Book | None]) -> Self:
        """From the table's books if it has any, and otherwise as if it first ran now."""
        rule = rules[0]
        books = [book for each in rules if (book := known.get(each.name))]
        paydays, begins, closed, unpaid = Schedule.of(rule, config), int(now), None, ZERO
        if books:
            lead = pacesetter(books)
            paydays, closed, begins = timetable(lead, paydays, now)
            unpaid = lead.payout.unpaid
        amount, slots_left = rule.amount.value, None
        if rule.total and paydays.end:
            slots_left = paydays.due(closed, begins, math.inf).slots
        if rule.total and rule.by_end and slots_left:
            to_grant = rule.total - unpaid - given_out(books)
            amount = max(to_grant, ZERO) / slots_left
        last = paydays.due(closed, begins, now).newest if books else None
        return cls(rules, books, paydays, begins, last, amount, slots_left)

    @property
    def rule(self) -> Rule:
        """For the keys that all its rules share."""
        return self.rules[0]

    @property
    def name(self) -> str:
        return self.rule.table_name

    @property
    def left_of_total(self) -> Decimal:
        if self.rule.total is None:
            return Decimal("Infinity")
        return max(self.rule.total - used_of_total(self.books), ZERO)

    @property
    def a_month(self) -> Decimal:
        slots = Decimal(MONTH / self.paydays.typical_gap)
        with exact_arithmetic():
            return round(slots * (self.amount + self.rule.reserve_per_slot), 8)

    def slots(self) -> Iterator[int]:
        last = self.last
        while (last := self.paydays.next_slot(last, self.begins)) is not None:
            yield last

    def parts(self) -> Iterator[tuple[int, Decimal]]:
        """When money is granted, and how much."""
        for slot in self.slots():
            following = self.paydays.next_slot(slot, self.begins) or self.paydays.end or slot
            count = parts_in(following - slot, self.rule.spread) if self.rule.spread else 1
            yield from ((slot + part * (self.rule.spread or 0), self.amount / count) for part in range(count))
