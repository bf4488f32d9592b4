"""Why a rule waits. `rules.waits` says how each kind is treated."""

from decimal import Decimal
from typing import ClassVar

from pyca import text
from pyca.config.rules import Rule
from pyca.engine.words import Reason, Voice
from pyca.engine.words.alarms import PriceMoved, Shortfall
from pyca.model import Market, Quote, Side
from pyca.rules.book import Book
from pyca.rules.orders import Order
from pyca.rules.shares import is_dust
from pyca.rules.waits import Wait


class Recovering(Reason):
    kind = Wait.RECOVERING
    settle_time: int

    def words(self, book: Book, voice: Voice) -> str:
        wait = text.duration(self.settle_time)
        return f"recovering: nothing is placed until {voice.exchange} has answered {wait} after the start (settle_time)"


def _until_next_slot(state: str, book: Book, voice: Voice) -> str:
    next_slot, pace = book.calendar.next_slot, book.doing.pace_reason
    coming = f"; the next slot is at {voice.time(next_slot)}" if next_slot else ""
    return state + coming + (f" (last slot: {pace})" if pace else "")


class Idle(Reason):
    kind = Wait.IDLE

    def words(self, book: Book, voice: Voice) -> str:
        return _until_next_slot("up to date" if book.calendar.last_slot else "not begun", book, voice)


class SavingUp(Reason):
    kind = Wait.SAVING_UP
    minimum: Decimal

    def words(self, book: Book, voice: Voice) -> str:
        budget, minimum = book.money(book.sums.budget), book.money(self.minimum)
        return _until_next_slot(
            f"saving up: {budget} is under the market's minimum of {minimum}", book, voice
        )


class Repaying(Reason):
    kind = Wait.REPAYING

    def words(self, book: Book, voice: Voice) -> str:
        return _until_next_slot(
            f"later slots repay an excess of {book.money(-book.sums.budget)}", book, voice
        )


class Resting(Reason):
    kind = Wait.RESTING
    order: Order
    rule: Rule

    def words(self, book: Book, voice: Voice) -> str:
        order = self.order
        step = f", step {order.step} of {self.rule.steps}" if self.rule.discount else ""
        pace = f" ({book.doing.pace_reason})" if book.doing.pace_reason else ""
        size = f"{text.plain(order.unbooked)} {book.pair.base}"
        return f"a {book.side} of {size} rests at {text.plain(order.price)}{step}{pace}"


class _Blocked(Reason):
    error: Exception

    def words(self, book: Book, voice: Voice) -> str:
        return f"waiting: {self.error}"


class MarketUnreadable(_Blocked):
    kind = Wait.MARKET_UNREADABLE


class BalanceUnreadable(_Blocked):
    kind = Wait.BALANCE_UNREADABLE


class Outage(_Blocked):
    kind = Wait.OUTAGE


class BadKey(_Blocked):
    kind = Wait.KEY


class BadClock(_Blocked):
    kind = Wait.CLOCK


class BadCommands(_Blocked):
    kind = Wait.COMMANDS


class MarketClosed(Reason):
    kind = Wait.MARKET_CLOSED
    market: Market

    def words(self, book: Book, voice: Voice) -> str:
        return f"waiting: {book.symbol} takes no orders; {voice.exchange} lists it as {self.market.status}"


class NoQuote(Reason):
    kind = Wait.NO_QUOTE
    quote: Quote

    def words(self, book: Book, voice: Voice) -> str:
        bid, ask = (
            "missing" if each is None else text.plain(each) for each in (self.quote.bid, self.quote.ask)
        )
        return f"waiting: {book.symbol} has no usable quote (bid {bid}, ask {ask})"


class PriceUnderStep(Reason):
    kind = Wait.NO_QUOTE

    def words(self, book: Book, voice: Voice) -> str:
        return f"waiting: the price of {book.symbol} is under its smallest step"


class NoMedian(Reason):
    kind = Wait.NO_MEDIAN

    def words(self, book: Book, voice: Voice) -> str:
        return f"waiting: `max_move` needs candles of the last day, and {book.symbol} has none"


class NoLimit(Reason):
    kind = Wait.MISCONFIGURED
    currency: str

    def words(self, book: Book, voice: Voice) -> str:
        return f"waiting: {book.symbol} is quoted in {self.currency}; add [limits.{self.currency}]"


class WrongCoin(Reason):
    kind = Wait.MISCONFIGURED
    stated: str
    sold: str

    def words(self, book: Book, voice: Voice) -> str:
        return f"waiting: `amount` is in {self.stated}, but {book.symbol} sells {self.sold}"


class KeyUnderMinimum(Reason):
    kind = Wait.MISCONFIGURED
    key: str
    minimum: Decimal

    def words(self, book: Book, voice: Voice) -> str:
        return f"waiting: `{self.key}` is under the market's minimum of {book.money(self.minimum)}; raise it"


