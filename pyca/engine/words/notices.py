"""What happened, for the log."""

import shlex
from decimal import Decimal

from pyca import text
from pyca.engine.words import Announcement, Notice, Reason, Voice
from pyca.events import Happening
from pyca.ledger.rows import Grant
from pyca.model import Side
from pyca.rules.book import Book
from pyca.rules.orders import Fill, Order
from pyca.rules.shares import is_dust
from pyca.rules.waits import Wait


class SlotsClosed(Notice):
    kind = Happening.SLOT
    grant: Grant
    reserve_before: Decimal

    def words(self, book: Book, voice: Voice) -> str:
        grant = self.grant
        which = "slot of" if grant.slots == 1 else f"{grant.slots:,} slots up to"
        parts = [f"{which} {voice.time(grant.slot)}: the budget is {book.money(book.sums.budget)}"]
        if grant.reserve or self.reserve_before:
            parts.append(f"the reserve is {book.money(grant.reserve)}")
        if grant.forgone * 1000 > grant.amount:  # less is the dust that rounding an order down leaves
            parts.append(f"{book.money(grant.forgone)} is forgone")
        return "; ".join(filter(None, (*parts, grant.reason)))


class SlotUnderMinimum(Notice):
    kind = Happening.WARNING

    def words(self, book: Book, voice: Voice) -> str:
        return f"a slot is under the market's minimum of {book.money(book.minimum)}, so slots add up first"


class ReserveLowered(Notice):
    kind = Happening.WARNING
    forgone: Decimal

    def words(self, book: Book, voice: Voice) -> str:
        return f"`reserve` was lowered, so {book.money(self.forgone)} of it is forgone"


class AmountLowered(Notice):
    kind = Happening.WARNING
    was: Decimal
    amount: Decimal
    released: Decimal

    def words(self, book: Book, voice: Voice) -> str:
        change = f"`amount` went down from {book.money(self.was)} to {book.money(self.amount)}"
        if is_dust(self.released, self.amount):
            return change
        return f"{change}, so {book.money(self.released)} that was not yet traded is released"


class ScheduleChanged(Notice):
    kind = Happening.WARNING
    skipped: int

    def words(self, book: Book, voice: Voice) -> str:
        return (
            f"the schedule has changed; {text.counted(self.skipped, 'slot')} of the new one fell before that"
        )


class Recovered(Notice):
    kind = Happening.RECOVERY
    is_alert = True
    slot: int

    def words(self, book: Book, voice: Voice) -> str:
        pause = ""
        if book.control.paused:
            since = f" since {voice.time(book.control.paused_at)}" if book.control.paused_at else ""
            resume = f"`pyca resume {shlex.quote(book.table_name)}`"
            pause = f". The rule is paused{since}; if that pause is an old one, run {resume}"
        orders = text.counted(book.recovery.orders_learned, "order")
        return (
            f"recovered {orders} from {voice.exchange} that this ledger did not know. Slots up to "
            f"{voice.time(self.slot)} are closed, "
            f"and the reserve stands at {book.money(book.sums.reserve)}{pause}"
        )


class Resumed(Notice):
    kind = Happening.RESUMED

    def words(self, book: Book, voice: Voice) -> str:
        return "resumed"


class Placed(Notice):
    kind = Happening.PLACED
    order: Order
    best: Decimal
    steps: int
    cut_by: str | None  # the key, or "the balance", that made it smaller than the budget

    def words(self, book: Book, voice: Voice) -> str:
        order, side_of_book = self.order, "bid" if book.side is Side.BUY else "ask"
        where = f"the {side_of_book}"
        if away := abs(order.price / self.best - 1):
            where = f"{text.percent(round(away, 5))} from {where}, step {order.step} of {self.steps}"
        cut = f", cut to {self.cut_by}" if self.cut_by else ""
        size = f"{text.plain(order.quantity)} {book.pair.base}"
        return f"placed a {book.side} of {size} at {text.plain(order.price)} ({where}){cut}"


class Cancel(Notice):
    """pyca asks for an order's cancel. Each subclass is a cause."""

    kind = Happening.CANCEL
    order: Order

    def cause(self) -> str:
        raise NotImplementedError

    def words(self, book: Book, voice: Voice) -> str:
        return f"cancelling the order at {text.plain(self.order.price)}: {self.cause()}"


class CancelAsStopped(Cancel):
    state: Wait

    def cause(self) -> str:
        return f"the rule is {self.state}"


class CancelAsSecond(Cancel):
    def cause(self) -> str:
        return "a rule has one order at a time"


class CancelAsOutdated(Cancel):
    def cause(self) -> str:
        return "it was not placed under the rule's present terms"


class CancelAsStale(Cancel):
    after: int
    best: Decimal

    def cause(self) -> str:
        return f"unfilled after {text.duration(self.after)}, with the best price at {text.plain(self.best)}"


