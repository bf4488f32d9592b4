"""Asking the exchange what became of each order. Start-up is the same work, with more patience."""

import math
from dataclasses import replace

from pyca.engine.booking import Booking
from pyca.engine.doubts import Doubts
from pyca.engine.learning import Learning
from pyca.engine.words import notices
from pyca.engine.world import World
from pyca.exchange import MAX_CLOCK_SKEW, ClockWrong, ExchangeError, KeyRefused, RetryLater
from pyca.model import DAY, MINUTE, OrderReport, UnreadableRow
from pyca.rules.orders import Order, OrderState

SWEEP_EVERY = 5 * MINUTE
# A reversal is marked on the old trade, so only reading old trades again shows it.
_SWEEP_DEPTH = DAY
_AUDIT_DEPTH = 30 * DAY
_TRADES_READ_AT = "trades_read_at"


class Reconciler:
    def __init__(self, world: World, booking: Booking, learning: Learning, doubts: Doubts) -> None:
        self._world = world
        self._ledger = world.ledger
        self._booking = booking
        self._learning = learning
        self._doubts = doubts
        self._started = world.clock.monotonic()
        self._next_poll = self._next_sweep = self._next_audit = -math.inf
        self._trades_read_at = self._stored_read_at = float(world.ledger.fact(_TRADES_READ_AT) or 0)
        self._open_now: set[str | None] = set()  # client ids, as of the last look
        self.first_answered_at: float | None = None

    @property
    def settle_time(self) -> int:
        return self._world.venue.settle_time

    def sweep_soon(self) -> None:
        self._next_sweep = -math.inf

    def run(self) -> None:
        now = self._world.clock.monotonic()
        if now >= self._next_sweep or not all(
            book.recovery.history_read for book in self._ledger.books.values()
        ):
            is_audit = now >= self._next_audit
            self.sweep(_AUDIT_DEPTH if is_audit else _SWEEP_DEPTH)
            self._next_audit = now + DAY if is_audit else self._next_audit
            self._next_sweep = now + SWEEP_EVERY
            if self._world.is_recovering:
                settled = self._started + self.settle_time
                self._next_sweep = min(self._next_sweep, now + self.settle_time / 4, settled)
        elif any(self._awaits_verdict(order, now) for order in self._ledger.working_orders()):
            self.sweep()
        elif self._ledger.working and now >= self._next_poll:
            self._follow_orders()

    def _awaits_verdict(self, order: Order, now: float) -> bool:
        """A verdict needs the trades too, which only a sweep reads."""
        doubts = self._doubts
        is_due = doubts.has_settled(order, now) or self._is_long_unlisted(order) or self._is_hopeless(order)
        return is_due and doubts.may_ask(order)

    def _is_long_unlisted(self, order: Order) -> bool:
        since = order.doubted_at if order.executed > order.booked else None
        return since is not None and self._world.now() >= since + self.settle_time

    def _is_hopeless(self, order: Order) -> bool:
        is_live = order.client_id in self._open_now
        return not is_live and self._doubts.is_hopeless(order, self._world.now())

    def sweep(self, depth: float = 0) -> None:
        """Read open orders, then trades: in that order, an order that fills in between shows in one of them."""
        began = self._world.clock.monotonic()
        read_at = self._world.exchange_now()
        unread = [book.id for book in self._ledger.books.values() if not book.recovery.history_read]
        if self._world.is_recovering:
            self._doubts.ask_again_at_once()  # `run --once` ends with recovery, so that must ask about all
        unseen = self._follow_orders()
        # On paper no trade is late or reversed, so there is no need to look back.
        overlap = 0 if self._world.venue.is_paper else max(depth, self.settle_time + MAX_CLOCK_SKEW)
        since = 0 if unread else max(min(self._trades_read_at, read_at) - overlap, 0)
        symbols = sorted({book.symbol for book in self._ledger.books.values()})
        for trade in self._world.exchange.trades(since, symbols):
            if isinstance(trade, UnreadableRow):
                self._glimpse(trade)
            else:
                self._booking.take_trade(trade)

        for order in unseen:
            # A trade that was just read may have proved it placed, and then it has changed.
            if self._doubts.has_settled(order, began) and self._ledger.order(order.client_id) == order:
                self._conclude_absent(order, began - self._doubts.of(order).unseen_since)
        for order in self._ledger.working_orders():
            if self._is_long_unlisted(order):
                self._booking.book_unlisted(order)
            elif self._is_hopeless(order):
                self._booking.write_off(order, self._doubts.of(order).answer)
        has_settled = began >= self._started + self.settle_time
        for rule_id in list(self._ledger.working) if has_settled else ():
            if self._world.recovers(book := self._ledger.books[rule_id]):
                self._learning.fund(book, self._open_now)
        for rule_id in unread:
            book = self._ledger.books[rule_id]
            self._ledger.save_book(book.having(replace(book.recovery, history_read=True)))
        if abs(read_at - self._stored_read_at) >= SWEEP_EVERY:
            self._ledger.set_fact(_TRADES_READ_AT, str(read_at))
            self._stored_read_at = read_at
        self._trades_read_at = read_at
        self.first_answered_at = self.first_answered_at or self._world.checked_now()
        if has_settled and self._world.is_recovering:
            self._world.is_recovering, self._world.recovered_at = False, read_at

    def _conclude_absent(self, order: Order, waited: float) -> None:
        if order.state is OrderState.UNKNOWN or self._world.venue.is_paper:
            self._booking.release(order, notices.NeverPlaced(order, waited))
        else:
            self._booking.give_up_on(order)

    def _glimpse(self, row: UnreadableRow) -> Order | None:
        cause = f"{self._world.venue.name} lists a row that pyca cannot read: {row.cause}"
        if not (row.client_id or row.order_id or row.trade_id):
            raise RetryLater(cause)  # It could be any rule's.
        if order := self._booking.take_unreadable(row):
            doubt = self._doubts.of(order)
            doubt.is_glimpsed, doubt.answer = True, cause
        return order

    def look_up(self, order: Order) -> bool:
        """Ask for one order's status. True when the exchange answered, and did not show it."""
        exchange, doubt = self._world.exchange, self._doubts.note_lookup(order)
        try:
            found = (
                [exchange.order_status(order.order_id)]
                if order.order_id
                else exchange.find_orders(order.client_id)
            )
        except (KeyRefused, ClockWrong):
            raise
        except ExchangeError as error:
            # An error proves nothing, and holds up only this order's rule.
            doubt.fruitless, doubt.answer = doubt.fruitless + 1, str(error)
            return False
        reports = sorted(filter(None, found), key=_was_placed, reverse=True)
        # A refused order can leave a dead record, so one that never had an id needs a sign of life.
        if reports and (order.order_id or _was_placed(reports[0])):
            self._take(order, reports[0])
            doubt.fruitless = 0 if reports[0].is_live else doubt.fruitless + 1
            return False
        self._doubts.raise_about(order)
        # "No such order" will settle it, unless a row has shown otherwise.
        doubt.fruitless = doubt.fruitless + 1 if doubt.is_glimpsed else 0
        return True

    def _follow_orders(self) -> list[Order]:
        """Bring working orders up to date. Returns those that neither lookup showed."""
        self._next_poll = self._world.clock.monotonic() + self._world.venue.poll_every
        rows = self._world.exchange.open_orders()
        open_orders = {row.client_id: row for row in rows if isinstance(row, OrderReport)}
        garbled = [self._glimpse(row) for row in rows if isinstance(row, UnreadableRow)]
        self._open_now = set(open_orders) | {order.client_id for order in garbled if order}
        by_order_id = {report.order_id: report for report in open_orders.values()}
        unseen = []
        for order in self._ledger.working_orders():
            report = open_orders.pop(order.client_id, None) or by_order_id.get(order.order_id or "")
            if report:
                self._open_now.add(order.client_id)
                self._follow_listed(order, report)
            elif unlisted := self._follow_unlisted(order):
                unseen.append(unlisted)
        # After our own, so that what a restored ledger already knew of is settled first.
        for report in open_orders.values():
            self._booking.take_open_order(report)
        self._doubts.keep_only({order.client_id for order in self._ledger.working_orders()})
        return unseen

    def _follow_listed(self, order: Order, report: OrderReport) -> None:
        if order.adds_up_to(report.executed) and order.state is not OrderState.CLOSING:
            self._doubts.lay_to_rest(order)
        elif self._doubts.may_ask(order):
            self.look_up(order)  # for its trades
            order = self._ledger.order(order.client_id) or order
        self._doubts.of(order).fruitless = 0
        self._take(order, report)

    def _follow_unlisted(self, order: Order) -> Order | None:
        """Returns the order if the exchange has just said that it has no such one."""
        is_garbled = order.client_id in self._open_now
        if (not is_garbled and self._booking.close_if_filled(order)) or not self._doubts.may_ask(order):
            return None
        is_denied = self.look_up(order)
        if order.doubted_at is None and not is_garbled and (is_denied or self._doubts.of(order).fruitless):
            order = self._ledger.order(order.client_id) or order
            order = self._booking.doubt(order)
        return order if is_denied else None

    def _take(self, order: Order, report: OrderReport) -> None:
        self._doubts.of(order).unseen_since = math.inf
        self._booking.take_report(order, report)


def _was_placed(report: OrderReport) -> bool:
    return report.is_live or report.executed > 0 or bool(report.trades)