class PastBound(Reason):
    kind = Wait.PRICE_BOUND
    price: Decimal
    bound: Decimal

    def words(self, book: Book, voice: Voice) -> str:
        relation = "above max_price" if book.side is Side.BUY else "below min_price"
        words = f"waiting: the price, {text.plain(self.price)}, is {relation} {text.plain(self.bound)}"
        is_far = max(self.price, self.bound) > 3 * min(self.price, self.bound)
        return words + ", perhaps by a typo" * is_far


class PastMaxMove(Reason):
    kind = Wait.MAX_MOVE
    move: PriceMoved

    def words(self, book: Book, voice: Voice) -> str:
        return self.move.figures


class InOrderGap(Reason):
    kind = Wait.ORDER_GAP
    until: float

    def words(self, book: Book, voice: Voice) -> str:
        return f"waiting until {voice.time(self.until)}, for order_gap"


class MaxOrderTraded(Reason):
    kind = Wait.ORDER_GAP

    def words(self, book: Book, voice: Voice) -> str:
        return "waiting: `max_order` has traded within the last order_gap"


class AtLimit(Reason):
    kind = Wait.LIMIT
    key: str
    span: str
    used: Decimal
    limit: Decimal

    def words(self, book: Book, voice: Voice) -> str:
        usage = f"{text.money(self.used, book.pair.quote)} of {text.money(self.limit, book.pair.quote)}"
        return f"waiting for room under {self.key}: {book.side}s of the last {self.span} take {usage}"


class OutOfFunds(Reason):
    kind = Wait.FUNDS
    shortfall: Shortfall

    def words(self, book: Book, voice: Voice) -> str:
        return f"waiting for funds: {self.shortfall.figures}"


class AtKeep(Reason):
    kind = Wait.KEEP
    available: Decimal
    floor: Decimal

    def words(self, book: Book, voice: Voice) -> str:
        available = text.money(self.available, book.pays_with)
        return f"waiting: {available} is available, and keep is {text.plain(self.floor)}"


class OrderRefused(Reason):
    kind = Wait.REFUSED
    error: Exception

    def words(self, book: Book, voice: Voice) -> str:
        return f"{voice.exchange} refused the order, which is tried again: {self.error}"


class RefusedUnclearly(Reason):
    kind = Wait.UNCLEAR_REFUSAL
    error: Exception

    def words(self, book: Book, voice: Voice) -> str:
        return f"{voice.exchange} refused the order, which is tried again less and less often: {self.error}"


class OrderRejected(Reason):
    kind = Wait.REJECTED
    said: str | None

    def words(self, book: Book, voice: Voice) -> str:
        return (
            f"{voice.exchange} cancelled the order at once ({self.said}); it is tried again on a fresh quote"
        )


class OrderUnknown(Reason):
    kind = Wait.UNKNOWN
    order: Order
    answer: str | None

    def words(self, book: Book, voice: Voice) -> str:
        cause = f" ({self.answer})" if self.answer else ""
        return (
            f"order {self.order.client_id} got no clear answer{cause}; "
            f"this rule sends nothing until {voice.exchange} shows its fate"
        )


class CancelUnconfirmed(Reason):
    kind = Wait.CANCELLING
    order: Order
    error: Exception | None

    def words(self, book: Book, voice: Voice) -> str:
        problem = self.error or f"{voice.exchange} still lists it"
        return f"waiting until the cancel of order {self.order.order_id} is confirmed: {problem}"


class FillsUnlisted(Reason):
    kind = Wait.CLOSING
    order: Order
    answer: str | None

    def words(self, book: Book, voice: Voice) -> str:
        cause = f" ({self.answer})" if self.answer else ""
        return f"waiting for {voice.exchange} to list the fills of order {self.order.order_id}{cause}"


class HitBug(Reason):
    kind = Wait.BUG
    error: Exception

    def words(self, book: Book, voice: Voice) -> str:
        return f"pyca hit a bug in this rule, and goes on with the others: {self.error!r}"


class _Fixed(Reason):
    sentence: ClassVar[str]

    def words(self, book: Book, voice: Voice) -> str:
        return self.sentence


class Paused(_Fixed):
    kind = Wait.PAUSED
    sentence = "paused; slots are forgone until `pyca resume`"


class Disabled(_Fixed):
    kind = Wait.DISABLED
    sentence = "disabled in the config"


class Removed(_Fixed):
    kind = Wait.REMOVED
    sentence = "removed from the config; its fills stay in the books"


class Halted(Reason):
    kind = Wait.HALTED
    alert: str  # as its incident was told

    def words(self, book: Book, voice: Voice) -> str:
        return self.alert.removeprefix(f"{book.label}: ")


class Ended(Reason):
    kind = Wait.ENDED
    end: int

    def words(self, book: Book, voice: Voice) -> str:
        return f"ended at {voice.time(self.end)}"


class Finished(Reason):
    kind = Wait.FINISHED
    total: Decimal
    left: Decimal

    def words(self, book: Book, voice: Voice) -> str:
        rest = f", but for {book.money(self.left)}, which is too little for an order"
        finished = f"finished: it has traded its total of {book.money(self.total)}"
        return finished if is_dust(self.left, self.total) else finished + rest