class CancelAsMissing(Cancel):
    def cause(self) -> str:
        return "it is no longer listed as open, and no lookup says why"


class CancelToGrow(Cancel):
    def cause(self) -> str:
        return "more budget joins it"


class CancelledThere(Notice):
    kind = Happening.CANCELLED
    order: Order
    said: str | None

    def words(self, book: Book, voice: Voice) -> str:
        price = text.plain(self.order.price)
        return f"the order at {price} was cancelled on {voice.exchange} ({self.said or 'no reason given'})"


class Filled(Notice):
    kind = Happening.FILLED
    order: Order

    def words(self, book: Book, voice: Voice) -> str:
        order, (base, quote) = self.order, book.pair
        part = "" if order.booked >= order.quantity else f" of {text.plain(order.quantity)}"
        return (
            f"{'bought' if book.side is Side.BUY else 'sold'} {text.plain(order.booked)}{part} {base} at "
            f"{text.plain(order.price)}: {text.money(order.booked * order.price, quote)}, "
            f"with a fee of {text.money(order.fees, quote)}"
        )


class Reversed(Notice):
    kind = Happening.REVERSED
    is_alert = True
    fill: Fill

    def words(self, book: Book, voice: Voice) -> str:
        cost = book.money(book.cost_of(self.fill))
        return f"{voice.exchange} reversed trade {self.fill.trade_id}; {cost} returns to the budget"


class NeverPlaced(Notice):
    kind = Happening.ABSENT
    order: Order
    waited: float

    def words(self, book: Book, voice: Voice) -> str:
        waited = text.duration(self.waited)
        return f"after {waited}, {voice.exchange} shows no order {self.order.client_id}; its budget is free"


class TurnedUpLate(Notice):
    kind = Happening.LATE
    is_alert = True
    order: Order

    def words(self, book: Book, voice: Voice) -> str:
        return f"order {self.order.client_id} turned up late; it is booked, and later slots repay any excess"


class Unlisted(Notice):
    kind = Happening.UNLISTED
    order: Order
    quantity: Decimal

    def words(self, book: Book, voice: Voice) -> str:
        return (
            f"{voice.exchange} says that {text.plain(self.quantity)} {book.pair.base} of order "
            f"{self.order.order_id} traded, and lists no trade that pyca can read. It is booked at the order's "
            f"price, {text.plain(self.order.price)}, until one is listed"
        )


class WrittenOff(Notice):
    kind = Happening.WRITTEN_OFF
    is_alert = True
    order: Order
    answer: str | None

    def words(self, book: Book, voice: Voice) -> str:
        order = self.order
        answer = f" Its last answer was: {self.answer}." if self.answer else ""
        # A new ledger cannot tell the size of an order that it has seen only in an unreadable row.
        lost = book.money(order.written_off) if order.written_off else "slot"
        return (
            f"{voice.exchange} has not said what became of order {order.order_id or order.client_id}, sent "
            f"{voice.time(order.placed_at)}.{answer} It may have traded, so its {lost} is "
            f"written off and will not be spent again. The rule goes on. Look the order up on {voice.exchange}; "
            f"if it did not trade, `pyca {book.side}` can make up for it"
        )


class WriteOffTurnedUp(Notice):
    kind = Happening.LATE
    is_alert = True
    order: Order

    def words(self, book: Book, voice: Voice) -> str:
        return (
            f"order {self.order.order_id}, which was written off, has turned up. What it trades is paid from "
            "the sum that was set aside, and the rest of that stays forgone"
        )


class Bug(Notice):
    kind = Happening.BUG
    is_alert = True
    reason: Reason

    def words(self, book: Book, voice: Voice) -> str:
        return self.reason.words(book, voice)


class Stranger(Announcement):
    kind = Happening.STRANGER
    is_alert = True
    symbol: str | None

    def words(self, voice: Voice) -> str:
        return (
            f"this account has recent pyca orders for {self.symbol} from a rule that is not in this config. They "
            "count towards no budget or limit here. If that rule was renamed, add its old name as `was`"
        )


class AnotherAccount(Announcement):
    kind = Happening.ACCOUNT
    is_alert = True
    book: Book
    fill: Fill

    def words(self, voice: Voice) -> str:
        book, fill = self.book, self.fill
        return (
            f"this key may be for another account: {voice.exchange} does not show {book.name}'s {book.side} of "
            f"{text.money(book.cash_of(fill), book.pair.quote)} on {voice.time(fill.time)}. pyca trades on, and "
            "its books now cover both accounts. If you did not mean that, run `pyca pause` and put the old key "
            "back, or give this account a `state_dir` of its own"
        )


class FirstSilence(Announcement):
    kind = Happening.WAIT
    error: Exception

    def words(self, voice: Voice) -> str:
        return f"{voice.exchange} does not answer, and is asked again with back-off: {self.error}"
