"""Writing down what the exchange says of pyca's orders and fills. It makes no request."""

from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal

from pyca import text
from pyca.engine.world import World
from pyca.model import DAY, ZERO, OrderReport, Side, Trade
from pyca.rules.book import Book, Fill, Order, OrderState
from pyca.rules.client_ids import parse_client_id

_ANOTHER_COPY = (
    "an order of this rule is on Gemini that this ledger did not write, so another copy of pyca is running. "
    "Stop the other copy"
)
_STRANGERS_NOTED = "strangers_noted"


class Booking:
    def __init__(self, world: World) -> None:
        self._world = world
        self._ledger = world.ledger
        self.is_recovering = True

    def recovers(self, book: Book) -> bool:
        return self.is_recovering or not book.history_read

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
            if order.state is OrderState.CLOSED:
                return
            # Lookups can lag, so a report of a live order never undoes a confirmed end.
            if report.is_live and order.state is OrderState.CLOSING:
                return
            if report.is_live:
                state = OrderState.CANCELLING if order.state is OrderState.CANCELLING else OrderState.LIVE
            else:
                has_more = bool(report.trades) and not order.reversed and order.booked > report.executed
                state = (
                    OrderState.CLOSED if order.adds_up_to(report.executed) or has_more else OrderState.CLOSING
                )
            updated = replace(
                order,
                order_id=report.order_id,
                quantity=report.quantity,
                executed=report.executed,
                state=state,
            )
            self._save(
                order, updated, report.reason, max((trade.time for trade in report.trades), default=None)
            )

    def take_open_order(self, report: OrderReport) -> None:
        """An open order that is not a working one of the ledger's. Most are the owner's, and are ignored."""
        with_tag = parse_client_id(report.client_id) is not None
        order = self._ledger.order(str(report.client_id)) if with_tag else None
        if with_tag and order is None:
            order = self._learn(report, report.quantity, report.created_at)
        if order and order.state is OrderState.ABSENT:
            self.take_report(order, report)

    def take_trade(self, trade: Trade) -> None:
        if trade.client_id is not None and parse_client_id(trade.client_id) is None:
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

    def write_off(self, order: Order, message: str | None = None) -> None:
        """Release the budget of an order that the exchange does not have."""
        with self._ledger.transaction():
            self._ledger.save_order(replace(order, state=OrderState.ABSENT, terms=""))
            if message:
                self._world.tell("absent", message, self._ledger.books[order.rule_id])

    def close_if_filled(self, order: Order) -> bool:
        """For an order that is no longer open: if its fills add up to all of it, no status is needed."""
        is_filled = order.booked - order.reversed >= order.quantity
        if is_filled:
            with self._ledger.transaction():
                self._save(order, replace(order, state=OrderState.CLOSED, executed=order.quantity), None)
        return is_filled

    def give_up_on(self, order: Order) -> None:
        """Gemini once showed this order, and no longer does. It may have filled, so the owner decides."""
        book = self._ledger.books[order.rule_id]
        cause = (
            f"Gemini accepted order {order.order_id}, and no longer shows it or all of its fills. "
            "Check that the key is for the same account, and look the order up there"
        )
        with self._ledger.transaction():
            self.write_off(order)
            if (unlisted := order.executed - order.booked) > 0:
                # Gemini said that this much traded, so it must count towards the budget, limits and total.
                fill = Fill(
                    *(
                        _stand_in_id(order),
                        str(order.order_id),
                        order.client_id,
                        book.id,
                        self._world.last_checked_time,
                    ),
                    *(order.price, unlisted, order.price * unlisted * order.fee_rate, book.quote),
                )
                self._ledger.save_fill(fill)
                book = book.with_fill(fill)
            self._ledger.save_book(self._halt(book, cause))

    def _halt(self, book: Book, cause: str) -> Book:
        self._world.begin_incident("halted", book.id, f"halted: {cause}, then run `pyca resume`", book)
        return replace(book, halted=True)

    def _note_stranger(self, seen: OrderReport | Trade) -> None:
        """A new ledger cannot tell a renamed rule from another pyca's, so it says what it sees, once."""
        is_recent = isinstance(seen, OrderReport) or seen.time > self._world.clock.now() - 30 * DAY
        if self.is_recovering and is_recent and not self._ledger.fact(_STRANGERS_NOTED):
            message = (
                f"this account has recent pyca orders for {seen.symbol} from a rule that is not in this config. They "
                "count towards no budget or limit here. If that rule was renamed, add its old name as `was`"
            )
            with self._ledger.transaction():
                self._ledger.set_fact(_STRANGERS_NOTED, "yes")
                self._world.tell("stranger", message, alert=True)

    def fund_learned_orders(self, book: Book, open_now: Collection[str | None]) -> None:
        """Give a learned order the budget that it holds.

        Only one that Gemini lists as open once recovery has settled: any other may have been replaced long
        ago by an order that filled, and funding it would pay for that slot a second time.
        """
        learned = [
            order for order in self._ledger.orders_of(book) if order.learned and order.client_id in open_now
        ]
        if learned and not book.halted:
            self._ledger.save_book(book.funding(sum(map(book.held_by, learned), ZERO)))

    def _learn(self, seen: OrderReport | Trade, quantity: Decimal, time: float) -> Order | None:
        """Enter an order that carries one of our rules' tags, and close the slots that it covers."""
        client_id = parse_client_id(seen.client_id)
        rule_id = self._ledger.tags.get(client_id.tag) if client_id else None
        if client_id is None or rule_id is None:
            self._note_stranger(seen)
            return None
        book = self._ledger.books[rule_id]
        if seen.side is not book.side or seen.symbol not in (None, book.symbol):
            return None

        with self._ledger.transaction():
            if self.recovers(book):
                book = replace(book, orders_learned=book.orders_learned + 1)
            elif not book.halted:
                book = self._halt(book, _ANOTHER_COPY)
            if book.last_slot is None or client_id.slot > book.last_slot:
                begins = min(book.begins_at or client_id.slot, client_id.slot)
                book = replace(book, last_slot=client_id.slot, begins_at=begins, next_slot=client_id.slot)
            if plan := self._world.plans.get(rule_id):
                # The ledger that wrote this order had the reserve, and nothing says how much of it is left.
                book = replace(book, reserve_given=max(book.reserve_given, plan.rule.reserve))
            self._ledger.save_book(book)
            order = Order(str(seen.client_id), rule_id, seen.price, quantity, ZERO, time, OrderState.ABSENT)
            return self._ledger.save_order(replace(order, order_id=seen.order_id, learned=True))

    def _take_fill(self, order: Order, trade: Trade) -> Order:
        if known := self._ledger.fill(trade.trade_id):
            if not trade.is_reversed or known.is_reversed:
                return order
            book = self._undo(known)
            message = f"Gemini reversed trade {known.trade_id}; {book.money(book.cost_of(known))} returns to the budget"
            self._world.tell("reversed", message, book, alert=True)
            return self._ledger.save_order(replace(order, reversed=order.reversed + known.quantity))

        stand_in = self._ledger.fill(_stand_in_id(order)) if order.state is OrderState.ABSENT else None
        if stand_in and not stand_in.is_reversed:
            self._undo(stand_in)
            order = self._ledger.save_order(replace(order, state=OrderState.CLOSING))
        self._book(order, trade)
        updated = replace(
            order,
            order_id=trade.order_id,
            booked=order.booked + trade.quantity,
            reversed=order.reversed + (trade.quantity if trade.is_reversed else ZERO),
            fees=order.fees + trade.fee,
        )
        # Fills alone never end an order: after a reversal they can add up to all of one that is still live.
        if order.state is OrderState.CLOSING and updated.adds_up_to(order.executed):
            updated = replace(updated, state=OrderState.CLOSED)
        elif order.state is OrderState.UNKNOWN or (order.state is OrderState.ABSENT and not order.learned):
            updated = replace(updated, state=OrderState.LIVE)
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
        if not book.quote and book.symbol.endswith(fill.fee_currency.lower()):
            # A recovered rule may never read its market, and a tax export needs the currencies.
            book = book.on_market(book.symbol.upper().removesuffix(fill.fee_currency), fill.fee_currency)
        if order.learned:
            completed_at = max(book.last_completed_at or 0, fill.time)
            book = replace(book.funding(book.cost_of(fill)), last_completed_at=completed_at)
        self._ledger.save_book(replace(book.with_fill(fill), owed_since=None))

    def _undo(self, fill: Fill) -> Book:
        self._ledger.save_fill(replace(fill, is_reversed=True))
        return self._ledger.save_book(self._ledger.books[fill.rule_id].with_fill(fill, -1))

    def _save(self, before: Order, order: Order, cause: str | None, time: float | None = None) -> Order:
        if order == before:
            return order
        self._ledger.save_order(order)
        book = self._ledger.books[order.rule_id]
        if before.state is OrderState.ABSENT and not order.learned:
            message = (
                f"order {order.client_id} turned up late; it is booked, and later slots repay any excess"
            )
            self._world.tell("late", message, book, alert=True)
        if order.state is OrderState.CLOSED and before.state is not OrderState.CLOSED:
            if order.booked >= order.quantity:
                self._ledger.save_book(
                    replace(book, step=1, last_completed_at=time or self._world.last_checked_time)
                )
            self._announce_end(book, before, order, cause)
        return order

    def _announce_end(self, book: Book, before: Order, order: Order, cause: str | None) -> None:
        if order.booked:
            part = "" if order.booked >= order.quantity else f" of {text.plain(order.quantity)}"
            message = (
                f"{'bought' if book.side is Side.BUY else 'sold'} {text.plain(order.booked)}{part} {book.base} at "
                f"{text.plain(order.price)}: {text.money(order.booked * order.price, book.quote)}, "
                f"with a fee of {text.money(order.fees, book.quote)}"
            )
            self._world.tell("filled", message, book, alert=self._world.config.alerts.fills)
        elif before.state is OrderState.LIVE:
            message = f"the order at {text.plain(order.price)} was cancelled on Gemini ({cause or 'no reason given'})"
            self._world.tell("cancelled", message, book)


def _stand_in_id(order: Order) -> str:
    """The trade id of a fill that Gemini reported and never listed. Real ones replace it if they come."""
    return f"unlisted-{order.order_id}"
