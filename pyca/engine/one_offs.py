"""Seeing each request for one trade from its file to its end."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pyca.engine.owner import Owner
from pyca.engine.words import requests as words
from pyca.engine.world import World
from pyca.events import Trouble
from pyca.ledger.commands import Command, withdraws
from pyca.ledger.requests import DamagedRequest, Requests
from pyca.ledger.rows import Grant
from pyca.model import ONE, ZERO
from pyca.rules import budget
from pyca.rules.book import Book, Outcome, Standing
from pyca.rules.requests import Request, book_for, plan_for
from pyca.rules.waits import Wait

_NOTHING_LEFT = (Wait.IDLE, Wait.REPAYING, Wait.FINISHED)


class OneOffs:
    def __init__(self, world: World, owner: Owner, requests: Requests) -> None:
        self._world = world
        self._owner = owner
        self._ledger = world.ledger
        self._requests = requests
        self._told_of: set[int] = set()

    def follow(self, commands: Sequence[Command]) -> None:
        """Take in new requests, and call off those that must not trade. The clock has just been checked."""
        filed = self._requests.read()
        for request in filed:
            book = self._world.request_at(request.slot)
            if book and book.calendar.standing is Standing.REMOVED:
                self._requests.remove(request.slot)
            elif book is None:
                self._take_in(request)
        slots = {request.slot for request in filed}
        for book in self._open():
            if not book.asked.outcome and (outcome := self._called_off(book, commands, slots)):
                self._ledger.save_book(book.having(replace(book.asked, outcome=outcome)))
            elif not book.asked.outcome and book.id not in self._world.plans:
                self._world.plans[book.id] = plan_for(book, self._world.config)

    def close_those_that_are_over(self) -> None:
        for book in self._open():
            outcome = book.asked.outcome or self._ended(book)
            if not outcome or book.id in self._ledger.working:
                continue
            closed = book.having(
                budget.capped(book.sums, ZERO),
                replace(book.asked, outcome=outcome),
                replace(book.calendar, standing=Standing.REMOVED),
                replace(book.control, halted=False),
                replace(book.recovery, orders_learned=0),
            )
            with self._ledger.transaction():
                self._ledger.save_book(closed)
                self._owner.tell(closed, words.Done() if outcome is Outcome.DONE else words.Lapsed())
                self._owner.end(Trouble.HALTED, book.id, book, lapsed_as=Wait.ENDED)
                self._owner.explain(closed, words.over(closed))
            self._world.plans.pop(book.id, None)
            self._requests.remove(book.calendar.last_slot or 0)

    def _open(self) -> list[Book]:
        books = self._ledger.books.values()
        return [book for book in books if book.is_request and book.calendar.standing is Standing.ENABLED]

    def _take_in(self, request: Request | DamagedRequest) -> None:
        ledger = self._ledger
        if isinstance(request, DamagedRequest) or request.label in ledger.names:
            if request.slot not in self._told_of:
                self._owner.announce(words.Unusable(request))
                self._told_of.add(request.slot)
            return
        book = book_for(request, max(ledger.books, default=0) + 1, self._world.config.pair(request.symbol))
        with ledger.transaction():
            ledger.save_book(book)
            ledger.add_grant(
                Grant(book.id, request.slot, self._world.now(), 1, request.amount, ONE, ZERO, ZERO, "")
            )
            self._owner.tell(book, words.TakenIn())

    def _called_off(self, book: Book, commands: Sequence[Command], filed: Collection[int]) -> Outcome:
        # Without its file, it ended after this ledger was backed up.
        if book.calendar.last_slot not in filed:
            return Outcome.RESTORED
        if withdraws(commands, book):
            return Outcome.WITHDRAWN
        return Outcome.EXPIRED if self._world.now() >= book.asked.expires_at else Outcome.OPEN

    def _ended(self, book: Book) -> Outcome:
        if book.control.halted:
            return Outcome.HALTED
        kind = book.doing.reason_kind
        is_spent = kind in _NOTHING_LEFT or (kind is Wait.SAVING_UP and book.sums.used > 0)
        return Outcome.DONE if is_spent else Outcome.OPEN
