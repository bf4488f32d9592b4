"""Telling the owner of slots that have not traded, and of money forgone, whatever the cause."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from pyca.engine.owner import Owner
from pyca.engine.words import reminders
from pyca.engine.words.reminders import Backlog
from pyca.engine.world import World
from pyca.events import Trouble
from pyca.ledger.rows import FORGONE_WHOLE
from pyca.model import DAY, ZERO
from pyca.rules.book import Book
from pyca.rules.budget import is_crumb
from pyca.rules.shares import is_dust
from pyca.rules.waits import HANDLING, End, Wait

REPEAT_AFTER = 30 * DAY
_NEARLY_WHOLE = Decimal("0.99")  # rounding an order down can leave a slot a little short


class _Untraded(NamedTuple):
    slot: float
    known_since: float


class Reminders:
    def __init__(self, world: World, owner: Owner) -> None:
        self._world = world
        self._owner = owner
        self._ledger = world.ledger
        self._started = world.clock.monotonic()
        self._unspent: dict[int, tuple[tuple[Decimal, Decimal], _Untraded | None]] = {}

    def watch(self, with_new_commands: Collection[int] = ()) -> None:
        """A rule that has yet to take in a pause or a resume would be told of with the wrong cause."""
        for table in self._world.tables:
            if not any(rule_id in with_new_commands for rule_id in table):
                self._watch_idleness(table)
                self._watch_forgone(table)

    def _watch_idleness(self, table: Sequence[int]) -> None:
        now, idle_after = self._world.now(), self._world.config.alerts.idle_after
        backlogs = []
        for book in map(self._ledger.books.__getitem__, table):
            is_idle = self._owner.incident(Trouble.IDLE, book.id) is not None
            # It takes more to end than to begin, or a rule that trickles would alert at every slot.
            if backlog := self._backlog(book, now, idle_after / 2 if is_idle else idle_after):
                backlogs.append(backlog)
            elif is_idle:
                self._owner.end(Trouble.IDLE, book.id, book)
        is_due = any(
            not self._owner.incident(Trouble.IDLE, backlog.book.id)
            or now >= (backlog.book.idleness.idle_told_at or 0) + REPEAT_AFTER
            for backlog in backlogs
        )
        if not is_due:
            for backlog in backlogs:
                self._owner.keep_open(reminders.Idle([backlog]), backlog.book.id, backlog.book)
            return
        with self._ledger.transaction():
            for backlog in backlogs:
                book = backlog.book
                self._owner.keep_open(reminders.Idle([backlog]), book.id, book)
                self._ledger.save_book(book.having(replace(book.idleness.told(now), idle_told_at=now)))
            self._owner.remind(reminders.Idle(backlogs), backlogs[0].book)

    def _backlog(self, book: Book, now: float, age: float) -> Backlog | None:
        if HANDLING[book.doing.reason_kind].ends_by is End.AS_CONFIGURED:
            return None
        # Slots that come in one go after a long stop are old at once, and get a while to trade.
        grace = min(self._world.config.alerts.overdue_after, age)
        old = [
            slot
            for slot, known_since in self._untraded(book)
            if now - slot >= age and now - known_since >= grace
        ]
        if not old:
            return None
        plan, next_slot = self._world.plans[book.id], book.calendar.next_slot
        ungranted = 1 + int((now - next_slot) / plan.gap) if next_slot and next_slot < now else 0
        amount = max(book.idleness.idle_sum, book.sums.budget) + ungranted * plan.share
        if book.doing.reason_kind is Wait.IDLE and is_dust(amount, plan.share):
            return None  # as after a typo is mended
        return Backlog(book, min(old), amount)

    def _untraded(self, book: Book) -> Iterator[_Untraded]:
        idleness = book.idleness
        if idleness.idle_since is not None:
            yield _Untraded(idleness.idle_since, idleness.idle_noticed_at or 0)
        if book.calendar.next_slot is not None:  # trouble can keep a slot from being granted at all
            running_for = self._world.clock.monotonic() - self._started
            yield _Untraded(book.calendar.next_slot, self._world.now() - running_for)
        if book.sums.budget > book.minimum:
            key = book.sums.granted, book.sums.budget
            if book.id not in self._unspent or self._unspent[book.id][0] != key:
                self._unspent[book.id] = key, self._oldest_unspent(book)
            if oldest := self._unspent[book.id][1]:
                yield oldest

    def _oldest_unspent(self, book: Book) -> _Untraded | None:
        """Budget is spent first in, first out, so a rule that trades too slowly has old slots too."""
        left, gap = book.sums.budget - min(book.sums.drawn, book.sums.budget), self._world.plans[book.id].gap
        oldest = None
        for grant in self._ledger.newest_grants(book.id):
            if grant.kind in FORGONE_WHOLE or not grant.amount:
                continue
            if is_crumb(grant.amount, book, self._world.plans[book.id]):
                break
            if whole := min(int(left / (grant.amount * _NEARLY_WHOLE)), grant.slots):
                oldest = _Untraded(grant.slot - (whole - 1) * gap, grant.time)
            if whole < grant.slots:
                break
            left = max(left - whole * grant.amount, ZERO)
        return oldest

    def _watch_forgone(self, table: Sequence[int]) -> None:
        """At once the first time, and then summed, so that it is no noise."""
        books = [book for book in map(self._ledger.books.__getitem__, table) if book.idleness.untold]
        if not books:
            return
        now = self._world.now()
        is_due = any(
            2 * book.idleness.untold >= self._world.plans[book.id].share
            and now >= (book.idleness.forgone_told_at or 0) + REPEAT_AFTER
            for book in books
        )
        if is_due:
            with self._ledger.transaction():
                self._owner.tell_of_table(books[0], reminders.Forgone(books))
                for book in books:
                    self._ledger.save_book(book.having(book.idleness.told(now)))
