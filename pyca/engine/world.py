"""What the parts of the engine share: the world that was passed in."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from random import Random

from pyca.clock import Clock
from pyca.config.rules import Rule
from pyca.config.settings import Config
from pyca.exchange import MAX_CLOCK_SKEW, Exchange
from pyca.exchange.venue import Venue
from pyca.ledger.working import WorkingLedger
from pyca.model import MINUTE, ONE, ZERO, Signals
from pyca.rules import budget
from pyca.rules.baskets import pooled, used_of_total
from pyca.rules.book import Book
from pyca.rules.plans import Plan
from pyca.rules.tilt import Tilt, tilt

LONGEST_BACKOFF = 5 * MINUTE


@dataclass(slots=True)
class World:
    config: Config
    ledger: WorkingLedger
    venue: Venue
    exchange: Exchange
    clock: Clock
    random: Random
    signals: Callable[[str], Signals]
    is_one_pass: bool = False  # it is stopped once it has recovered, as by `run --once`
    plans: dict[int, Plan] = field(default_factory=dict)  # by the id of the rule's book
    tables: list[list[int]] = field(default_factory=list)  # those ids, a basket's together
    tags: dict[str, int] = field(default_factory=dict)  # those ids, by the tag of each name ever used
    clock_offset: float | None = None  # of the time of day from the monotonic clock, when last found right
    is_recovering: bool = True  # until the exchange has answered settle_time after the start
    recovered_at: float = -math.inf  # by the exchange's clock

    def adopt(self, plans: dict[int, Plan]) -> None:
        tables: dict[str, list[int]] = {}
        for rule_id, plan in plans.items():
            tables.setdefault(plan.rule.table_name, []).append(rule_id)
        self.plans, self.tables = plans, list(tables.values())
        self.tags = {self.venue.client_ids.tag(name): rule_id for name, rule_id in self.ledger.names.items()}

    def request_at(self, slot: int) -> Book | None:
        books = reversed(self.ledger.books.values())
        return next((book for book in books if book.is_request and book.calendar.last_slot == slot), None)

    def family(self, book: Book) -> list[Book]:
        """As stored: the book, then the others of its basket, those that have left it included."""
        books = self.ledger.books
        if not book.basket:
            return [books[book.id]]
        return [
            books[book.id],
            *(each for each in books.values() if each.basket == book.basket and each.id != book.id),
        ]

    def holding_reserve(self, book: Book) -> Book:
        """Move its basket's whole reserve into this book."""
        family = self.family(book)
        for before, after in zip(family, pooled(family), strict=True):
            if after.sums != before.sums:
                self.ledger.save_book(after)
        return self.ledger.books[book.id]

    def _used_elsewhere(self, book: Book) -> Decimal:
        return used_of_total(self.family(book)) - book.sums.used if book.basket else ZERO

    def left_of_total(self, book: Book) -> Decimal:
        return budget.left_of_total(book, self.plans[book.id].rule, self._used_elsewhere(book))

    def has_reached_total(self, book: Book) -> bool:
        return budget.has_reached_total(book, self.plans[book.id].rule, self._used_elsewhere(book))

    def spendable(self, book: Book) -> Decimal:
        """What its next order may cost."""
        held_elsewhere = sum(map(self.held, self.family(book)[1:]), ZERO) if book.basket else ZERO
        return min(book.sums.budget, self.left_of_total(book) - held_elsewhere)

    def recovers(self, book: Book) -> bool:
        """Whether an order that the ledger does not know is to be expected."""
        return self.is_recovering or not book.recovery.history_read

    def checked_now(self) -> float:
        """The time, with the clock found right on both sides of reading it."""
        self.exchange.clock_skew()
        now, monotonic = self.clock.now(), self.clock.monotonic()
        self.exchange.clock_skew()
        self.clock_offset = now - monotonic
        return now

    def now(self) -> float:
        """The time, with no request. A jump of the clock since its last check must not date or age anything."""
        now = self.clock.now()
        expected = now if self.clock_offset is None else self.clock.monotonic() + self.clock_offset
        return now if abs(now - expected) <= MAX_CLOCK_SKEW else expected

    def exchange_now(self) -> float:
        return self.checked_now() - self.exchange.clock_skew()

    def held(self, book: Book) -> Decimal:
        """Of several working orders, the largest: after a restore, an unknown one may be a ghost of another."""
        return max(map(book.held_by, self.ledger.orders_of(book)), default=ZERO)

    def tilt(self, rule: Rule) -> Tilt:
        if not rule.when and isinstance(rule.discount, Decimal):
            return Tilt(ONE, rule.discount)
        return tilt(rule, self.signals(rule.symbol), self.now(), self.config.analytics.stale_after)


@dataclass(slots=True)
class Backoff:
    """Doubles from one tick, on the monotonic clock."""

    until: float = -math.inf
    delay: float = 0.0

    def extend(self, world: World, longest: float = LONGEST_BACKOFF) -> None:
        self.delay = min(max(2 * self.delay, float(world.config.seconds_per_tick)), longest)
        self.until = world.clock.monotonic() + self.delay
