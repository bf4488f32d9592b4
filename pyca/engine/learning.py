"""Entering orders that carry one of our rules' tags, and that this ledger did not write."""

from collections.abc import Collection
from dataclasses import replace

from pyca.engine.owner import Owner
from pyca.engine.words import alarms, notices
from pyca.engine.world import World
from pyca.exchange.venue import ClientId
from pyca.model import DAY, ZERO, OrderReport, Trade, UnreadableRow
from pyca.rules.book import Book, Outcome, Standing, request_label
from pyca.rules.budget import funding, reserve_taken_as_given, under_learned_slot
from pyca.rules.orders import Order, OrderState
from pyca.rules.requests import learned_book

_STRANGERS_NOTED = "strangers_noted"

Seen = OrderReport | Trade | UnreadableRow


class Learning:
    def __init__(self, world: World, owner: Owner) -> None:
        self._world = world
        self._owner = owner
        self._ledger = world.ledger

    def learn(self, seen: Seen) -> Order | None:
        """Enter the order, and close the slots that it covers. None if it is no rule's."""
        client_id = self._world.venue.client_ids.parse(seen.client_id)
        rule_id = self._world.tags.get(client_id.tag) if client_id else None
        if client_id and rule_id is None:
            return self._learn_request(seen, client_id)
        if client_id is None or rule_id is None:
            return None
        book = self._ledger.books[rule_id]
        if not self._could_be_of(book, seen):
            return None

        # A trade that recovery should have seen, had it been listed whole, is no sign of another copy.
        is_overlooked = isinstance(seen, Trade) and seen.time < self._world.recovered_at
        with self._ledger.transaction():
            if self._world.recovers(book) or is_overlooked:
                book = book.having(replace(book.recovery, orders_learned=book.recovery.orders_learned + 1))
            elif not book.control.halted:
                book = self._owner.halt(book, alarms.AnotherCopy())
            book = self._with_slot_closed(book, client_id)
            if plan := self._world.plans.get(rule_id):
                book = book.having(reserve_taken_as_given(book.sums, plan.rule))
            self._ledger.save_book(book)
            return self._ledger.save_order(self._order_of(book, seen))

    def _learn_request(self, seen: Seen, client_id: ClientId) -> Order | None:
        book = self._request_of(seen, client_id)
        if book is None:
            self._note_stranger(seen)
            return None
        with self._ledger.transaction():
            if not book.asked.outcome:
                book = book.having(replace(book.asked, outcome=Outcome.RESTORED))
            if not (self._world.is_recovering or book.control.halted) and isinstance(seen, OrderReport):
                book = self._owner.halt(book, alarms.AnotherCopy())
            # It is open again until this order is over.
            self._ledger.save_book(book.having(replace(book.calendar, standing=Standing.ENABLED)))
            return self._ledger.save_order(self._order_of(book, seen))

    def _request_of(self, seen: Seen, client_id: ClientId) -> Book | None:
        """Its market need not be in the config, as the order names it."""
        world, tag_of = self._world, self._world.venue.client_ids.tag
        books = list(self._ledger.books.values())
        for book in books:
            if (
                book.is_request
                and book.calendar.last_slot == client_id.slot
                and tag_of(book.label) == client_id.tag
            ):
                return book
        if isinstance(seen, UnreadableRow):
            return None
        for symbol in {seen.symbol, *(book.symbol for book in books)}:
            if symbol and tag_of(request_label(seen.side, symbol)) == client_id.tag:
                book_id, pair = max(self._ledger.books, default=0) + 1, world.config.pair(symbol)
                is_open = isinstance(seen, OrderReport)
                return learned_book(book_id, seen.side, symbol, pair, client_id.slot, is_open=is_open)
        return None

    def fund(self, book: Book, open_now: Collection[str | None]) -> None:
        """Give a learned order the budget that it holds.

        Only one that is listed as open once recovery has settled: any other may have been replaced long
        ago by an order that filled, and funding it would pay for that slot a second time.
        """
        learned = [
            order for order in self._ledger.orders_of(book) if order.learned and order.client_id in open_now
        ]
        if learned and not book.control.halted:
            book = self._world.holding_reserve(book)
            held, plan = sum(map(book.held_by, learned), ZERO), self._world.plans.get(book.id)
            if plan and book.calendar.last_slot != book.calendar.accrued_to:
                book = book.having(under_learned_slot(book, plan, held))
            self._ledger.save_book(book.having(funding(book.sums, held)))

    def _could_be_of(self, book: Book, seen: Seen) -> bool:
        if isinstance(seen, UnreadableRow):
            return True
        is_on_market = seen.symbol is None or self._world.venue.is_same_market(seen.symbol, book.symbol)
        return is_on_market and seen.side is book.side

    def _with_slot_closed(self, book: Book, client_id: ClientId) -> Book:
        calendar, slot = book.calendar, client_id.slot
        if calendar.accrued_to is None:
            # It was trading by then, so no older pause is meant for it.
            book = book.having(replace(book.control, joined_at=min(book.control.joined_at or slot, slot)))
        calendar = replace(calendar, begins_at=min(calendar.begins_at or slot, slot))
        is_closed = calendar.last_slot is not None and slot <= calendar.last_slot
        return book.having(calendar if is_closed else replace(calendar, last_slot=slot, next_slot=slot))

    def _order_of(self, book: Book, seen: Seen) -> Order:
        match seen:
            case OrderReport():
                price, quantity, time = seen.price, seen.quantity, seen.created_at
            case Trade():
                price, quantity, time = seen.price, ZERO, seen.time
            case UnreadableRow():
                price, quantity, time = ZERO, ZERO, self._world.now()
        order = Order(str(seen.client_id), book.id, price, quantity, ZERO, time, OrderState.ABSENT)
        return replace(order, order_id=seen.order_id, learned=True)

    def _note_stranger(self, seen: Seen) -> None:
        """A new ledger cannot tell a renamed rule from another pyca's, so it says what it sees, once."""
        if isinstance(seen, UnreadableRow) or not self._world.is_recovering:
            return
        is_recent = isinstance(seen, OrderReport) or seen.time > self._world.now() - 30 * DAY
        if is_recent and not self._ledger.fact(_STRANGERS_NOTED):
            with self._ledger.transaction():
                self._ledger.set_fact(_STRANGERS_NOTED, "yes")
                self._owner.announce(notices.Stranger(seen.symbol))
