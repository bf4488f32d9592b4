"""What the parts of the engine share: the world that was passed in, and how they speak to the owner."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from random import Random
from typing import NamedTuple

from pyca import text
from pyca.clock import Clock
from pyca.config.rules import Rule
from pyca.config.settings import Config
from pyca.exchange import Exchange
from pyca.ledger.rows import Incident
from pyca.ledger.writer import Ledger
from pyca.model import HOUR, MINUTE, ZERO, Event, Signals
from pyca.rules.book import Book
from pyca.rules.schedule import Schedule
from pyca.rules.tilt import Tilt, tilt

LONGEST_BACKOFF = 5 * MINUTE
# These can come and go with every tick at the edge of their cause, so each alerts once an hour at most.
_FLICKERING = ("clock", "key", "funds", "max_move", "analytics")


class Plan(NamedTuple):
    """A rule of the config, with what is worked out from it once."""

    rule: Rule
    schedule: Schedule
    terms: str


class Reason(NamedTuple):
    """Why a rule is doing what it does. It is logged when its kind changes, unless it is routine."""

    kind: str
    message: str
    owes: bool | None = True  # whether this wait counts towards being overdue; None leaves that as it is
    routine: bool = False


@dataclass(slots=True)
class Backoff:
    """Doubles from one tick, on the monotonic clock."""

    until: float = -math.inf
    delay: float = 0.0

    def extend(self, world: "World", longest: float = LONGEST_BACKOFF) -> None:
        self.delay = min(max(2 * self.delay, float(world.config.seconds_per_tick)), longest)
        self.until = world.clock.monotonic() + self.delay


@dataclass(slots=True)
class World:
    config: Config
    ledger: Ledger
    exchange: Exchange
    clock: Clock
    random: Random
    signals: Callable[[str], Signals]
    plans: dict[int, Plan] = field(default_factory=dict)  # by the id of the rule's book
    last_checked_time: float = 0.0  # for dating things where no request may be made
    _quiet_until: dict[str, float] = field(default_factory=dict)

    def checked_now(self) -> float:
        """The time, with the clock found right on both sides of reading it."""
        self.exchange.clock_skew()
        now = self.clock.now()
        self.exchange.clock_skew()
        self.last_checked_time = now
        return now

    def exchange_now(self) -> float:
        return self.checked_now() - self.exchange.clock_skew()

    def held(self, book: Book) -> Decimal:
        """Of several working orders, the largest: after a restore, an unknown one may be a ghost of another."""
        return max(map(book.held_by, self.ledger.orders_of(book)), default=ZERO)

    def tilt(self, rule: Rule) -> Tilt:
        signals = self.signals(rule.symbol) if rule.when or isinstance(rule.discount, str) else Signals()
        return tilt(rule, signals, self.clock.now(), self.config.analytics.stale_after)

    def local_time(self, moment: float) -> str:
        return text.local_time(moment, self.config.zone)

    def tell(self, kind: str, message: str, book: Book | None = None, *, alert: bool = False) -> None:
        self.ledger.add_event(Event(self.clock.now(), kind, message, book.name if book else None, alert))

    def explain(self, book: Book, reason: Reason) -> None:
        book = self.ledger.books[book.id]
        owed_since = book.owed_since
        if reason.owes is not None:
            owed_since = (owed_since or self.clock.now()) if reason.owes else None
        if (book.reason_kind, book.reason, book.owed_since) == (reason.kind, reason.message, owed_since):
            return
        with self.ledger.transaction():
            self.ledger.save_book(
                replace(book, reason_kind=reason.kind, reason=reason.message, owed_since=owed_since)
            )
            if reason.kind != book.reason_kind and not reason.routine:
                self.tell("wait", reason.message, book)

    def begin_incident(self, kind: str, subject: object, message: str, book: Book | None = None) -> None:
        """Alert once, however often this is called, until the incident ends."""
        name = f"{kind}:{subject}"
        if name not in self.ledger.incidents and self.clock.monotonic() >= self._quiet_until.get(
            name, -math.inf
        ):
            with self.ledger.transaction():
                about = f"{book.name}: {message}" if book else message
                self.ledger.open_incident(Incident(name, self.clock.now(), about))
                self.tell(kind, message, book, alert=True)

    def end_incident(
        self, kind: str, subject: object, message: str, book: Book | None = None, *, alert: bool = False
    ) -> None:
        if self.has_incident(kind, subject):
            with self.ledger.transaction():
                self.ledger.close_incident(f"{kind}:{subject}")
                self.tell(f"{kind}_over", message, book, alert=alert)
            if kind in _FLICKERING:
                self._quiet_until[f"{kind}:{subject}"] = self.clock.monotonic() + HOUR

    def has_incident(self, kind: str, subject: object) -> bool:
        return f"{kind}:{subject}" in self.ledger.incidents
