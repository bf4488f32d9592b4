"""Writing down what the exchange says of pyca's orders and fills. It makes no request."""

from decimal import Decimal
from fractions import Fraction

from pyca.engine.learning import Learning
from pyca.engine.owner import Owner
from pyca.engine.words import Notice, alarms, notices
from pyca.engine.world import World
from pyca.exchange import MAX_CLOCK_SKEW
from pyca.model import ZERO, OrderReport, Trade, UnreadableRow
from pyca.rules.book import Progress
from pyca.rules.budget import funding, writing_off
from pyca.rules.orders import Fill, News, Order, OrderState
from pyca.rules.records import replace
from pyca.rules.shares import part_of


class Booking:
    def __init__(self, world: World, owner: Owner, learning: Learning) -> None:
        self._world = world
        self._owner = owner
        self._learning = learning
        self._ledger = world.ledger

    def take_report(self, order: Order, report: OrderReport) -> None:
        if (
            not report.trades
            and report.is_live
            and (order.state, order.executed, order.doubted_at) == (OrderState.LIVE, report.executed, None)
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
                price=order.price or report.price,
                quantity=report.quantity,
                executed=report.executed,
                doubted_at=None if is_booked else self._unlisted_since(order),
            )
            self._save(
                order, updated, report.reason, max((trade.time for trade in report.trades), default=None)
            )

    def _unlisted_since(self, order: Order) -> float:
        was_known = order.doubted_at is not None and not order.adds_up_to(order.executed)
        return order.doubted_at if was_known and order.doubted_at else self._world.now()

    def take_open_order(self, report: OrderReport) -> None:
        """An open order that is not a working one of the ledger's. Most are the owner's, and are ignored."""
        with_tag = self._world.venue.client_ids.parse(report.client_id) is not None
        order = self._ledger.order(str(report.client_id)) if with_tag else None
        if with_tag and order is None:
            order = self._learning.learn(report)
        if order and order.is_dormant:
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
                if order := order or self._learning.learn(trade):
                    self._take_fill(order, trade)

    def take_unreadable(self, row: UnreadableRow) -> Order | None:
        """The working order that the row is of. One that was taken for absent is in doubt again."""
        if row.trade_id and self._ledger.fill(row.trade_id):
            return None
        is_tagged = self._world.venue.client_ids.parse(row.client_id) is not None
        order = self._ledger.order(str(row.client_id)) if is_tagged else None
        with self._ledger.transaction():
            if is_tagged:
                order = order or self._learning.learn(row)
            elif row.client_id is None and row.order_id:
                order = self._ledger.order_by_id(row.order_id)
            if order and order.state is OrderState.ABSENT:
                glimpsed = replace(order.after(News.GLIMPSED), doubted_at=self._world.now())
                order = self._ledger.save_order(glimpsed)
        return order if order and order.is_working else None

    def doubt(self, order: Order) -> Order:
        """It is not among the open orders, and a lookup has not said why."""
        if not order.is_working or order.doubted_at is not None:
            return order
        return self._ledger.save_order(replace(order, doubted_at=self._world.now()))

    def release(self, order: Order, notice: Notice | None = None) -> None:
        """Free the budget of an order that the exchange does not have."""
        with self._ledger.transaction():
            self._ledger.save_order(replace(order.after(News.NOT_THERE), terms=""))
            if notice:
                self._owner.tell(self._ledger.books[order.rule_id], notice)

    def close_if_filled(self, order: Order) -> bool:
        """For an order that is no longer open: if its fills add up to all of it, no status is needed."""
        is_filled = order.booked - order.reversed >= order.quantity > 0
        if is_filled:
            with self._ledger.transaction():
                self._save(order, replace(order.after(News.SETTLED), executed=order.quantity), None)
        return is_filled

    def book_unlisted(self, order: Order) -> None:
        """Take the exchange's word for how much has traded, though it lists no trades for that."""
        with self._ledger.transaction():
            updated = self._with_stand_in(order)
            if order.state is OrderState.CLOSING:
                updated = updated.after(News.SETTLED)
            self._save(order, replace(updated, doubted_at=None), None, order.doubted_at)

    def give_up_on(self, order: Order) -> None:
        """The exchange once showed this order, and no longer does. It may have filled, so the owner decides."""
        with self._ledger.transaction():
            self.release(self._with_stand_in(order))
            book = self._ledger.books[order.rule_id]
            self._ledger.save_book(self._owner.halt(book, alarms.OrderVanished(order)))

    def write_off(self, order: Order, answer: str | None) -> None:
        """Set aside what the order may have spent, so that its rule can go on."""
        with self._ledger.transaction():
            order = self._with_stand_in(order)
            book = self._ledger.books[order.rule_id]
            budget = max(book.sums.budget, ZERO)
            # Of an order seen only in an unreadable row, not even the size is known.
            amount = (
                min(max(book.held_by(order) - order.written_off, ZERO), budget) if order.quantity else budget
            )
            written_off = replace(
                order.after(News.GIVEN_UP),
                terms="",
                written_off=order.written_off + amount,
                written_off_at=self._world.now(),
            )
            self._ledger.save_order(written_off)
            book = book.having(
                writing_off(book.sums, amount), replace(book.doing, owed_since=None), book.idleness.ended()
            )
            self._owner.tell(self._ledger.save_book(book), notices.WrittenOff(written_off, answer))

    def _take_fill(self, order: Order, trade: Trade) -> Order:
        book = self._ledger.books[order.rule_id]
        if known := self._ledger.fill(trade.trade_id):
            if not trade.is_reversed or known.is_reversed:
                return order
            self._undo(known)
            self._owner.tell(book, notices.Reversed(known))
            return self._ledger.save_order(replace(order, reversed=order.reversed + known.quantity))

        stood_for = stand_in.quantity if (stand_in := self._stand_in_of(order)) else ZERO
        updated = self._restate_stand_in(order, -trade.quantity) if stood_for else order
        fill = Fill(
            *(trade.trade_id, trade.order_id, order.client_id, book.id, trade.time),
            *(trade.price, trade.quantity, trade.fee, trade.fee_currency, trade.is_reversed),
        )
        updated = replace(
            self._book(updated, fill, stood_for), order_id=trade.order_id, price=order.price or trade.price
        )
        if stood_for >= trade.quantity:
            return self._ledger.save_order(updated)  # the trade is no news, but for its figures
        if order.state is OrderState.CLOSING and updated.adds_up_to(order.executed):
            updated = updated.after(News.SETTLED)
        elif not (order.learned and order.state is OrderState.ABSENT):  # known only by its fills: long over
            updated = updated.after(News.FILL_SEEN)
        return self._save(order, updated, None, trade.time)

    def _with_stand_in(self, order: Order) -> Order:
        """What is said to have traded must count towards the budget, the limits and the total."""
        unlisted = order.executed - order.booked
        if unlisted <= 0:
            return order
        self._owner.tell(self._ledger.books[order.rule_id], notices.Unlisted(order, unlisted))
        return self._restate_stand_in(order, unlisted)

    def _stand_in_of(self, order: Order) -> Fill | None:
        stand_in = self._ledger.fill(order.stand_in_id) if order.booked else None
        return stand_in if stand_in and not stand_in.is_reversed else None

    def _restate_stand_in(self, order: Order, change: Decimal) -> Order:
        # The latest that it can have traded, so that it does not leave a limit's window too soon.
        book, time = self._ledger.books[order.rule_id], self._world.now()
        stood_for = ZERO
        if earlier := self._stand_in_of(order):
            self._undo(earlier)
            order = replace(order, booked=order.booked - earlier.quantity, fees=order.fees - earlier.fee)
            stood_for, time = earlier.quantity, earlier.time if change < 0 else time
        if (quantity := stood_for + change) <= 0:
            return order
        fill = Fill(
            *(order.stand_in_id, str(order.order_id), order.client_id, book.id, time),
            *(order.price, quantity, order.price * quantity * order.fee_rate, book.pair.quote),
        )
        return self._book(order, fill, stood_for)

    def _book(self, order: Order, fill: Fill, stood_for: Decimal) -> Order:
        """Returns the order with the fill counted, for the caller to save. A stand-in had `stood_for` of it."""
        book = before = self._ledger.books[order.rule_id]
        self._ledger.save_fill(fill)
        order = replace(order, booked=order.booked + fill.quantity, fees=order.fees + book.fee_in_quote(fill))
        if fill.is_reversed:
            return replace(order, reversed=order.reversed + fill.quantity)
        if order.learned:
            book = self._world.holding_reserve(book)
        if order.written_off and fill.quantity > stood_for:
            unpaid = Fraction(fill.quantity - stood_for) / Fraction(fill.quantity)
            set_aside = min(order.written_off, part_of(book.cost_of(fill), unpaid))
            book = book.having(writing_off(book.sums, -set_aside))
            order = replace(order, written_off=order.written_off - set_aside)
        if order.learned:
            completed_at = max(book.progress.last_completed_at or 0, fill.time)
            book = book.having(
                funding(book.sums, book.cost_of(fill)), replace(book.progress, last_completed_at=completed_at)
            )
        after = book.with_fill(fill).having(replace(book.doing, owed_since=None))
        # One that is listed late may be older than the slots that are waiting, and pay for none of them.
        is_recent = fill.time + MAX_CLOCK_SKEW >= (book.idleness.idle_since or 0)
        is_progress = fill.quantity > stood_for and (
            is_recent or after.sums.budget <= book.minimum < before.sums.budget
        )
        self._ledger.save_book(after.having(book.idleness.ended()) if is_progress else after)
        return order

    def _undo(self, fill: Fill) -> None:
        self._ledger.save_fill(replace(fill, is_reversed=True))
        self._ledger.save_book(self._ledger.books[fill.rule_id].with_fill(fill, -1))

    def _save(self, before: Order, order: Order, cause: str | None, time: float | None = None) -> Order:
        if order == before:
            return order
        self._ledger.save_order(order)
        book = self._ledger.books[order.rule_id]
        if before.state is OrderState.ABSENT and not order.learned:
            self._owner.tell(book, notices.TurnedUpLate(order))
        elif before.state is OrderState.WRITTEN_OFF:
            self._owner.tell(book, notices.WriteOffTurnedUp(order))
        if order.state is OrderState.CLOSED and before.state is not OrderState.CLOSED:
            if order.booked >= order.quantity:
                self._ledger.save_book(book.having(Progress(1, time or self._world.now())))
            if order.booked:
                self._owner.tell(book, notices.Filled(order))
            elif before.state is OrderState.LIVE:
                self._owner.tell(book, notices.CancelledThere(order, cause))
        return order
