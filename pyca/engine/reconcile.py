"""Asking the exchange what became of each order. Start-up is the same work, with more patience."""

import math
from dataclasses import replace

from pyca.engine.booking import Booking
from pyca.engine.words import notices
from pyca.engine.world import Backoff, World
from pyca.exchange import MAX_CLOCK_SKEW, ClockWrong, ExchangeError, KeyRefused
from pyca.model import DAY, MINUTE, OrderReport, UnreadableRow
from pyca.rules.orders import Order, OrderState

SWEEP_EVERY = 5 * MINUTE
_POLL_EVERY = 1.0
# A reversal is marked on the old trade, so only reading old trades again shows it.
_SWEEP_DEPTH = DAY
_AUDIT_DEPTH = 30 * DAY
_TRADES_READ_AT = "trades_read_at"


class Reconciler:
    def __init__(self, world: World, booking: Booking) -> None:
        self._world = world
        self._ledger = world.ledger
        self._booking = booking
        self._started = world.clock.monotonic()
        self._next_poll = self._next_sweep = self._next_audit = -math.inf
        self._trades_read_at = self._stored_read_at = float(world.ledger.fact(_TRADES_READ_AT) or 0)
        # Whatever an earlier process sent, it sent before this one started.
        self._in_doubt_since = {order.client_id: self._started for order in world.ledger.working_orders()}
        self._lookups: dict[str, Backoff] = {}
        self._open_now: set[str | None] = set()  # client ids, as of the last look
        self.first_answered_at: float | None = None

    @property
    def settle_time(self) -> int:
        return self._world.venue.settle_time

    def doubt(self, order: Order) -> None:
        """Start the wait after which silence about this order means that it was never placed."""
        self._in_doubt_since.setdefault(order.client_id, self._world.clock.monotonic())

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
            if self._booking.is_recovering:
                settled = self._started + self.settle_time
                self._next_sweep = min(self._next_sweep, now + self.settle_time / 4, settled)
        elif any(
            self._has_settled(order, now) and self._may_ask(order) for order in self._ledger.working_orders()
        ):
            self.sweep()
        elif self._ledger.working and now >= self._next_poll:
            self._follow_orders()

    def sweep(self, depth: float = 0) -> None:
        """Read open orders, then trades: in that order, an order that fills in between shows in one of them."""
        began = self._world.clock.monotonic()
        read_at = self._world.exchange_now()
        unread = [book.id for book in self._ledger.books.values() if not book.recovery.history_read]
        if self._booking.is_recovering:
            self._lookups.clear()  # `run --once` ends with recovery, which must therefore ask about every order
        unseen = self._follow_orders()
        # On paper no trade is late or reversed, so there is no need to look back.
        overlap = 0 if self._world.venue.is_paper else max(depth, self.settle_time + MAX_CLOCK_SKEW)
        since = 0 if unread else max(min(self._trades_read_at, read_at) - overlap, 0)
        symbols = sorted({book.symbol for book in self._ledger.books.values()})
        for trade in self._world.exchange.trades(since, symbols):
            if not isinstance(trade, UnreadableRow):
                self._booking.take_trade(trade)

        for order in unseen:
            # A trade that was just read may have proved it placed, and then it has changed.
            if self._has_settled(order, began) and self._ledger.order(order.client_id) == order:
                self._conclude_absent(order, began - self._in_doubt_since[order.client_id])
        has_settled = began >= self._started + self.settle_time
        for book in list(self._ledger.books.values()):
            if has_settled and self._booking.recovers(book):
                self._booking.fund_learned_orders(book, self._open_now)
        for rule_id in unread:
            book = self._ledger.books[rule_id]
            self._ledger.save_book(book.having(replace(book.recovery, history_read=True)))
        if abs(read_at - self._stored_read_at) >= SWEEP_EVERY:
            self._ledger.set_fact(_TRADES_READ_AT, str(read_at))
            self._stored_read_at = read_at
        self._trades_read_at = read_at
        self.first_answered_at = self.first_answered_at or self._world.checked_now()
        if has_settled:
            self._booking.is_recovering = False

    def _conclude_absent(self, order: Order, waited: float) -> None:
        if order.state is OrderState.UNKNOWN or self._world.venue.is_paper:
            self._booking.release(order, notices.NeverPlaced(order, waited))
        else:
            self._booking.give_up_on(order)

    def look_up(self, order: Order) -> bool:
        """Ask for one order's status. True when the exchange answered, and did not show it."""
        exchange = self._world.exchange
        self._lookups.setdefault(order.client_id, Backoff()).extend(self._world, self._longest_lookup_wait())
        try:
            found = (
                [exchange.order_status(order.order_id)]
                if order.order_id
                else exchange.find_orders(order.client_id)
            )
        except (KeyRefused, ClockWrong):
            raise
        except ExchangeError:
            return False  # An error proves nothing, and holds up only this order's rule.
        reports = sorted(filter(None, found), key=_was_placed, reverse=True)
        # A refused order can leave a dead record, so one that is still unknown needs a sign of life.
        if reports and (order.state is not OrderState.UNKNOWN or _was_placed(reports[0])):
            self._take(order, reports[0])
            return False
        self.doubt(order)
        return True

    def _follow_orders(self) -> list[Order]:
        """Bring working orders up to date. Returns those that neither lookup showed."""
        self._next_poll = self._world.clock.monotonic() + _POLL_EVERY
        rows = self._world.exchange.open_orders()
        open_orders = {row.client_id: row for row in rows if not isinstance(row, UnreadableRow)}
        self._open_now = set(open_orders)
        by_order_id = {report.order_id: report for report in open_orders.values()}
        working = self._ledger.working_orders()
        unseen = []
        for order in working:
            report = open_orders.pop(order.client_id, None) or by_order_id.get(order.order_id or "")
            if report and order.adds_up_to(report.executed) and order.state is not OrderState.CLOSING:
                self._lookups.pop(order.client_id, None)
                self._take(order, report)
            elif report is None and self._booking.close_if_filled(order):
                continue
            elif self._may_ask(order) and self.look_up(order) and report is None:
                unseen.append(order)
            elif report:
                self._take(self._ledger.order(order.client_id) or order, report)
        # After our own, so that what a restored ledger already knew of is settled first.
        for report in open_orders.values():
            self._booking.take_open_order(report)

        still_working = {order.client_id for order in self._ledger.working_orders()}
        self._lookups = {key: wait for key, wait in self._lookups.items() if key in still_working}
        self._in_doubt_since = {
            key: since for key, since in self._in_doubt_since.items() if key in still_working
        }
        return unseen

    def _take(self, order: Order, report: OrderReport) -> None:
        self._in_doubt_since.pop(order.client_id, None)
        self._booking.take_report(order, report)

    def _has_settled(self, order: Order, now: float) -> bool:
        return now >= self._in_doubt_since.get(order.client_id, math.inf) + self.settle_time

    def _may_ask(self, order: Order) -> bool:
        wait = self._lookups.get(order.client_id)
        return wait is None or self._world.clock.monotonic() >= wait.until

    def _longest_lookup_wait(self) -> float:
        return max(self.settle_time / 4, _POLL_EVERY)


def _was_placed(report: OrderReport) -> bool:
    return report.is_live or report.executed > 0 or bool(report.trades)
