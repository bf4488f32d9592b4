"""Writing down what the exchange says of pyca's orders and fills. It makes no request."""

from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal

from pyca.engine.owner import Owner
from pyca.engine.words import Alarm, Notice, alarms, notices
from pyca.engine.world import World
from pyca.model import DAY, ZERO, OrderReport, Trade
from pyca.rules.book import Book, Progress
from pyca.rules.budget import funding
from pyca.rules.orders import Fill, News, Order, OrderState

_STRANGERS_NOTED = "strangers_noted"


class Booking:
    def __init__(self, world: World, owner: Owner) -> None:
        self._world = world
        self._owner = owner
        self._ledger = world.ledger
        self.is_recovering = True

    def recovers(self, book: Book) -> bool:
        return self.is_recovering or not book.recovery.history_read

    def take_report(self, order: Order, report: OrderReport) -> None:
        if (
            not report.trades
            and report.is_live
            and (order.state, order.executed) == (OrderState.LIVE, report.executed)
        ):
            return
        with self._ledger.transaction():
            for trade in report.trades:
                order = self._take_fill(order, trade)
            if order.state is OrderState.CLOSED or (report.is_live and order.state is OrderState.CLOSING):
                return  # lookups can lag, so the figures of a confirmed end stand
            has_more = bool(report.trades) and not order.reversed and order.booked > report.executed
            is_booked = order.adds_up_to(report.executed) or has_more
            news = News.SEEN_LIVE if report.is_live else News.SETTLED if is_booked else News.ENDED
            updated = replace(
                order.after(news),
                order_id=report.order_id,
                quantity=report.quantity,
                executed=report.executed,
            )
            self._save(
                order, updated, report.reason, max((trade.time for trade in report.trades), default=None)
            )

    def take_open_order(self, report: OrderReport) -> None:
        """An open order that is not a working one of the ledger's. Most are the owner's, and are ignored."""
        with_tag = self._world.venue.client_ids.parse(report.client_id) is not None
        order = self._ledger.order(str(report.client_id)) if with_tag else None
        if with_tag and order is None:
            order = self._learn(report, report.quantity, report.created_at)
        if order and order.state is OrderState.ABSENT:
            self.take_report(order, report)

    def take_trade(self, trade: Trade) -> None:
        if trade.client_id is not None and self._world.venue.client_ids.parse(trade.client_id) is None:
            return
        known = self._ledger.fill(trade.trade_id)
        if known and (known.is_reversed or not trade.is_reversed):
            return
        order = (
            self._ledger.order(trade.client_id)
            if trade.client_id
            else self._ledger.order_by_id(trade.order_id)
        )
        if order or trade.client_id:
            with self._ledger.transaction():
                if order := order or self._learn(trade, ZERO, trade.time):
                    self._take_fill(order, trade)

    def release(self, order: Order, notice: Notice | None = None) -> None:
        """Free the budget of an order that the exchange does not have."""
        with self._ledger.transaction():
            self._ledger.save_order(replace(order.after(News.NOT_THERE), terms=""))
            if notice:
                self._owner.tell(self._ledger.books[order.rule_id], notice)

    def close_if_filled(self, order: Order) -> bool:
        """For an order that is no longer open: if its fills add up to all of it, no status is needed."""
        is_filled = order.booked - order.reversed >= order.quantity
        if is_filled:
            with self._ledger.transaction():
                self._save(order, replace(order.after(News.SETTLED), executed=order.quantity), None)
        return is_filled

    def give_up_on(self, order: Order) -> None:
        """The exchange once showed this order, and no longer does. It may have filled, so the owner decides."""
        book = self._ledger.books[order.rule_id]
        with self._ledger.transaction():
            self.release(order)
            if (unlisted := order.executed - order.booked) > 0:
                # It said that this much traded, so it must count towards the budget, limits and total.
                fill = Fill(
                    *(
                        _stand_in_id(order),
                        str(order.order_id),
                        order.client_id,
                        book.id,
                        self._world.last_checked_time,
                    ),
                    *(order.price, unlisted, order.price * unlisted * order.fee_rate, book.pair.quote),
                )
                self._ledger.save_fill(fill)
                book = book.with_fill(fill)
            self._ledger.save_book(self._halt(book, alarms.OrderVanished(order)))

    def _halt(self, book: Book, alarm: Alarm) -> Book:
        self._owner.begin(alarm, book.id, book)
        return book.having(replace(book.control, halted=True))

    def _note_stranger(self, seen: OrderReport | Trade) -> None:
        """A new ledger cannot tell a renamed rule from another pyca's, so it says what it sees, once."""
        is_recent = isinstance(seen, OrderReport) or seen.time > self._world.clock.now() - 30 * DAY
        if self.is_recovering and is_recent and not self._ledger.fact(_STRANGERS_NOTED):
            with self._ledger.transaction():
                self._ledger.set_fact(_STRANGERS_NOTED, "yes")
                self._owner.announce(notices.Stranger(seen.symbol))

    def fund_learned_orders(self, book: Book, open_now: Collection[str | None]) -> None:
        """Give a learned order the budget that it holds.

        Only one that is listed as open once recovery has settled: any other may have been replaced long
        ago by an order that filled, and funding it would pay for that slot a second time.
        """
        learned = [
            order for order in self._ledger.orders_of(book) if order.learned and order.client_id in open_now
        ]
        if learned and not book.control.halted:
            self._ledger.save_book(book.having(funding(book.sums, sum(map(book.held_by, learned), ZERO))))

    def _learn(self, seen: OrderReport | Trade, quantity: Decimal, time: float) -> Order | None:
        """Enter an order that carries one of our rules' tags, and close the slots that it covers."""
        client_id = self._world.venue.client_ids.parse(seen.client_id)
        rule_id = self._world.tags.get(client_id.tag) if client_id else None
        if client_id is None or rule_id is None:
            self._note_stranger(seen)
            return None
        book = self._ledger.books[rule_id]
        if seen.side is not book.side or seen.symbol not in (None, book.symbol):
            return None

        with self._ledger.transaction():
            if self.recovers(book):
                book = book.having(replace(book.recovery, orders_learned=book.recovery.orders_learned + 1))
            elif not book.control.halted:
                book = self._halt(book, alarms.AnotherCopy())
            if book.calendar.last_slot is None or client_id.slot > book.calendar.last_slot:
                begins = min(book.calendar.begins_at or client_id.slot, client_id.slot)
                book = book.having(
                    replace(
                        book.calendar, last_slot=client_id.slot, begins_at=begins, next_slot=client_id.slot
                    )
                )
            if plan := self._world.plans.get(rule_id):
                # The ledger that wrote this order had the reserve, and nothing says how much of it is left.
                book = book.having(
                    replace(book.sums, reserve_given=max(book.sums.reserve_given, plan.rule.reserve))
                )
            self._ledger.save_book(book)
            order = Order(str(seen.client_id), rule_id, seen.price, quantity, ZERO, time, OrderState.ABSENT)
            return self._ledger.save_order(replace(order, order_id=seen.order_id, learned=True))

    def _take_fill(self, order: Order, trade: Trade) -> Order:
        if known := self._ledger.fill(trade.trade_id):
            if not trade.is_reversed or known.is_reversed:
                return order
            self._owner.tell(self._undo(known), notices.Reversed(known))
            return self._ledger.save_order(replace(order, reversed=order.reversed + known.quantity))

        stand_in = self._ledger.fill(_stand_in_id(order)) if order.state is OrderState.ABSENT else None
        if stand_in and not stand_in.is_reversed:
            self._undo(stand_in)
            order = self._ledger.save_order(order.after(News.ENDED))
        self._book(order, trade)
        updated = replace(
            order,
            order_id=trade.order_id,
            booked=order.booked + trade.quantity,
            reversed=order.reversed + (trade.quantity if trade.is_reversed else ZERO),
            fees=order.fees + trade.fee,
        )
        if order.state is OrderState.CLOSING and updated.adds_up_to(order.executed):
            updated = updated.after(News.SETTLED)
        elif not (
            order.learned and order.state is OrderState.ABSENT
        ):  # one known only by its fills is long over
            updated = updated.after(News.FILL_SEEN)
        return self._save(order, updated, None, trade.time)

    def _book(self, order: Order, trade: Trade) -> None:
        book = self._ledger.books[order.rule_id]
        fill = Fill(
            *(trade.trade_id, trade.order_id, order.client_id, book.id, trade.time),
            *(trade.price, trade.quantity, trade.fee, trade.fee_currency, trade.is_reversed),
        )
        self._ledger.save_fill(fill)
        if fill.is_reversed:
            return
        if order.learned:
            completed_at = max(book.progress.last_completed_at or 0, fill.time)
            book = book.having(
                funding(book.sums, book.cost_of(fill)), replace(book.progress, last_completed_at=completed_at)
            )
        self._ledger.save_book(book.with_fill(fill).having(replace(book.doing, owed_since=None)))

    def _undo(self, fill: Fill) -> Book:
        self._ledger.save_fill(replace(fill, is_reversed=True))
        return self._ledger.save_book(self._ledger.books[fill.rule_id].with_fill(fill, -1))

    def _save(self, before: Order, order: Order, cause: str | None, time: float | None = None) -> Order:
        if order == before:
            return order
        self._ledger.save_order(order)
        book = self._ledger.books[order.rule_id]
        if before.state is OrderState.ABSENT and not order.learned:
            self._owner.tell(book, notices.TurnedUpLate(order))
        if order.state is OrderState.CLOSED and before.state is not OrderState.CLOSED:
            if order.booked >= order.quantity:
                self._ledger.save_book(book.having(Progress(1, time or self._world.last_checked_time)))
            if order.booked:
                self._owner.tell(book, notices.Filled(order))
            elif before.state is OrderState.LIVE:
                self._owner.tell(book, notices.CancelledThere(order, cause))
        return order


def _stand_in_id(order: Order) -> str:
    """The trade id of a fill that was reported and never listed. Real ones replace it if they come."""
    return f"unlisted-{order.order_id}"
